"""Questions and answers, as plain data that a log can hold."""

from dataclasses import dataclass
from typing import Any, TypeVar

import msgspec
import numpy as np
from msgspec import Struct

from iad_cli.core.errors import IadError
from iad_cli.engine.annotations import NONE, Annotation, Box, Proposal
from iad_cli.engine.dialogs.questions import Costs

S = TypeVar("S", bound=Struct)
SKIP = "skip"
"""Every question takes this answer, which ends its item."""


@dataclass(frozen=True)
class Times(Costs):
    """The mean seconds to verify a box, to draw one, and to say that an image lacks none."""

    scan_seconds: float = 0


class Question(Struct, frozen=True, omit_defaults=True):
    """A question about an item.

    Attributes:
        kind: The name of its `QuestionType`.
        proposals: The boxes or masks that it asks about.
        is_last: Whether any answer ends the item.
        data: Any JSON that a plug-in's page module needs.
        boxed: The boxes that are shown beside it. The log leaves them out.
    """

    kind: str
    item: int
    proposals: tuple[Proposal, ...] = ()
    is_last: bool = False
    data: Any = None
    boxed: tuple[Annotation, ...] = ()

    @property
    def proposal(self) -> Proposal:
        return self.proposals[0]


class Answer(Struct, frozen=True, omit_defaults=True):
    """One of a question type's `answers`, with any box, class, mask or JSON that goes with it."""

    value: str
    seconds: float = 0
    box: Box | None = None
    label: int = NONE
    mask: str = ""
    data: Any = None


class Option(Struct, frozen=True):
    """A question that could be asked, its expected seconds, and the boxes it is expected to add."""

    question: Question
    seconds: float
    boxes: float


def as_plain(value: S) -> S:
    """Check the types in a plug-in's question or effect, and turn NumPy's into Python's."""

    def from_numpy(part: object) -> object:
        if isinstance(part, np.ndarray | np.generic):
            return part.tolist()
        raise TypeError(f"a {type(part).__name__} cannot be stored as JSON")

    try:
        return msgspec.convert(msgspec.to_builtins(value, enc_hook=from_numpy), type(value))
    except (TypeError, msgspec.ValidationError) as error:
        raise IadError(f"{value!r:.200} is not valid: {error}.") from None
