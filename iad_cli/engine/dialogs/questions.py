"""What passes between a strategy and an annotator, as columns with a row a question."""

from dataclasses import dataclass

import numpy as np

from iad_cli.core.arrays import Bools, Columns, Floats, Ints

VERIFY, DRAW, ADJUST, ACCEPT = ACTIONS = range(4)
"""Judge a proposal, draw a box, accept or edit a proposal in an editor, and auto-accept one."""
NO_PROPOSAL = -1


@dataclass(frozen=True)
class Costs:
    """The mean seconds of the annotator's two actions."""

    verify_seconds: float
    draw_seconds: float

    @property
    def threshold(self) -> float:
        """By the paper's Theorem 1, verifying pays when acceptance is likelier than this."""
        return self.verify_seconds / self.draw_seconds


@dataclass(frozen=True)
class Questions(Columns):
    """At most one question for each open dialog. A dialog that gets none waits for a later turn.

    Attributes:
        dialog: (Q,) The index of its dialog in the series.
        action: (Q,) One of `ACTIONS`.
        proposal: (Q,) The index of its proposal in the series. For `DRAW`, the proposal that was
            not worth verifying, or `NO_PROPOSAL` if there was no choice.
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
    """An answer for each question.

    Attributes:
        accepted: (Q,) Whether the proposal is delivered as it is.
        drawn: (Q,) Whether the annotator drew or edited a box.
        boxes: (Q, 4) The box that was drawn, or else the one that was asked about.
        seconds: (Q,) The time that each answer took.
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
    """Questions with their answers, each dialog's in the order of asking."""

    @classmethod
    def empty(cls) -> "Transcript":
        none, no = np.zeros(0, dtype=int), np.zeros(0, dtype=bool)
        return cls(none, none.astype(np.int8), none, no, no, np.zeros((0, 4)), np.zeros(0))

    @property
    def shown(self) -> Bools:
        """Tell which questions had the annotator judge a proposal."""
        return (self.action == VERIFY) | (self.action == ADJUST)
