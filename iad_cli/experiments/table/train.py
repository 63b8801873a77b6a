"""The training stages: an agent for each fold, trained on that fold alone."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from iad_cli.core.parallel import map_beside
from iad_cli.experiments.table.task import Task
from iad_cli.schedules.learner import planning_costs
from iad_cli.storage.cache import Cache
from iad_cli.storage.tensors import (
    Tensors,
    read_tensors,
    with_prefix,
    without_prefix,
    write_tensors,
)
from iad_cli.strategies.table import STRATEGIES, Method
from iad_cli.strategies.trainer import Fitted, TrainingJob

MODELS = "models.safetensors"
PARALLEL_PROPOSALS = range(20_000, 2_000_000)
"""With fewer, a second process takes longer to start than it saves. With more, too much memory."""


@dataclass(frozen=True)
class Trained:
    key: str | None
    """This is unset if the agents cannot be cached."""
    folds: list[Fitted]


@dataclass(frozen=True)
class _Training:
    """This is a storable method's training, small enough to be sent to another process."""

    method: Method
    jobs: list[TrainingJob]
    task_key: str
    about: str
    cache: Cache

    def fetch(self) -> Path:
        """Only some models depend on the times, so scenarios that differ in them share the rest."""
        trainer = self.method.part

        def build(folder: Path) -> None:
            tensors: Tensors = {}
            steps = []
            for fold, (model, history) in enumerate(trainer.fit_models(self.jobs)):
                steps.append(list(history))
                for step, snapshot in {**history, "last": model}.items():
                    tensors |= with_prefix(f"{fold}.{step}", snapshot.to_tensors())
            write_tensors(folder / MODELS, tensors, {"steps": steps})

        times = [asdict(job.costs) for job in self.jobs if trainer.models_depend_on_costs]
        stage = f"train-{STRATEGIES[self.method.name].keys}"
        inputs = [self.task_key, asdict(trainer), times]
        return self.cache.fetch(stage, inputs, self.about, build)

    def load(self, entry: Path) -> Trained:
        tensors, header = read_tensors(entry / MODELS)
        folds = []
        for fold, (job, steps) in enumerate(zip(self.jobs, header["steps"], strict=True)):
            models = without_prefix(str(fold), tensors)
            *snapshots, last = (
                self.method.part.load(without_prefix(str(step), models), job.costs)
                for step in [*steps, "last"]
            )
            folds.append(Fitted(last, dict(zip(steps, snapshots, strict=True))))
        return Trained(entry.name, folds)


def train(methods: Sequence[Method], task: Task, cache: Cache) -> dict[str, Trained]:
    """Train those of the `methods` that learn, on two cores where that pays."""
    trained, trainings = {}, {}
    for method in methods:
        if method.is_storable:
            trainings[method.agent_name] = _Training(
                method, _jobs(method, task), task.key, task.about, cache
            )
        elif method.learns:
            trained[method.name] = Trained(None, method.part.fit_all(_jobs(method, task)))
    in_parallel = len(task.series.rows) in PARALLEL_PROPOSALS
    entries = map_beside(_Training.fetch, list(trainings.values()), in_parallel)
    loaded = {name: t.load(e) for (name, t), e in zip(trainings.items(), entries, strict=True)}
    return trained | {
        method.name: loaded[method.agent_name] for method in methods if method.is_storable
    }


def _jobs(method: Method, task: Task) -> list[TrainingJob]:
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
