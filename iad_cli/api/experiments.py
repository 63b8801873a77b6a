"""Datasets, experiments and trained agents from Python."""

import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from iad_cli.agents.agent_file import StoredAgent, read_agent
from iad_cli.agents.images.agent import ImageAgent
from iad_cli.agents.images.by_class import as_image_agent
from iad_cli.agents.prob import EstimatorTrainer
from iad_cli.agents.table import PROB, VALID, Method, Role, is_strategy
from iad_cli.config import load_settings, quoted
from iad_cli.core import records
from iad_cli.core.boxes import area, clip
from iad_cli.core.errors import IadError, require
from iad_cli.core.names import class_key
from iad_cli.datasets import load
from iad_cli.datasets.export.boxes import export_dataset
from iad_cli.datasets.formats.frames import listing_from_frame, to_frame
from iad_cli.engine.dialogs.replay import proposals_to_verify
from iad_cli.engine.dialogs.series import build_series
from iad_cli.experiments.every_object.experiment import run_and_store, run_methods
from iad_cli.experiments.every_object.methods import Methods
from iad_cli.experiments.settings import to_keys
from iad_cli.experiments.table.experiment import Experiment
from iad_cli.experiments.table.settings import TableSettings
from iad_cli.reporting.every_object import DRAW_ALL, METHODS
from iad_cli.simulation.bounds import describe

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
        """Write the dataset to a new path as coco, voc, yolo, csv, cvat or label-studio."""
        for warning in export_dataset(self._stored, format, Path(to)):
            warnings.warn(warning, stacklevel=2)


class Agent:
    """A trained IAD-Prob, IAD-RL or IAD-Plus. Get one from `load_agent`."""

    def __init__(self, stored: StoredAgent) -> None:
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
        return order[series.rows[proposals_to_verify(self._stored.agent, series)]].tolist()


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
    *overrides: str,
    dataset: Dataset | None = None,
    detections: pd.DataFrame | None = None,
    strategies: Sequence[Any] | Mapping[str, Any] | None = None,
    classifier: Any = None,
    to: StrPath | None = None,
) -> pd.DataFrame:
    """Run one experiment, set up as for `iad run`, and return the rows of its results.csv.

    What was skipped or unmatched comes as warnings.

    Args:
        overrides: Keys and values, such as "alpha=0.5".
        dataset: The ground truth, in the place of the keys dataset.*.
        detections: A table with the columns image, class, x0, y0, x1, y1 and score, in the place
            of the file of detector=file.
        strategies: Names, strategies and trainers, in the place of the key. An object is named
            after its class, or by its key in a mapping.
        classifier: A scikit-learn classifier, of which IAD-Prob fits a copy on each fold.
        to: The folder for the run and its agents.
    """
    require(isinstance(dataset, Dataset | None), "dataset", dataset, "what load_dataset returns")
    listing, named = None, None if strategies is None else _name(strategies, "strategies")
    if detections is not None:
        if any(override.startswith(("detector=", "detector.path=")) for override in overrides):
            raise IadError("Give either detections or a detector, not both.")
        listing = listing_from_frame(detections, "detections", scored=True)
        overrides = ("detector=file", "detector.path=detections", *overrides)
    if known := [part for part in (named or {}).values() if isinstance(part, str)]:
        overrides = (*overrides, f"strategies=[{','.join(map(quoted, dict.fromkeys(known)))}]")
    settings = load_settings(overrides)
    methods = (
        None if named is None and classifier is None else _methods(settings, named, classifier)
    )
    experiment = Experiment(settings, dataset._stored if dataset else None, listing, methods)
    for note in experiment.detection.table.notes:
        warnings.warn(note, stacklevel=2)
    if to is not None:
        experiment.save(Path(to), _given(settings, methods, named or {}, classifier))
        for note in experiment.left_out():
            warnings.warn(note, stacklevel=2)
    return experiment.results


