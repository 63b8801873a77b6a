"""Training networks that predict acceptance, by gradient descent on the log loss."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from math import cos, pi

import numpy as np

from iad_cli.core.arrays import Bools, Floats, Ints
from iad_cli.core.settings import Count, NonNegative, PositiveShare
from iad_cli.strategies.networks.models import History, Network, Scaler
from iad_cli.strategies.networks.stacked import StackedNetworks

SNAPSHOT_SHARES = (0.01, 0.03, 0.1, 0.2, 0.4, 0.7, 1)
"""A learning curve has a point when these shares of the steps are done."""


@dataclass
class DescentSettings:
    steps: Count = 300
    batch_size: Count = 128
    learning_rate: PositiveShare = 0.02
    l2: NonNegative = 20.0
    """This is the penalty on the weights, against the loss summed over the training proposals."""


@dataclass(frozen=True)
class Batches:
    """These are the examples of one network's training: a batch of B for each of S steps.

    Attributes:
        features: (S, B, F) has been through the `scaler`.
        labels: (S, B) holds the classes.
        targets: (S, B) holds the answers, or their probabilities.
        weight: The training set amounts to so many examples, against the penalty.
    """

    features: Floats
    labels: Ints
    targets: Floats | Bools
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
    features = np.stack([batches.features for batches in sets], axis=1, dtype=np.float32)
    labels = np.stack([batches.labels for batches in sets], axis=1)
    targets = np.stack([batches.targets for batches in sets], axis=1, dtype=np.float32)

    sizes, decay = [features.shape[-1], *shape, 1], [settings.l2 / s.weight for s in sets]
    networks = StackedNetworks(sizes, classes, decay, [batches.generator for batches in sets])
    histories: list[dict[int, Network]] = [{} for _ in sets]
    marks = snapshot_steps(settings.steps)
    for step in range(settings.steps):
        rate = settings.learning_rate * (1 + cos(pi * step / settings.steps)) / 2
        inputs = networks.inputs(features[step], labels[step])
        networks.descend(inputs, partial(_log_loss_slope, targets[step]), rate)
        if step + 1 in marks:
            for index, (history, batches) in enumerate(zip(histories, sets, strict=True)):
                history[step + 1] = networks.export(index, batches.scaler)
    return [(history[settings.steps], history) for history in histories]


def _log_loss_slope(targets: Floats, log_odds: Floats) -> Floats:
    """The log loss's derivative is the predicted probability less the target."""
    return (1 + np.tanh(log_odds / 2)) / 2 - targets[:, None]
