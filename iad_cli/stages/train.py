"""The train-prob and train-rl stages: an agent for each fold, trained on that fold alone."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from iad_cli.agents.agent import Agent, read_agent, write_agent
from iad_cli.agents.classifiers import fit_classifiers
from iad_cli.agents.models import Model
from iad_cli.agents.q_learning import fit_q_networks
from iad_cli.agents.settings import ProbSettings, RlSettings
from iad_cli.dialogs.plans import PROB, RL
from iad_cli.stages.cache import Cache
from iad_cli.stages.task import Stream, Task


@dataclass(frozen=True)
class Trained:
    key: str
    agents: list[Agent]
    """One for each fold."""


def train_prob(task: Task, settings: ProbSettings, cache: Cache) -> Trained:
    def fit() -> Sequence[Model]:
        generators = task.generators(Stream.PROB)
        return fit_classifiers(task.training_sets(), generators, len(task.classes), settings)

    # The classifier does not depend on the times, so scenarios that differ in them share it.
    trained = _train("train-prob", PROB, [asdict(settings)], fit, task, cache)
    costs = task.annotator.costs
    return Trained(
        trained.key, [replace(a, costs=costs, sort=settings.sort) for a in trained.agents]
    )


def train_rl(task: Task, settings: RlSettings, cache: Cache) -> Trained:
    costs = task.annotator.costs

    def fit() -> Sequence[Model]:
        generators = task.generators(Stream.RL)
        return fit_q_networks(task.training_sets(), generators, len(task.classes), costs, settings)

    return _train("train-rl", RL, [asdict(settings), asdict(costs)], fit, task, cache)


def agent_file(strategy: str, fold: int | str) -> str:
    return f"{strategy.lower()}-fold{fold}.safetensors"


def _train(
    stage: str,
    strategy: str,
    inputs: list[object],
    fit: Callable[[], Sequence[Model]],
    task: Task,
    cache: Cache,
) -> Trained:
    def build(folder: Path) -> None:
        alpha, costs = task.annotator.alpha, task.annotator.costs
        for fold, model in enumerate(fit()):
            agent = Agent(strategy, model, task.classes, alpha, task.nms, costs)
            write_agent(agent, folder / agent_file(strategy, fold))

    entry = cache.fetch(stage, [task.key, *inputs], task.about, build)
    files = [entry / agent_file(strategy, fold) for fold in range(task.folds)]
    return Trained(entry.name, [read_agent(file) for file in files])
