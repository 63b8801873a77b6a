"""The dialog loop: a strategy picks questions, an annotator answers, and the state advances."""

from typing import Protocol, runtime_checkable

import numpy as np

from iad_cli.core.errors import IadError
from iad_cli.engine.dialogs.questions import ACTIONS, DRAW, Answers, Questions, Transcript
from iad_cli.engine.dialogs.state import DialogState


@runtime_checkable
class Strategy(Protocol):
    """Chooses the questions of a job that yields one box for each image and class."""

    def choose(self, state: DialogState) -> Questions:
        """Return the next question of the open dialogs. Each of them has a proposal left."""


class Annotator(Protocol):
    def answer(self, questions: Questions) -> Answers:
        """Return an answer for each question."""


def hold_dialogs(strategy: Strategy, state: DialogState, annotator: Annotator) -> Transcript:
    """Hold every open dialog to its end, and return all that was asked and answered."""
    while len(state.open):
        questions = next_questions(strategy, state)
        state.advance(questions, annotator.answer(questions))
    return state.transcript


def next_questions(strategy: Strategy, state: DialogState) -> Questions:
    """Return a turn's questions. With no proposal left, the only action is to draw."""
    has_choice = state.has_proposal
    if has_choice.all():
        return _choose(strategy, state)
    forced = Questions.of(DRAW, state.open[~has_choice])
    if not has_choice.any():
        return forced
    return Questions.join([_choose(strategy, state.only(has_choice)), forced])


def _choose(strategy: Strategy, state: DialogState) -> Questions:
    """Refuse questions that would stall the loop, or give a dialog another's box."""
    questions = strategy.choose(state)
    name = type(strategy).__name__
    if not isinstance(questions, Questions) or not len(questions.dialog):
        raise IadError(f"{name}.choose must return questions, as state.verify_or_draw makes them.")
    if not np.isin(questions.action, ACTIONS).all():
        unknown = np.setdiff1d(questions.action, ACTIONS)[0]
        raise IadError(
            f"{name}.choose gave the unknown action {unknown}. Use state.verify_or_draw."
        )
    offsets, dialog, proposal = state.series.offsets, questions.dialog, questions.proposal
    belongs = (offsets[dialog] <= proposal) & (proposal < offsets[dialog + 1])
    if not belongs.all() or np.any(state.rejected[proposal] & (questions.action != DRAW)):
        raise IadError(f"{name}.choose named a proposal that is rejected, or another dialog's.")
    return questions
