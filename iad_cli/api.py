"""The Python interface. `iad_cli.__all__` lists it, and docs/python.md shows it in use."""

import os
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from iad_cli.config import load_settings
from iad_cli.core import records
from iad_cli.core.boxes import area, clip
from iad_cli.core.errors import IadError, require
from iad_cli.core.names import class_key
from iad_cli.datasets import load
from iad_cli.datasets.csv_table import to_frame
from iad_cli.datasets.export import export_dataset
from iad_cli.dialogs.series import build_series
from iad_cli.experiments.experiment import Experiment
from iad_cli.strategies import agent as agents

StrPath = str | os.PathLike[str]


class Dataset:
    """Images with their true boxes. Get one from `load_dataset`."""

    def __init__(self, stored: records.Dataset) -> None:
        self._stored = stored
        self.images: list[str] = list(stored.images.names)
        self.classes: list[str] = list(stored.classes)
        self.warnings: list[str] = list(stored.notes)

    def to_frame(self) -> pd.DataFrame:
        """Return a row an object: image, width, height, class, x0, y0, x1, y1, difficult, crowd."""
        return to_frame(self._stored).reset_index(drop=True)

    def export(self, to: StrPath, format: str) -> None:
        """Write the dataset to a new path as coco, voc, yolo or csv."""
        export_dataset(self._stored, format, Path(to))


class Agent:
    """A trained IAD-Prob, IAD-RL or IAD-Plus. Get one from `load_agent`."""

    def __init__(self, stored: agents.Agent) -> None:
        self._stored = stored
        self.classes: list[str] = list(stored.classes)

    def plan(
        self, boxes: ArrayLike, scores: ArrayLike, label: str, image_size: tuple[float, float]
    ) -> list[int]:
        """Return the indices of the `boxes` to verify, in order. If none is accepted, draw.

        `boxes` are all of a detector's x0, y0, x1, y1 for the class `label`, in an image of this
        width and height. A class that the agent has not met is judged by its boxes alone.
        """
        require(isinstance(label, str), "label", label, "the name of a class")
        try:
            corners, values, sizes = (np.asarray(x, float) for x in (boxes, scores, [image_size]))
        except ValueError as error:
            raise IadError(f"Expected (N, 4) boxes and N scores: {error}") from None
        if not corners.size and not values.size:
            return []
        if values.ndim != 1 or corners.shape != (len(values), 4):
            raise IadError(
                f"Expected (N, 4) boxes and N scores, not {corners.shape} and {values.shape}."
            )
        if sizes.shape != (1, 2) or not (sizes > 0).all():
            raise IadError(f"image_size must be a width and a height, not {image_size}.")
        if not (np.isfinite(corners).all() and np.isfinite(values).all()):
            raise IadError("Boxes and scores must be finite.")

        corners = clip(corners, sizes)
        order = np.argsort(-values, kind="stable")
        order = order[area(corners)[order] > 0]
        proposals = records.Proposals(np.array([0, len(order)]), corners[order], values[order])
        known = {class_key(name): index for index, name in enumerate(self._stored.classes)}
        labels = np.array([known.get(class_key(label), -1)])
        series = build_series(proposals, sizes, labels, self._stored.nms)
        plan = self._stored.plan(series)
        return order[plan.rows(series)[: plan.verifications[0]]].tolist()


def load_dataset(
    path: StrPath,
    *,
    split: str | None = None,
    images: StrPath | None = None,
    format: str | None = None,
) -> Dataset:
    """Read ground truth. The arguments are the keys dataset.path, dataset.split and so on."""
    folder = None if images is None else os.fspath(images)
    return Dataset(load.load_dataset(load.DatasetSettings(os.fspath(path), split, folder, format)))


def run_experiment(
    *overrides: str, dataset: Dataset | None = None, to: StrPath | None = None
) -> pd.DataFrame:
    """Run one experiment, set up as for `iad run`, and return the rows of its results.csv.

    A `dataset` stands in for the dataset.* keys. With `to`, the run and its agents are stored
    in that folder. What was skipped or unmatched comes as warnings.
    """
    require(isinstance(dataset, Dataset | None), "dataset", dataset, "what load_dataset returns")
    experiment = Experiment(load_settings(overrides), None if dataset is None else dataset._stored)
    for note in experiment.detection.table.notes:
        warnings.warn(note, stacklevel=2)
    if to is not None:
        experiment.save(Path(to))
    return experiment.results


def load_agent(path: StrPath) -> Agent:
    """Open one of the files in a run's agents/ folder."""
    return Agent(agents.read_agent(Path(path)))
