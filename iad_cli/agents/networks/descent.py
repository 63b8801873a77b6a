"""Training of networks that predict acceptance, by gradient descent on the log loss."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from math import cos, pi

import numpy as np

from iad_cli.agents.networks.models import History, Network, Scaler
from iad_cli.agents.networks.stacked import StackedNetworks
from iad_cli.core.arrays import Bools, Floats, Ints
from iad_cli.core.settings import Count, NonNegative, PositiveShare

SNAPSHOT_SHARES = (0.01, 0.03, 0.1, 0.2, 0.4, 0.7, 1)
"""The shares of the training steps at which a learning curve has a point."""


@dataclass
class DescentSettings:
    steps: Count = 300
    batch_size: Count = 128
    learning_rate: PositiveShare = 0.02
    l2: NonNegative = 20.0
    """The L2 penalty on the weights, relative to the loss summed over the training proposals."""


@dataclass(frozen=True)
class Batches:
    """One network's N training examples, and a batch of B for each of S steps.

    Attributes:
        features: (N, F) is the output of `scaler`.
        labels: (N,) holds the classes.
        targets: (N,) holds the answers, or their probabilities.
        rows: (S, B) says which examples each step takes.
        weight: The total weight of the examples. The L2 penalty is divided by it.
    """

    features: Floats
    labels: Ints
    targets: Floats | Bools
    rows: Ints
    scaler: Scaler
    weight: float
    generator: np.random.Generator


def snapshot_steps(steps: int) -> set[int]:
    return {max(round(share * steps), 1) for share in SNAPSHOT_SHARES}


def fit_networks(
    sets: Sequence[Batches], shape: list[int], classes: int, settings: DescentSettings
) -> list[tuple[Network, History]]:
    """Train a network with hidden layers of this `shape` for each set, all at once."""
    if not sets:
        return []
    features = np.concatenate([batches.features for batches in sets], dtype=np.float32)
    labels = np.concatenate([batches.labels for batches in sets])
    targets = np.concatenate([batches.targets for batches in sets], dtype=np.float32)
    starts = np.cumsum([0, *(len(batches.labels) for batches in sets[:-1])])[:, None]
    rows = np.stack([batches.rows for batches in sets], axis=1)

    sizes, decay = [features.shape[-1], *shape, 1], [settings.l2 / s.weight for s in sets]
    networks = StackedNetworks(sizes, classes, decay, [batches.generator for batches in sets])
    histories: list[dict[int, Network]] = [{} for _ in sets]
    marks = snapshot_steps(settings.steps)
    for step in range(settings.steps):
        rate = settings.learning_rate * (1 + cos(pi * step / settings.steps)) / 2
        batch = rows[step] + starts
        inputs = networks.inputs(features.take(batch, axis=0), labels.take(batch))
        networks.descend(inputs, partial(_log_loss_slope, targets.take(batch)), rate)
        if step + 1 in marks:
            for index, (history, batches) in enumerate(zip(histories, sets, strict=True)):
                history[step + 1] = networks.export(index, batches.scaler)
    return [(history[settings.steps], history) for history in histories]


def _log_loss_slope(targets: Floats, log_odds: Floats) -> Floats:
    """Return the log loss's derivative: the predicted probability minus the target."""
    return (1 + np.tanh(log_odds / 2)) / 2 - targets[:, None]
