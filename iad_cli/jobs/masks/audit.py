"""An audit of masks: people verify frozen masks in a random order, until the bound is good enough.

It is read from the answers as they are now, so an undo, an edit or work that is taken out changes
the bound, and needs no handling of its own. Only the sample enters the bound: a stricter person's
rejections of other masks need not be among the wrong ones that it counts.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from iad_cli.core.arrays import Bools, Ints
from iad_cli.engine.confidence_sequence import most_errors
from iad_cli.engine.log import MaskAuditPlan


@dataclass(frozen=True)
class Answered:
    """What people have said about N masks.

    Attributes:
        answer: (N,) 1 for a yes, 0 for a no, and -1 for a mask that was not judged.
        refusals: (N,) The rejections of other masks of its object, until it was judged.
        closed: (N,) Whether its object is not asked about again.
        correct: The number of delivered masks that a person has seen.
        questions: The number of questions so far.
    """

    answer: Ints
    refusals: Ints
    closed: Bools
    correct: int = 0
    questions: int = 0

    @property
    def is_open(self) -> Bools:
        return (self.answer < 0) & ~self.closed


@dataclass(frozen=True)
class MaskAudit:
    """Where an audit stands.

    Attributes:
        sample: The masks from the start of its order that were answered, with no gap.
        unseen: Its other masks that nobody has seen, in that order.
        most_wrong: A bound on how many of those are wrong.
        left: How many it may sample next, up to one that is answered. With none, it has failed.
    """

    sample: Ints
    unseen: Ints
    most_wrong: int
    left: int = 0

    @classmethod
    def read(cls, plan: MaskAuditPlan, answered: Answered) -> "MaskAudit":
        """Anything but a plain yes counts against a mask, and so does skipping its object."""
        masks = np.array(plan.masks, dtype=int)
        is_open = answered.is_open[masks]
        size = int(np.r_[is_open, True].argmax())
        errors, rest = 1.0 * (answered.answer[masks[:size]] != 1), len(masks) - size
        bound = most_errors(errors, np.ones(size), rest, plan.stake, plan.risk)
        unseen = masks[is_open]
        gap = int(np.r_[is_open[size:], False].argmin())
        left = min(max(plan.longest - size, 0), gap)
        return cls(masks[:size], unseen, min(bound, len(unseen)), left)


@dataclass(frozen=True)
class Delivery:
    """The `audits` that have passed, and the `bound` on the precision of all that is delivered."""

    audits: tuple[MaskAudit, ...] = ()
    bound: float = 1.0

    @property
    def auto_accepted(self) -> Ints:
        return np.concatenate([np.zeros(0, dtype=int), *(each.unseen for each in self.audits)])

    @property
    def most_wrong(self) -> int:
        return sum(each.most_wrong for each in self.audits)

    def holds(self, audit: MaskAudit) -> bool:
        return any(each is audit for each in self.audits)


def deliver(audits: Sequence[MaskAudit], correct: int, precision: float) -> Delivery:
    """Take in each audit that keeps the `precision`, beside this many `correct` masks."""
    delivery = Delivery()
    for audit in audits:
        total = correct + len(delivery.auto_accepted) + len(audit.unseen)
        bound = 1 - (delivery.most_wrong + audit.most_wrong) / max(total, 1)
        if len(audit.unseen) and bound >= precision:
            delivery = Delivery((*delivery.audits, audit), bound)
    return delivery
