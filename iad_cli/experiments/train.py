"""The training stages: an agent for each fold, trained on that fold alone."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path

from iad_cli.dialogs.plans import PLUS, PROB, RL
from iad_cli.experiments.settings import Settings
from iad_cli.experiments.task import Stream, Task
from iad_cli.storage.cache import Cache
from iad_cli.strategies.agent import Agent, read_agent, write_agent
from iad_cli.strategies.classifiers import fit_classifiers
from iad_cli.strategies.models import Model
from iad_cli.strategies.plus import fit_plus, rehearse
from iad_cli.strategies.q_learning import fit_q_networks


@dataclass(frozen=True)
class Trained:
    key: str
    agents: list[Agent]
    """One for each fold."""


def train(strategy: str, task: Task, settings: Settings, cache: Cache) -> Trained:
    classes, costs = len(task.classes), task.planning_costs()

    def fit() -> Sequence[Model]:
        sets = task.training_sets()
        if strategy == RL:
            return fit_q_networks(sets, task.generators(Stream.RL), classes, costs, settings.rl)
        if strategy == PLUS:
            generators = task.generators(Stream.PLUS)
            lessons = list(
                map(partial(rehearse, softness=settings.plus.softness), sets, generators)
            )
            return fit_plus(lessons, generators, classes, settings.plus)
        return fit_classifiers(sets, task.generators(Stream.PROB), classes, settings.prob)

    def build(folder: Path) -> None:
        for fold, model in enumerate(fit()):
            agent = Agent(strategy, model, task.classes, settings.alpha, task.nms, costs[fold])
            write_agent(agent, folder / agent_file(strategy, fold))

    # Only a Q-network depends on the times, so scenarios that differ in them share the others.
    used = {PROB: asdict(settings.prob), PLUS: asdict(settings.plus), RL: asdict(settings.rl)}
    times = [asdict(own) for own in costs if strategy == RL]
    stage = strategy.lower().replace("iad", "train")
    entry = cache.fetch(stage, [task.key, used[strategy], *times], task.about, build)
    agents = [read_agent(entry / agent_file(strategy, fold)) for fold in range(task.folds)]
    sort = strategy == PROB and settings.prob.sort
    return Trained(
        entry.name, [replace(a, costs=own, sort=sort) for a, own in zip(agents, costs, strict=True)]
    )


def agent_file(strategy: str, fold: int | str) -> str:
    return f"{strategy.lower()}-fold{fold}.safetensors"
