"""An audit that is frozen in a campaign's log, and whose answers come from there."""

from functools import cached_property
from math import floor

import msgspec
import numpy as np

from iad_cli.campaign.events import NOBODY, Answer, Audit, Box
from iad_cli.core.arrays import Bools, Ints
from iad_cli.engine import audit


class LoggedAudit(audit.Audit):
    """The members of its population are the places of the event's boxes.

    Attributes:
        items: (M,) is each member's item.
        members: This leads from the number of an answer to the member that it judged.
        is_withdrawn: This says whether work that it rests on was taken out in a review.
    """

    def __init__(self, event: Audit, first_box: int) -> None:
        """Number the boxes that may go unasked from -`first_box` down."""
        fallback = (
            audit.Fallback(np.array(event.scores), event.most_wrong) if event.scores else None
        )
        members = np.arange(len(event.items))
        super().__init__(members, event.looks, event.confidence, event.precision, fallback)
        self.event, self.items, self._first_box = event, np.array(event.items), first_box
        self.members: dict[int, int] = {}
        self.is_withdrawn = False

    @cached_property
    def labels(self) -> dict[int, int]:
        """Return the label of each item's member, where each has only one."""
        return dict(zip(self.event.items, self.event.labels, strict=True))

    @property
    def is_open(self) -> bool:
        return self.certificate is None and not self.is_withdrawn

    @property
    def waiting(self) -> Ints:
        """Return the items with a box that may go unasked, and none to ask about now."""
        later = self.items[self.sample_size :] if self.is_open else self.items[:0]
        return later[~np.isin(later, self.items[self.pending()])]

    def awaited(self, item: int) -> list[int]:
        """Return an item's members that await an answer."""
        pending = self.pending() if self.is_open else self.items[:0]
        return pending[self.items[pending] == item].tolist()

    def unsampled(self, item: int) -> bool:
        """Tell whether an item has a member that the sample does not hold so far."""
        return self.is_open and item in self.items[self.sample_size :]

    def shown(self, member: int) -> tuple[Box, int | None]:
        """Return a member's box and class."""
        return self.event.boxes[member], self.event.labels[member] if self.event.labels else None

    def take(self, answer: Answer) -> bool:
        """Record an answer if it is about an awaited box. Anything but a yes counts against it."""
        for member in self.awaited(answer.item):
            if self.event.boxes[member] == answer.box:
                self.members[answer.number] = member
                self.record(np.array([member]), np.array([answer.answer == "yes"]))
                return True
        return False

    def rests_on(self, answer: int) -> bool:
        """Tell whether a conclusion was drawn from the answer with this number."""
        return answer in self.members and self.is_settled(self.members[answer])

    def unasked(self) -> list[Answer]:
        """Return the boxes that the certificate delivers, as answers that nobody gave."""
        answers = []
        for member in (
            self.certificate.unasked.tolist() if self.certificate and self.event.delivers else []
        ):
            box, label = self.shown(member)
            place, number = (NOBODY, self.event.items[member], -1), -self._first_box - member
            ends = label is None  # a pair needs no other box
            answers.append(Answer(*place, "verify", "unasked", box, 0, ends, label, number=number))
        return answers


def among_untouched(proposed: Audit, untouched: Bools) -> Audit | None:
    """Return an audit less the items that were taken since it was designed, if any look is left."""
    (kept,) = untouched[proposed.items].nonzero()
    looks = [size for size in proposed.looks if size < len(kept)]
    columns = {
        "items": [proposed.items[i] for i in kept],
        "boxes": [proposed.boxes[i] for i in kept],
        "labels": tuple(proposed.labels[i] for i in kept) if proposed.labels else (),
        "scores": tuple(proposed.scores[i] for i in kept) if proposed.scores else (),
    }
    return msgspec.structs.replace(proposed, looks=looks, **columns) if looks else None


def risk_taken(audits: list[LoggedAudit]) -> float:
    """Return the probability that any of a job's audits errs, at most. Withdrawn ones count too."""
    return sum(1 - audit.confidence for audit in audits)


def tell_certified(audits: list[LoggedAudit], alpha: float) -> str:
    """Say what is known of the boxes that nobody was asked about."""
    passed = [(a, a.certificate) for a in audits if a.certificate and a.certificate.passed]
    passed = [(audit, certificate) for audit, certificate in passed if not audit.is_withdrawn]
    if not passed:
        return "A person has drawn or verified every box. Nothing is certified by an audit."
    unasked = sum(len(certificate.unasked) for _, certificate in passed)
    correct = sum(certificate.fewest_correct for _, certificate in passed)
    confidence = 1 - risk_taken(audits)
    return (
        f"{unasked:,} boxes were accepted unasked. At {confidence:.1%} confidence, audits certify"
        f" that an annotator would have accepted {correct:,} or more of them at IoU {alpha:g}: a"
        f" precision of {floor(1000 * correct / unasked) / 1000}. A person has drawn or verified"
        " every other box. Recall is not certified."
    )
