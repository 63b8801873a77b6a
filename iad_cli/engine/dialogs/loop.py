"""The dialog loop: a strategy picks questions, an annotator answers, and the state advances."""

from typing import Protocol, Self, TypeVar, runtime_checkable

import numpy as np

from iad_cli.core.arrays import Bools, Ints
from iad_cli.core.errors import IadError
from iad_cli.engine.dialogs.questions import DRAW, Answers, Questions, Transcript
from iad_cli.engine.dialogs.state import DialogState


class State(Protocol):
    """A job's state says when a dialog ends. `DialogState` and `ImageState` are the two."""

    open: Ints
    rejected: Bools

    @property
    def offsets(self) -> Ints: ...

    @property
    def has_proposal(self) -> Bools: ...

    @property
    def transcript(self) -> Transcript: ...

    def only(self, chosen: Bools) -> Self: ...

    def advance(self, questions: Questions, answers: Answers) -> None: ...


S = TypeVar("S", bound=State, contravariant=True)


class Chooser(Protocol[S]):
    def choose(self, state: S) -> Questions:
        """Return the next question of the open dialogs. Each of them has a proposal left."""


@runtime_checkable
class Strategy(Chooser[DialogState], Protocol):
    """It chooses the questions of a job that yields one box for each image and class."""


class Annotator(Protocol):
    def answer(self, questions: Questions) -> Answers:
        """Return an answer for each question."""


def hold_dialogs(strategy: Chooser[S], state: S, annotator: Annotator) -> Transcript:
    """Hold every open dialog to its end, and return all that was asked and answered."""
    while len(state.open):
        questions = next_questions(strategy, state)
        state.advance(questions, annotator.answer(questions))
    return state.transcript


def next_questions(strategy: Chooser[S], state: S) -> Questions:
    """Return a turn's questions. With no proposal left, the only action is to draw."""
    has_choice = state.has_proposal
    if has_choice.all():
        return _choose(strategy, state)
    forced = Questions.of(DRAW, state.open[~has_choice])
    if not has_choice.any():
        return forced
    return Questions.join([_choose(strategy, state.only(has_choice)), forced])


def _choose(strategy: Chooser[S], state: S) -> Questions:
    """Refuse questions that would stall the loop, or give a dialog another's box."""
    questions = strategy.choose(state)
    name = type(strategy).__name__
    if not isinstance(questions, Questions) or not len(questions.dialog):
        raise IadError(f"{name}.choose must return questions, as state.verify_or_draw makes them.")
    offsets, dialog, proposal = state.offsets, questions.dialog, questions.proposal
    belongs = (offsets[dialog] <= proposal) & (proposal < offsets[dialog + 1])
    if not belongs.all() or np.any(state.rejected[proposal] & (questions.action != DRAW)):
        raise IadError(f"{name}.choose named a proposal that is rejected, or another dialog's.")
    return questions
