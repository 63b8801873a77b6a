"""The entries of a campaign's log. They hold all it takes to replay it with no agent at hand.

The tags and the fields' names are the stored format, and a test pins them. A field that gets
another name in Python keeps its stored one through `msgspec.field(name=...)`.
"""

from typing import Literal

from msgspec import Struct

Box = tuple[float, float, float, float]
Kind = Literal["present", "verify", "draw", "more", "mask"]
Purpose = Literal["open", "checked", "test"]
"""An open task grows as it is answered, and its answers count at once. The others are submitted."""


class _Event(Struct, tag_field="event", gc=False):
    pass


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
    """This says whether the item needs no further question."""

    @property
    def gives_box(self) -> bool:
        return self.box is not None and self.answer in ("yes", "box")


class Back(_Event, tag="back"):
    """It takes back the last answer that stands."""

    annotator: int


class Close(_Event, tag="close"):
    annotator: int
    outcome: Literal["passed", "failed", "expired"]


class Audit(_Event, tag="audit"):
    """It freezes some pairs of a batch, each with a box, in the order in which they are sampled."""

    batch: int
    items: list[int]
    boxes: list[Box]
    looks: list[int]
    confidence: float
    precision: float


Event = Lease | Answer | Back | Close | Audit
