"""What a campaign needs of each kind of job: to make its inputs, to open it, and to extend it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from iad_cli.campaign.spec.job_spec import JobSpec
from iad_cli.campaign.spec.sources import Labels
from iad_cli.engine.job import Items, Job
from iad_cli.storage.tensors import Tensors


@dataclass(frozen=True)
class Inputs:
    """The inputs of a new campaign in `folder`. Its `notes` gain what the owner should know.

    Attributes:
        names_detector: Whether the detector is the owner's choice, and not the default.
    """

    folder: Path
    labels: Labels
    labelled: bool
    names_detector: bool
    notes: list[str]


@dataclass(frozen=True)
class Prepared:
    """A new job's fields of `JobSpec`."""

    settings: Any
    items: Items
    counts: list[str]
    arrays: Tensors


class Kind(ABC):
    @abstractmethod
    def prepare(self, settings: Any, inputs: Inputs) -> Prepared:
        """Make a new job's items, and run any model that must run before the first question."""

    @abstractmethod
    def open(self, spec: JobSpec, folder: Path, device: str) -> Job:
        """Return the job, with no answer in it."""

    @abstractmethod
    def add_images(
        self, spec: JobSpec, labels: Labels, folder: Path, warnings: list[str]
    ) -> Prepared:
        """Return the items of some new images, with their masks, and all of the job's arrays."""


def with_absolute_paths(settings: Any) -> Any:
    """Name a model's folder so that it is found wherever the server starts."""
    models = {key: getattr(settings, key, None) for key in ("model", "query_model")}
    folders = {key: Path(name) for key, name in models.items() if name and Path(name).is_dir()}
    return replace(settings, **{key: str(path.resolve()) for key, path in folders.items()})
