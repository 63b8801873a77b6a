"""The entries of a job's log. Their tags and field names are a stored format, pinned by a test."""

import numpy as np
from msgspec import Struct

from iad_cli.engine.annotations import Change, Proposal
from iad_cli.engine.question import Answer, Question


class Entry(Struct, tag_field="event", gc=False, omit_defaults=True, kw_only=True):
    number: int = 0
    """The entry's row in the log. It is set on reading, and not stored."""


class Step(Entry, tag="step"):
    """An answer, an edit, an undo or an action of the owner's, with all the changes that it made.

    Attributes:
        action: What was done, such as `verify`. Times are counted under this name.
        next_id: The first id that was free before it. Any lower one is of an older annotation.
        position: The place of its item in the annotator's task.
        actions: The counts of its actions, by the names in `Times.prices`.
        method: The method that it was timed with, in a campaign that compares some.
        undoes: The step of the owner's that it undoes.
        delivers: The batch of the audit whose boxes it auto-accepts.
        withdrawn: The batches of the audits that no longer hold because of it.
        reinstated: The batches of the audits that hold again.
    """

    action: str
    annotator: int
    changes: tuple[Change, ...]
    next_id: int
    seconds: float = 0
    question: Question | None = None
    answer: Answer | None = None
    position: int | None = None
    actions: dict[str, int] = {}
    method: str = ""
    undoes: int | None = None
    delivers: int | None = None
    withdrawn: tuple[int, ...] = ()
    reinstated: tuple[int, ...] = ()

    @property
    def items(self) -> list[int]:
        return list(dict.fromkeys(change.subject.item for change in self.changes))


class AuditPlan(Entry, tag="audit plan"):
    """The start of an audit. It freezes proposals, each of an item, in the order of sampling.

    The other fields are those of `Audit`.
    """

    batch: int
    items: list[int]
    proposals: list[Proposal]
    looks: list[int]
    confidence: float
    precision: float


class MaskAuditPlan(Entry, tag="mask audit plan"):
    """The start of an audit of masks, which stops as soon as it is decided.

    Attributes:
        batch: The number of the job's earlier audits of masks.
        masks: The frozen masks, in the order of sampling.
        longest: The audit has failed if a sample of this size is not enough.
    """

    batch: int
    masks: list[int]
    longest: int
    stake: float
    risk: float


class ImageAuditPlan(Entry, tag="image audit plan"):
    """The start of an audit of whole images. It freezes the detector's labels on them.

    Attributes:
        batch: The number of the job's earlier audits.
        items: The images, in the order of sampling.
        first: Other images, which go to people before those.
        labels: An array of `LABEL`, by image.
        classes: How many classes the job had.
        most_missed: An image is assumed to lack at most this many objects, or as many as it has
            labels. That is its weight in the sampling.
        longest: The audit has failed if a sample of this size is not enough.
        is_of_existing: Whether the labels are existing ones, and not the detector's.
    """

    batch: int
    items: list[int]
    first: list[int]
    labels: bytes
    classes: int
    most_missed: int
    longest: int
    stake: float
    risk: float
    is_of_existing: bool = False


class CheckPlan(Entry, tag="check plan"):
    """A round of the check of existing labels. One without `items` ends the check.

    Attributes:
        batch: The number of earlier rounds.
        whole: The images of which people are also asked what is missing.
        proposals: Existing labels that are in doubt, and boxes that may be missing, with items.
        wrong: The probability that each cannot be kept as it is.
        kinds: The kind of error that each is suspected of, with its score in `scores`.
    """

    batch: int
    items: list[int] = []
    whole: list[int] = []
    proposals: list[Proposal] = []
    wrong: list[float] = []
    kinds: list[int] = []
    scores: list[float] = []


LABEL = np.dtype([("image", "<i4"), ("label", "<i4"), ("box", "<f4", 4)])
