"""A run's candidates, on which other agents, questions and times replay in seconds."""

from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np

from iad_cli.core.arrays import Ints, rows_by_group
from iad_cli.core.errors import require
from iad_cli.datasets.source import existing
from iad_cli.engine.candidates import Candidates
from iad_cli.jobs.objects.model_store import ModelStore
from iad_cli.storage import versions
from iad_cli.storage.tensors import read_tensors, write_tensors

RECORDING = "candidates.safetensors"


@dataclass(frozen=True)
class Recording:
    """The images in the order of a job, and the candidates that each had at its turn."""

    order: Ints
    candidates: Candidates

    @classmethod
    def read(cls, run: str, dataset: str) -> "Recording":
        """Read the recording in a run's folder, if it is of the `dataset` with this digest."""
        valid = f"the folder of a run of `iad every-object` with IAD, which has {RECORDING}"
        path = existing("replay", run, valid) / RECORDING
        require(path.exists(), "replay", run, valid)
        arrays, header = read_tensors(path)
        is_same = versions.RECORDING.upgrade(path, header)["dataset"] == dataset
        require(is_same, "replay", run, "a run on the same images and true boxes")
        return cls(arrays["order"], Candidates(*(arrays[f.name] for f in fields(Candidates))))

    def write(self, folder: Path, dataset: str) -> None:
        header = versions.RECORDING.stamp({"dataset": dataset})
        write_tensors(folder / RECORDING, vars(self.candidates) | {"order": self.order}, header)

    def of(self, images: Ints) -> Candidates:
        return self.candidates.take(np.isin(self.candidates.image, images))

    def store(self) -> ModelStore:
        store = ModelStore()
        for image, rows in enumerate(rows_by_group(self.candidates.image, len(self.order))):
            store.put_candidates(image, self.candidates.take(rows))
        return store
