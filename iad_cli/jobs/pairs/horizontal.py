"""The horizontal schedule, the paper's V-hor: one question for every open pair, then retrain."""

from collections.abc import Iterator

import numpy as np

from iad_cli.agents.fixed import VerifyAtMost
from iad_cli.core.arrays import Ints
from iad_cli.engine.dialogs.loop import hold_dialogs
from iad_cli.engine.dialogs.questions import Transcript
from iad_cli.engine.dialogs.state import DialogState
from iad_cli.jobs.pairs.batch import Batch, Prepare, collect


def verify_horizontally(pairs: int, rounds: int, prepare: Prepare, nms: float) -> Iterator[Batch]:
    """Yield a batch a round, and a last one in which the pairs that are still open are drawn.

    A round asks about each open pair's best proposal that overlaps no rejected box above `nms`.
    """
    done: list[Batch] = []
    still_open: Ints = np.arange(pairs)
    past = Transcript.empty()
    while len(done) < rounds and len(still_open):
        series, annotator = prepare(collect(done), still_open)
        state = DialogState.resume(series, still_open, past.take(~past.delivered), nms)
        questions = VerifyAtMost().choose(state.only(state.has_proposal))
        state.advance(questions, annotator.answer(questions))
        still_open, past = state.open, Transcript.join([past, state.transcript])
        done.append(Batch(state.transcript))
        yield done[-1]
    if len(still_open):
        yield Batch(hold_dialogs(VerifyAtMost(0), DialogState.start(series, still_open), annotator))
