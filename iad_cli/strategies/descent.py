"""Training networks that predict acceptance, by gradient descent on the log loss."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from math import cos, pi

import numpy as np

from iad_cli.core.arrays import Bools, Floats, Ints
from iad_cli.strategies.models import Network, Scaler
from iad_cli.strategies.settings import DescentSettings
from iad_cli.strategies.stacked import StackedNetworks


@dataclass(frozen=True)
class Examples:
    """All that one network learns from."""

    features: Floats
    labels: Ints
    targets: Floats | Bools
    scaler: Scaler
    batches: Ints
    """(steps, batch size) the rows of each step."""
    weight: float
    """How many examples they amount to, against the penalty."""
    generator: np.random.Generator


def fit_networks(
    sets: Sequence[Examples], shape: list[int], classes: int, settings: DescentSettings
) -> list[Network]:
    """Train a network of one shape for each set, all at once."""
    if not sets:
        return []
    features = np.stack([s.scaler(s.features).astype(np.float32)[s.batches] for s in sets], axis=1)
    labels = np.stack([s.labels[s.batches] for s in sets], axis=1)
    targets = np.stack([s.targets[s.batches] for s in sets], axis=1, dtype=np.float32)

    sizes, decay = [features.shape[-1], *shape, 1], [settings.l2 / s.weight for s in sets]
    networks = StackedNetworks(sizes, classes, decay, [s.generator for s in sets])
    for step in range(settings.steps):
        rate = settings.learning_rate * (1 + cos(pi * step / settings.steps)) / 2
        networks.descend(features[step], labels[step], partial(_slope, targets[step]), rate)
    return [networks.export(index, s.scaler) for index, s in enumerate(sets)]


def _slope(targets: Floats, log_odds: Floats) -> Floats:
    """Of the log loss: the predicted probability less the target."""
    return (1 + np.tanh(log_odds / 2)) / 2 - targets[..., None]
