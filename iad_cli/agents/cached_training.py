"""Cached training of agents. The worker process imports little more than this module."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from iad_cli.agents.table import STRATEGIES, Method
from iad_cli.agents.trainer import Fitted, TrainingJob
from iad_cli.storage.cache import Cache
from iad_cli.storage.tensors import (
    Tensors,
    read_tensors,
    with_prefix,
    without_prefix,
    write_tensors,
)

MODELS = "models.safetensors"


@dataclass(frozen=True)
class CachedTraining:
    """The training of a storable `method`. `jobs_key` is a digest of the answers and seeds."""

    method: Method
    jobs: list[TrainingJob]
    jobs_key: str
    about: str
    cache: Cache

    @property
    def is_cached(self) -> bool:
        return self.cache.locate(*self._identity(), self._build).is_dir()

    def fetch(self) -> Path:
        """Return the cache entry, after training if it is not there."""
        return self.cache.fetch(*self._identity(), self.about, self._build)

    def load(self, entry: Path) -> list[Fitted]:
        tensors, header = read_tensors(entry / MODELS)
        fitted = []
        for number, (job, steps) in enumerate(zip(self.jobs, header["steps"], strict=True)):
            models = without_prefix(str(number), tensors)
            *snapshots, last = (
                self.method.part.load(without_prefix(str(step), models), job.costs)
                for step in [*steps, "last"]
            )
            fitted.append(Fitted(last, dict(zip(steps, snapshots, strict=True))))
        return fitted

    def _identity(self) -> tuple[str, Any]:
        """Return the cache's stage and inputs. The times count only if the models use them."""
        trainer, name = self.method.part, self.method.agent_name
        times = [asdict(job.costs) for job in self.jobs if trainer.models_depend_on_costs]
        return f"train-{STRATEGIES[name].keys or name}", [self.jobs_key, asdict(trainer), times]

    def _build(self, folder: Path) -> None:
        tensors: Tensors = {}
        steps = []
        for number, (model, history) in enumerate(self.method.part.fit_models(self.jobs)):
            steps.append(list(history))
            for step, snapshot in {**history, "last": model}.items():
                tensors |= with_prefix(f"{number}.{step}", snapshot.to_tensors())
        write_tensors(folder / MODELS, tensors, {"steps": steps})
