"""Holding dialogs with answers that are known already."""

from dataclasses import dataclass

import numpy as np

from iad_cli.core.arrays import Bools, Ints
from iad_cli.engine.dialogs.loop import Strategy, hold_dialogs
from iad_cli.engine.dialogs.questions import (
    ACCEPT,
    DRAW,
    VERIFY,
    Answers,
    Costs,
    Questions,
    Transcript,
)
from iad_cli.engine.dialogs.series import Series
from iad_cli.engine.dialogs.state import DialogState


@dataclass(frozen=True)
class RecordedAnnotator:
    """An annotator who replays the (N,) `accepted` answers at the mean times, and draws no box."""

    accepted: Bools
    costs: Costs

    def answer(self, questions: Questions) -> Answers:
        action, count = questions.action, len(questions.action)
        shown = (action != DRAW) & (action != ACCEPT)
        accepted = action == ACCEPT
        accepted[shown] = self.accepted[questions.proposal[shown]]
        drawn = ~accepted & (action != VERIFY)
        seconds = shown * self.costs.verify_seconds + drawn * self.costs.draw_seconds
        return Answers(accepted, drawn, np.full((count, 4), np.nan), seconds)


def replay(strategy: Strategy, series: Series, accepted: Bools, costs: Costs) -> Transcript:
    """Return the dialogs that a strategy would have held, given the (N,) `accepted` answers."""
    return hold_dialogs(strategy, DialogState.start(series), RecordedAnnotator(accepted, costs))


def proposals_to_verify(strategy: Strategy, series: Series) -> Ints:
    """Return the proposals that a strategy verifies, in order, for as long as all are rejected."""
    transcript = replay(strategy, series, np.zeros(len(series.rows), dtype=bool), Costs(1, 1))
    return transcript.proposal[transcript.shown]
