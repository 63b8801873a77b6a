"""What passes between a strategy and an annotator, as columns with a row a question."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from iad_cli.core.arrays import Bools, Columns, Floats, Ints

VERIFY, DRAW, ADJUST, ACCEPT = range(4)
"""These are the actions: judge a proposal, draw a box, accept or mend a proposal in an editor,
and take a proposal unasked."""

NO_PROPOSAL = -1


@dataclass(frozen=True)
class Costs:
    """These are the mean seconds of the annotator's two actions."""

    verify_seconds: float
    draw_seconds: float

    @property
    def threshold(self) -> float:
        """By the paper's Theorem 1, verifying pays when acceptance is likelier than this."""
        return self.verify_seconds / self.draw_seconds


@dataclass(frozen=True)
class Questions(Columns):
    """There is at most one for each open dialog. A dialog that gets none waits for a later turn.

    Attributes:
        dialog: (Q,) indexes the series' dialogs.
        action: (Q,) is `VERIFY`, `DRAW`, `ADJUST` or `ACCEPT`.
        proposal: (Q,) indexes the series' proposals. For `DRAW` it is the proposal that was not
            worth verifying, or `NO_PROPOSAL` if there was no choice.
    """

    dialog: Ints
    action: Ints
    proposal: Ints

    @classmethod
    def of(cls, action: int, dialog: Ints, proposal: Ints | None = None) -> "Questions":
        """Return questions that all have one action."""
        proposal = np.full(len(dialog), NO_PROPOSAL) if proposal is None else proposal
        return cls(dialog, np.full(len(dialog), action, dtype=np.int8), proposal)


@dataclass(frozen=True)
class Answers(Columns):
    """There is one for each question.

    Attributes:
        accepted: (Q,) says whether the proposal is delivered as it is.
        drawn: (Q,) says whether the annotator drew or mended a box.
        boxes: (Q, 4) holds the box that was drawn, or else the one that was asked about.
        seconds: (Q,) is the time that each answer took.
    """

    accepted: Bools
    drawn: Bools
    boxes: Floats
    seconds: Floats

    @property
    def delivered(self) -> Bools:
        return self.accepted | self.drawn


@dataclass(frozen=True)
class Transcript(Answers, Questions):
    """These are questions with their answers, each dialog's in the order of asking."""

    @classmethod
    def of_turn(cls, questions: Questions, answers: Answers) -> Self:
        return cls(**vars(questions), **vars(answers))

    @classmethod
    def empty(cls) -> "Transcript":
        none, no = np.zeros(0, dtype=int), np.zeros(0, dtype=bool)
        return cls(none, none.astype(np.int8), none, no, no, np.zeros((0, 4)), np.zeros(0))

    @property
    def shown(self) -> Bools:
        """Tell which questions had the annotator judge a proposal."""
        return (self.action == VERIFY) | (self.action == ADJUST)
