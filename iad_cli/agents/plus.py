"""IAD-Plus's network: the chance that a proposal is accepted, given those that were rejected."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from iad_cli.agents.descent import Examples, fit_networks
from iad_cli.agents.models import Network, Scaler, constant_network
from iad_cli.agents.settings import PlusSettings
from iad_cli.agents.training_set import TrainingSet
from iad_cli.dialogs.shortlist import CLUES, LENGTH, build_shortlist

DEPTH = 4
"""Training dialogs have up to so many questions."""
RANK_DECAY = 0.7
MAX_PAIRS = 20_000
SCALER_ROWS = 5_000


def fit_plus(
    sets: Sequence[TrainingSet],
    generators: Sequence[np.random.Generator],
    classes: int,
    settings: PlusSettings,
) -> list[Network]:
    """Fit a network to each set, with that set's generator. An empty set's gives even odds."""
    usable = [index for index, data in enumerate(sets) if len(data.accepted)]
    examples = [_rehearse(sets[index], generators[index], settings) for index in usable]
    networks = fit_networks(examples, [settings.units], classes, settings)
    fitted = dict(zip(usable, networks, strict=True))
    return [fitted.get(i) or constant_network([0], CLUES, classes) for i in range(len(sets))]


def _rehearse(
    data: TrainingSet, generator: np.random.Generator, settings: PlusSettings
) -> Examples:
    """Walk each pair in a random order that favours its top, and note every open entry on the way.

    An entry counts by the chance that a dialog gets that far and would consider it. Its target is
    softened by how narrowly it passes or fails, which says more than a yes or a no.
    """
    pairs = generator.permutation(len(data.image))[:MAX_PAIRS]
    shortlist, every = build_shortlist(data.series, pairs), np.arange(len(pairs))
    soft = data.accepted if data.margin is None else expit(data.margin / settings.softness)
    target = soft[shortlist.entries]
    appeal = RANK_DECAY ** np.arange(LENGTH) * shortlist.strength.clip(1e-3) ** 0.3

    steps, reach, rejected = [], np.ones(len(pairs)), np.zeros_like(shortlist.real)
    for _ in range(DEPTH):
        clues, is_open = shortlist.clues(every, rejected)
        labels = data.series.labels[pairs[is_open.nonzero()[0]]]
        steps.append((clues, labels, target[is_open], (reach[:, None] * appeal)[is_open]))
        asked = (is_open * appeal**2 / generator.exponential(size=appeal.shape)).argmax(axis=1)
        rejected[every, asked] = True
        reach = reach * (1 - target[every, asked])

    clues, labels, targets, weights = map(np.concatenate, zip(*steps, strict=True))
    size = settings.steps, settings.batch_size
    batches = generator.choice(len(weights), size, p=weights / weights.sum())
    scaler = Scaler.fit(clues[batches.ravel()[:SCALER_ROWS]])
    return Examples(clues, labels, targets, scaler, batches, weights.sum(), generator)
