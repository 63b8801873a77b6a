"""The vertical schedule on columns, for a fold of Table 1: finish a batch, refit, and go on."""

from collections.abc import Iterator, Sequence

from iad_cli.agents.auto import AutoAccept
from iad_cli.core.arrays import Ints
from iad_cli.engine.dialogs.loop import Annotator, hold_dialogs
from iad_cli.engine.dialogs.series import Series
from iad_cli.engine.dialogs.state import DialogState
from iad_cli.jobs.pairs.batch import Batch
from iad_cli.jobs.pairs.learner import Learner


def annotate_vertically(
    batches: Sequence[Ints], series: Series, annotator: Annotator, learner: Learner
) -> Iterator[Batch]:
    total = sum(map(len, batches))
    for number, pairs in enumerate(batches):
        state = DialogState.start(series, pairs)
        strategy = learner.strategy_for(state, number, len(pairs) / max(total, 1))
        transcript = hold_dialogs(strategy, state, annotator)
        if number + 1 < len(batches):
            learner.observe(series, transcript)
        yield Batch(
            transcript, strategy.audit.certificate if isinstance(strategy, AutoAccept) else None
        )
