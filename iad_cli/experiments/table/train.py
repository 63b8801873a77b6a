"""The training stages: an agent for each fold, trained on that fold alone."""

from collections.abc import Sequence
from dataclasses import dataclass

from iad_cli.agents.cached_training import CachedTraining
from iad_cli.agents.table import Method
from iad_cli.agents.trainer import Fitted, TrainingJob
from iad_cli.core.parallel import map_beside
from iad_cli.experiments.table.task import CrossValidation
from iad_cli.jobs.pairs.learner import planning_costs
from iad_cli.storage.cache import Cache
from iad_cli.storage.files import digest
from iad_cli.storage.source_digest import digest_source

PARALLEL_PROPOSALS = range(20_000, 2_000_000)
"""The sizes that use a second process. Fewer do not repay its start; more need too much memory."""


@dataclass(frozen=True)
class Trained:
    key: str | None
    """The cache key, or None if the agents cannot be cached."""
    folds: list[Fitted]


def train(methods: Sequence[Method], task: CrossValidation, cache: Cache) -> dict[str, Trained]:
    """Train the `methods` that learn, on two cores if that is faster."""
    key = digest(task.key, digest_source(__name__))  # this code makes the jobs
    trainings = {
        method.agent_name: CachedTraining(method, _jobs(method, task), key, task.about, cache)
        for method in methods
        if method.is_storable
    }
    missing = [training for training in trainings.values() if not training.is_cached]
    map_beside(CachedTraining.fetch, missing, len(task.series.rows) in PARALLEL_PROPOSALS)

    trained = {}
    for method in methods:
        if method.is_storable:
            entry = (training := trainings[method.agent_name]).fetch()
            trained[method.name] = Trained(entry.name, training.load(entry))
        elif method.learns:
            trained[method.name] = Trained(None, method.part.fit_all(_jobs(method, task)))
    return trained


def _jobs(method: Method, task: CrossValidation) -> list[TrainingJob]:
    costs, switch = task.annotator.costs, task.model.action_switch_seconds
    return [
        TrainingJob(
            answered,
            len(task.classes),
            planning_costs(answered, costs, switch),
            method.part.stream.generator(task.seed, fold),
        )
        for fold, answered in enumerate(task.training_sets)
    ]
