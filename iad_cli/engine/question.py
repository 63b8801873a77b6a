"""Questions and answers, as plain data that a log can hold."""

from typing import Any, TypeVar

import msgspec
import numpy as np
from msgspec import Struct

from iad_cli.core.errors import IadError
from iad_cli.engine.annotations import NONE, Annotation, Box, Proposal

S = TypeVar("S", bound=Struct)
SKIP = "skip"
"""Every question takes this answer, which ends its item."""


class Question(Struct, frozen=True, omit_defaults=True):
    """A question about an item. A grid is about several, of which `item` is the first.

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

    @property
    def is_grid(self) -> bool:
        """Whether it shows crops, each of which names its own item."""
        return bool(self.proposals) and self.proposal.item != NONE

    @property
    def items(self) -> list[int]:
        own = (each.item for each in self.proposals) if self.is_grid else [self.item]
        return list(dict.fromkeys(own))


class Answer(Struct, frozen=True, omit_defaults=True):
    """One of a question type's `answers`, with any box, class, mask or JSON that goes with it.

    Attributes:
        boxes: What a review has made of each proposal, or None where it was deleted.
        placed: Whether each edge of the `box` was clicked.
    """

    value: str
    seconds: float = 0
    box: Box | None = None
    label: int = NONE
    mask: str = ""
    data: Any = None
    boxes: tuple[Proposal | None, ...] = ()
    placed: tuple[bool, ...] = ()


class Option(Struct, frozen=True):
    """A question that could be asked, with what is expected of it.

    Attributes:
        boxes: The number of boxes that it adds.
        errors: The number of wrong boxes that it lets through.
        group: Options of one kind and one group can be joined into a question about all of them.
    """

    question: Question
    seconds: float
    boxes: float
    errors: float = 0
    group: int | None = None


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
