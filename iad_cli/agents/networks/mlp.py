"""IAD-Prob's default classifier: a network whose shape is chosen by cross-validation."""

from collections.abc import Sequence

import numpy as np

from iad_cli.agents.networks.descent import Batches, DescentSettings, fit_networks
from iad_cli.agents.networks.models import History, Network, Scaler
from iad_cli.core.progress import track
from iad_cli.engine.dialogs.answered import AnsweredProposals
from iad_cli.engine.dialogs.folds import assign_folds


class _TrainingSet:
    """Training data, scaled once for all network shapes."""

    def __init__(self, data: AnsweredProposals, generator: np.random.Generator) -> None:
        self.scaler, self.generator = Scaler.fit(data.series.features), generator
        self.features = self.scaler(data.series.features).astype(np.float32)
        self.labels, self.accepted = data.series.proposal_labels, data.accepted

    def batches(self, settings: DescentSettings) -> Batches:
        count = len(self.accepted)
        rows = self.generator.integers(count, size=(settings.steps, settings.batch_size))
        columns = self.features, self.labels, self.accepted, rows.astype(np.int32)
        return Batches(*columns, self.scaler, count, self.generator)


def fit_mlps(
    sets: Sequence[AnsweredProposals],
    generators: Sequence[np.random.Generator],
    classes: int,
    shapes: list[list[int]],
    folds: int,
    settings: DescentSettings,
) -> list[tuple[Network, History]]:
    """For each set, fit the shape with the least cross-validated log loss to all of it."""

    def fit(training: list[_TrainingSet], shape: list[int]) -> list[tuple[Network, History]]:
        return fit_networks([data.batches(settings) for data in training], shape, classes, settings)

    trials = [
        (index, _TrainingSet(train, generator.spawn(1)[0]), held_out)
        for index, (data, generator) in enumerate(zip(sets, generators, strict=True))
        for train, held_out in _splits(data, folds, generator)
    ]
    loss = np.zeros((len(sets), len(shapes)))
    for column, shape in enumerate(track(shapes, "Training IAD-Prob") if shapes[1:] else []):
        networks = fit([train for _, train, _ in trials], shape)
        for (index, _, held_out), (network, _) in zip(trials, networks, strict=True):
            loss[index, column] += _log_loss(network, held_out)

    chosen = loss.argmin(axis=1)
    fitted: dict[int, tuple[Network, History]] = {}
    for column in np.unique(chosen):
        indices = np.flatnonzero(chosen == column).tolist()
        whole = [_TrainingSet(sets[index], generators[index]) for index in indices]
        fitted.update(zip(indices, fit(whole, shapes[column]), strict=True))
    return [fitted[index] for index in range(len(sets))]


def _splits(
    data: AnsweredProposals, folds: int, generator: np.random.Generator
) -> list[tuple[AnsweredProposals, AnsweredProposals]]:
    """Return training and held-out parts; none if the set is a single image."""
    part = assign_folds(data.image, folds, generator)
    return [
        (data.take(np.flatnonzero(part != held)), data.take(np.flatnonzero(part == held)))
        for held in np.unique(part)
        if part.any()
    ]


def _log_loss(network: Network, data: AnsweredProposals) -> float:
    log_odds = network(data.series.features, data.series.proposal_labels)[:, 0]
    return float(np.logaddexp(0, np.where(data.accepted, -log_odds, log_odds)).sum())