def run_every_object(
    *overrides: str,
    dataset: Dataset | None = None,
    methods: Sequence[Any] | Mapping[str, Any] | None = None,
    to: StrPath | None = None,
) -> pd.DataFrame:
    """Simulate the job of `iad every-object`, and return the rows of its results.csv.

    `methods` lists names, agents, strategies and trainers. The other arguments are those of
    `run_experiment`.
    """
    require(isinstance(dataset, Dataset | None), "dataset", dataset, "what load_dataset returns")
    named = {} if methods is None else _name(methods, "methods")
    objects = {name: part for name, part in named.items() if not isinstance(part, str)}
    listed = [name for name in named if name not in objects]
    keys = [f"methods=[{','.join(map(quoted, listed or [DRAW_ALL]))}]"] if named else []
    keys += [f"dataset.path={quoted(dataset._stored.name)}"] if dataset else []
    s = load_settings([*overrides, *keys], "every_object")
    s.methods = [*listed, *objects] or s.methods
    runs = Methods(s, dataset._stored if dataset else None)
    runs.agents = {name: as_image_agent(part, s.times, s.seed) for name, part in objects.items()}
    results = run_methods(runs, s) if to is None else run_and_store(runs, s, Path(to)).results
    for note in (*([] if dataset else runs.dataset.notes), *runs.notes):
        warnings.warn(note, stacklevel=2)
    return results


def _name(strategies: Sequence[Any] | Mapping[str, Any], argument: str) -> dict[str, Any]:
    valid = "a list of names, strategies and trainers, or a mapping from names to such objects"
    is_listed = isinstance(strategies, list | tuple | Mapping) and strategies
    require(is_listed, argument, repr(strategies), valid)
    named: dict[str, Any] = {}
    given = (
        strategies.items() if isinstance(strategies, Mapping) else ((None, s) for s in strategies)
    )
    for key, part in given:
        is_name = isinstance(part, str) and key in (None, part)
        require(is_name or is_strategy(part), argument, repr(part), f"a name, {VALID}")
        part = part() if isinstance(part, type) else part
        name = part if is_name else str(key or type(part).__name__)
        if name in named or (not is_name and (describe(name).part or name in METHODS)):
            raise IadError(f"Two strategies have the name {name}. A mapping can give others.")
        named[name] = part
    return named


def _methods(
    settings: TableSettings, named: dict[str, Any] | None, classifier: Any
) -> list[Method]:
    methods = settings.methods()
    for name, part in (named or {}).items():
        require(not isinstance(part, ImageAgent), "strategies", name, "a strategy for pairs")
    if named is not None:
        by_name = {method.name: method for method in methods}
        methods = [by_name[n] if isinstance(p, str) else Method(n, p) for n, p in named.items()]
        methods += [
            m for m in by_name.values() if m.role is Role.AUTO_ACCEPT and m.name not in named
        ]
    if classifier is None:
        return methods
    valid = "a scikit-learn classifier that has predict_proba"
    require(hasattr(classifier, "predict_proba"), "classifier", repr(classifier), valid)
    if PROB not in (method.name for method in methods):
        raise IadError(f"classifier is for {PROB}, which is not among the strategies.")
    return [
        replace(method, part=EstimatorTrainer(classifier, method.part.sort))
        if method.name == PROB
        else method
        for method in methods
    ]


def _given(
    settings: TableSettings, methods: list[Method] | None, named: dict[str, Any], classifier: Any
) -> dict[str, Any]:
    """Return the keys that run.json must give otherwise than the settings do."""
    keys: dict[str, Any] = {} if methods is None else {"strategies": [m.name for m in methods]}
    if objects := {name: part for name, part in named.items() if not isinstance(part, str)}:
        keys["objects"] = {name: repr(getattr(p, "__dict__", p)) for name, p in objects.items()}
    if classifier is not None:
        described = " ".join(repr(classifier).split())
        keys["prob"] = to_keys(settings)["prob"] | {"classifier": described}
    return keys


def load_agent(path: StrPath) -> Agent:
    """Open one of the files in a run's agents/ folder."""
    return Agent(read_agent(Path(path)))
