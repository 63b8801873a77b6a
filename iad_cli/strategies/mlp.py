"""IAD-Prob's default classifier: a network whose shape is chosen by cross-validation."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from iad_cli.core.progress import track
from iad_cli.dialogs.folds import assign_folds
from iad_cli.strategies.descent import Examples, fit_networks
from iad_cli.strategies.models import Network, Scaler
from iad_cli.strategies.settings import ProbSettings
from iad_cli.strategies.training_set import TrainingSet


@dataclass(frozen=True)
class _Job:
    """One network to train."""

    data: TrainingSet
    generator: np.random.Generator


def fit_mlps(
    sets: Sequence[TrainingSet],
    generators: Sequence[np.random.Generator],
    classes: int,
    settings: ProbSettings,
) -> list[Network]:
    """For each set, fit the shape with the least cross-validated log loss to all of it."""
    trials = [
        (index, _Job(train, generator.spawn(1)[0]), held_out)
        for index, (data, generator) in enumerate(zip(sets, generators, strict=True))
        for train, held_out in _splits(data, settings.cv_folds, generator)
    ]
    shapes = [[units] * layers for layers, units in product(settings.layers, settings.units)]
    loss = np.zeros((len(sets), len(shapes)))
    for column, shape in enumerate(track(shapes, "Training IAD-Prob")):
        networks = _fit([job for _, job, _ in trials], shape, classes, settings)
        for (index, _, held_out), network in zip(trials, networks, strict=True):
            loss[index, column] += _log_loss(network, held_out)

    chosen = loss.argmin(axis=1)
    fitted: dict[int, Network] = {}
    for column in np.unique(chosen):
        indices = np.flatnonzero(chosen == column).tolist()
        jobs = [_Job(sets[index], generators[index]) for index in indices]
        fitted.update(zip(indices, _fit(jobs, shapes[column], classes, settings), strict=True))
    return [fitted[index] for index in range(len(sets))]


def _splits(
    data: TrainingSet, folds: int, generator: np.random.Generator
) -> list[tuple[TrainingSet, TrainingSet]]:
    """Return training and held-out parts; none if the set is a single image."""
    part = assign_folds(data.image, folds, generator)
    return [
        (data.take(np.flatnonzero(part != held)), data.take(np.flatnonzero(part == held)))
        for held in np.unique(part)
        if part.any()
    ]


def _log_loss(network: Network, data: TrainingSet) -> float:
    log_odds = network(data.series.features, data.series.entry_labels)[:, 0]
    return float(np.logaddexp(0, np.where(data.accepted, -log_odds, log_odds)).sum())


def _fit(jobs: list[_Job], shape: list[int], classes: int, settings: ProbSettings) -> list[Network]:
    sets = []
    for job in jobs:
        series, count = job.data.series, len(job.data.accepted)
        batches = job.generator.integers(count, size=(settings.steps, settings.batch_size))
        columns = series.features, series.entry_labels, job.data.accepted
        sets.append(Examples(*columns, Scaler.fit(series.features), batches, count, job.generator))
    return fit_networks(sets, shape, classes, settings)
