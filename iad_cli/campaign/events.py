"""The entries of a campaign's log. They hold all it takes to replay it with no agent at hand."""

from typing import Literal

from msgspec import Struct

Box = tuple[float, float, float, float]
Kind = Literal["present", "verify", "draw", "more", "mask"]
Purpose = Literal["open", "checked", "test"]
"""An open task grows as it is answered, and its answers count at once. The others are submitted."""


class _Event(Struct, tag_field="event", tag=str.lower, gc=False):
    annotator: int


class Lease(_Event):
    """Starts a task, or adds to the annotator's open one."""

    purpose: Purpose
    items: list[int]


class Answer(_Event):
    item: int
    position: int
    """Of the item in its task."""
    kind: Kind
    answer: str
    box: Box | None
    """The one that was shown, or drawn."""
    seconds: float
    ends: bool
    """Whether the item needs no further question."""

    @property
    def gives_box(self) -> bool:
        return self.box is not None and self.answer in ("yes", "box")


class Back(_Event):
    """Takes back the last answer that stands."""


class Close(_Event):
    outcome: Literal["passed", "failed", "expired"]


Event = Lease | Answer | Back | Close
