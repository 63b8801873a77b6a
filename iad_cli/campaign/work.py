"""Every kind of job offers a campaign this one interface."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import ClassVar, Literal

import numpy as np
from msgspec import Struct

from iad_cli.campaign.annotations import Delivered, deliver
from iad_cli.campaign.audits import among_untouched
from iad_cli.campaign.events import Answer, Audit, Box, Kind
from iad_cli.campaign.state import CampaignState
from iad_cli.core.arrays import Bools, Floats, Ints

PRIOR_ANSWERS = 5
"""The settings' times weigh as much as so many measured ones."""


class Question(Struct, frozen=True):
    """This is what is asked about an item. Its `label` is the box's, in a whole image."""

    kind: Kind
    box: Box | None = None
    label: int | None = None
    is_last: bool = False
    """This says whether even a no ends the item, as there is nothing else to offer."""


@dataclass(frozen=True)
class Progress:
    """So many of all the items are done. The time left is known once one is."""

    done: int
    total: int
    seconds_left: float | None


class Work(ABC):
    """It is a job's loop turned inside out: the answers come from the log, in any order."""

    ANSWERS: ClassVar[Mapping[Kind, tuple[str, ...]]]
    """Each kind of question takes these answers."""
    UNIT: ClassVar[str]
    """This is what its items are called."""

    group: Ints
    """A task holds items of only one of these groups."""

    def __init__(self, state: CampaignState, folder: Path) -> None:
        self.state, self.job, self.annotations = state, state.job, state.annotations
        self.folder = folder

    @abstractmethod
    def ask(self, item: int, dialog: list[Answer]) -> Question:
        """Return the next question about an item, given the answers about it so far."""

    @abstractmethod
    def ends(self, kind: Kind, answer: str) -> bool:
        """Tell whether an item needs no further question after this answer."""

    @cached_property
    def order(self) -> Ints:
        """Return the items in the order in which they are handed out."""
        return np.lexsort((self.job.items.label, self.group))

    def pending(self) -> Bools:
        """Tell which items await a question now. None does only when the job is done."""
        return ~(self.annotations.finished | self.annotations.reserved)

    def untouched(self) -> Bools:
        """Tell which items nobody holds, has answered or has set aside for an audit."""
        untouched = ~(self.state.held | self.annotations.begun)
        for audit in self.annotations.audits:
            untouched[audit.items] = False
        return untouched

    def progress(self) -> Progress:
        done, total = len(self.annotations.order), len(self.job.items)
        return Progress(done, total, (total - done) * self.state.seconds / done if done else None)

    def boxed(self, item: int, dialog: list[Answer], question: Question) -> list[Delivered]:
        """Return the boxes that are shown beside a question."""
        return deliver(dialog, self.annotations.edits.get(item, ()))

    def resting_on(self, answer: Answer, dialog: list[Answer]) -> list[Answer]:
        """Return those of a `dialog`'s answers that go when this one is taken back."""
        return dialog[dialog.index(answer) :]

    def mean_seconds(self, step: str, prior: float) -> float:
        """Return the measured time of a step, which starts as the settings' `prior`."""
        count, seconds = self.state.paid(step)
        return (seconds + PRIOR_ANSWERS * prior) / (count + PRIOR_ANSWERS)

    @property
    def changed(self) -> list[int]:
        """List an item whenever its `results` may have changed. The list only grows."""
        return self.annotations.changed

    def results(self, item: int) -> list[Delivered]:
        """Return the boxes or masks that an item has."""
        return self.annotations.boxes(item)

    def count_by(self, field: Literal["label", "annotator"]) -> Counter[int]:
        """Count the results by one of their fields."""
        return self.annotations.count_by(field)

    @property
    def judging(self) -> float:
        """Return the measured time that a yes or a no takes."""
        return self.mean_seconds("verify", getattr(self.job.settings, "verify_seconds", 0))

    @property
    def doubter(self) -> object:
        """Return what `doubts` come from. It is another object when they have changed."""
        return self

    def mask(self, item: int) -> str | None:
        """Return an item's result as an encoded mask, if it is one."""
        return None

    def offered(self, item: int, label: int | None) -> str | None:
        """Return the encoded mask that a question with this `label` shows, if it shows one."""
        return self.mask(item)

    @abstractmethod
    def doubts(self, item: Ints, number: Ints, boxes: Floats) -> Floats:
        """Return how much the detector disagrees with N results, from 0 to 1, or NaN if unknown.

        A result with the `number` 0 stands for its item having nothing more.
        """

    @property
    def wants_learner(self) -> bool:
        """Tell whether the learning process has anything to do."""
        return False

    def make_ready(self) -> None:
        """Do what is slow, or may fail, before the first question."""
        return

    def take_up_learnt(self) -> None:
        """Read what the learning process has written since. Another thread may do this."""
        return

    @property
    def proposed_audit(self) -> Audit | None:
        return None

    def due_audit(self) -> Audit | None:
        """Return the audit that learning has proposed, less the items that were taken since."""
        audit, begun = self.proposed_audit, self.annotations.audits
        if audit is None or any(each.event.batch == audit.batch for each in begun):
            return None
        return among_untouched(audit, self.untouched())
