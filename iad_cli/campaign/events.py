"""The entries of a campaign's log. They hold all it takes to replay it with no agent at hand.

The tags and the fields' names are the stored format, and a test pins them. A field that gets
another name in Python keeps its stored one through `msgspec.field(name=...)`.
"""

from typing import Literal

from msgspec import Struct

Box = tuple[float, float, float, float]
Kind = Literal["present", "verify", "draw", "more", "complete", "mask"]
Purpose = Literal["open", "checked", "test"]
"""An open task grows as it is answered, and its answers count at once. The others are submitted."""

NOBODY, OWNER = 0, -1
"""These stand for the annotator of a box that was accepted unasked, and for who runs the job."""
OWNER_NAME = "(owner)"
"""Exports and pages credit the owner under this name, which no annotator may take."""
NO_BOX = 0
"""An edit with this target is about its item as a whole."""


class _Event(Struct, tag_field="event", gc=False, omit_defaults=True, kw_only=True):
    number: int = 0
    """This is the entry's row in the log. It is set as the entry is read, and is not stored."""


class Lease(_Event, tag="lease"):
    """It starts a task, or adds to the annotator's open one."""

    annotator: int
    purpose: Purpose
    items: list[int]
    checks: tuple[int, ...] = ()
    """These of the items are done a second time, to be compared. Their answers do not count."""
    drawn: tuple[int, ...] = ()
    """These of the items are drawn whatever the agent thinks, as their true boxes are known."""


class Answer(_Event, tag="answer"):
    annotator: int
    item: int
    position: int
    """This is the item's place in its task."""
    kind: Kind
    answer: str
    box: Box | None
    """This was shown, or drawn."""
    seconds: float
    ends: bool
    """This says whether the task moves on from the item, which is then finished unless it waits."""
    label: int | None = None
    """Where the item is a whole image, this is the class that was shown or drawn."""
    relabel: int | None = None
    """This is the class that the box was accepted as, if it is not the one that was shown."""
    waits: bool = False
    """This says whether the item has further questions, once its audit has gone on."""
    mask: str | None = None
    """This is the mask that was made by mending."""

    @property
    def gives_box(self) -> bool:
        return self.box is not None and self.answer in ("yes", "box", "relabel", "unasked")


class Edit(_Event, tag="edit"):
    """It moves or relabels the box of the entry `target`. With no `box`, it deletes it.

    With the target `NO_BOX` it adds its box, or discards a mask, or only `approves` of its item.
    """

    annotator: int
    item: int
    target: int
    box: Box | None
    label: int | None
    seconds: float
    approves: bool = False


class Back(_Event, tag="back"):
    """It takes back some `entries` of the annotator's task, or else the last answer that stands."""

    annotator: int
    entries: tuple[int, ...] = ()


class Release(_Event, tag="release"):
    """It drops an item from a task, as it has no question now."""

    annotator: int
    position: int


class Close(_Event, tag="close"):
    annotator: int
    outcome: Literal["passed", "failed", "expired"]


class Audit(_Event, tag="audit"):
    """It freezes some boxes of a batch, each of an item, in the order in which they are sampled."""

    batch: int
    items: list[int]
    boxes: list[Box]
    looks: list[int]
    confidence: float
    precision: float
    labels: tuple[int, ...] = ()
    """Where the items are whole images, each box has its class."""
    delivers: bool = True
    """If false, the audit only gives a bound, and the job's work decides what goes unasked."""
    scores: tuple[float, ...] = ()
    most_wrong: int = 0
    """These two are the audit's `Fallback`, if it has one."""


class Review(_Event, tag="review"):
    """This is a step of the owner's. Another one that `undoes` it swaps its entries back."""

    action: Literal["mend", "approve", "send back", "leave out", "redo", "undo"]
    entry: Answer | Edit | None = None
    """This is added, under the step's own number."""
    out: tuple[int, ...] = ()
    back: tuple[int, ...] = ()
    """These entries count no more, and these count again."""
    withdrawn: tuple[int, ...] = ()
    reinstated: tuple[int, ...] = ()
    """The audits of these batches hold no more, and these hold again."""
    undoes: int | None = None


class Revoke(_Event, tag="revoke"):
    """It ends an annotator's task, and they get no other."""

    annotator: int


class Admit(_Event, tag="admit"):
    """It lets somebody who was revoked start afresh, with all their tries."""

    annotator: int


class Widen(_Event, tag="widen"):
    """The job has gained the classes from the `first` on, so no image is finished any more."""

    first: int


Event = Lease | Answer | Edit | Back | Release | Close | Audit | Review | Revoke | Admit | Widen
Entry = Answer | Edit
"""These are the events that make up an item's annotation."""
