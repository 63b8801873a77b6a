"""The vertical schedule: finish a batch of images, refit, and go on to the next."""

from collections.abc import Iterator, Sequence

from iad_cli.agents.auto import AutoAccept
from iad_cli.core.arrays import Ints
from iad_cli.engine.dialogs.loop import hold_dialogs
from iad_cli.engine.dialogs.state import DialogState
from iad_cli.jobs.pairs.batch import Batch, Prepare, collect
from iad_cli.jobs.pairs.learner import Learner


def annotate_vertically(
    batches: Sequence[Ints], prepare: Prepare, learner: Learner
) -> Iterator[Batch]:
    """Yield each batch's dialogs. The agent learns from one detector, and plays the next."""
    done: list[Batch] = []
    total = sum(map(len, batches))
    for number, pairs in enumerate(batches):
        series, annotator = prepare(collect(done), pairs)
        state = DialogState.start(series, pairs)
        strategy = learner.strategy_for(state, number, len(pairs) / max(total, 1))
        transcript = hold_dialogs(strategy, state, annotator)
        if number + 1 < len(batches):
            learner.observe(series, transcript)
        certificate = strategy.audit.certificate if isinstance(strategy, AutoAccept) else None
        done.append(Batch(transcript, certificate))
        yield done[-1]
