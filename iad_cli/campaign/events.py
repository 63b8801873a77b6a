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

NOBODY = 0
"""This stands for the annotator of a box that was accepted unasked."""


class _Event(Struct, tag_field="event", gc=False, omit_defaults=True, kw_only=True):
    number: int = 0
    """This is the entry's row in the log. It is set as the entry is read, and is not stored."""


class Lease(_Event, tag="lease"):
    """It starts a task, or adds to the annotator's open one."""

    annotator: int
    purpose: Purpose
    items: list[int]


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

    @property
    def gives_box(self) -> bool:
        return self.box is not None and self.answer in ("yes", "box", "relabel", "unasked")


class Edit(_Event, tag="edit"):
    """It moves or relabels the box of the answer `target`. With no `box`, it deletes it."""

    annotator: int
    item: int
    target: int
    box: Box | None
    label: int | None
    seconds: float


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


Event = Lease | Answer | Edit | Back | Release | Close | Audit
Entry = Answer | Edit
"""These are the events that make up an item's annotation."""
