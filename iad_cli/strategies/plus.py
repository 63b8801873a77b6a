"""IAD-Plus's network: the chance that a proposal is accepted, given those that were rejected."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from iad_cli.core.arrays import Bools, Floats, Ints
from iad_cli.dialogs.plans import Plan
from iad_cli.dialogs.series import Series
from iad_cli.dialogs.shortlist import CLUES, LENGTH, build_shortlist
from iad_cli.strategies.descent import Examples, fit_networks
from iad_cli.strategies.models import Network, Scaler, constant_network
from iad_cli.strategies.settings import PlusSettings
from iad_cli.strategies.training_set import TrainingSet

DEPTH = 4
"""Training dialogs have up to so many questions."""
RANK_DECAY = 0.7
MAX_PAIRS = 20_000
SCALER_ROWS = 5_000


class Lessons(NamedTuple):
    """Proposals as they looked at some point of a dialog, and whether they are accepted."""

    clues: Floats
    labels: Ints
    targets: Floats | Bools
    weights: Floats

    @classmethod
    def join(cls, parts: Sequence["Lessons"]) -> "Lessons":
        none = cls(np.zeros((0, CLUES), np.float32), np.zeros(0, int), np.zeros(0), np.zeros(0))
        return cls(*map(np.concatenate, zip(none, *parts, strict=True)))


def fit_plus(
    sets: Sequence[Lessons],
    generators: Sequence[np.random.Generator],
    classes: int,
    settings: PlusSettings,
) -> list[Network]:
    """Fit a network to each set, with that set's generator. An empty set's gives even odds."""
    usable = [index for index, lessons in enumerate(sets) if len(lessons.labels)]
    examples = [_sample(sets[index], generators[index], settings) for index in usable]
    networks = fit_networks(examples, [settings.units], classes, settings)
    fitted = dict(zip(usable, networks, strict=True))
    return [fitted.get(i) or constant_network([0], CLUES, classes) for i in range(len(sets))]


def rehearse(data: TrainingSet, generator: np.random.Generator, softness: float) -> Lessons:
    """Walk each pair in a random order that favours its top, and note every open entry on the way.

    An entry counts by the chance that a dialog gets that far and would consider it. Its target is
    softened by how narrowly it passes or fails, which says more than a yes or a no.
    """
    pairs = generator.permutation(len(data.image))[:MAX_PAIRS]
    shortlist, every = build_shortlist(data.series, pairs), np.arange(len(pairs))
    soft = data.accepted if data.margin is None else expit(data.margin / softness)
    target = soft[shortlist.entries]
    appeal = RANK_DECAY ** np.arange(LENGTH) * shortlist.strength.clip(1e-3) ** 0.3

    steps, reach, rejected = [], np.ones(len(pairs)), np.zeros_like(shortlist.real)
    for _ in range(DEPTH):
        clues, is_open = shortlist.clues(every, rejected)
        labels = data.series.labels[pairs[is_open.nonzero()[0]]]
        steps.append(Lessons(clues, labels, target[is_open], (reach[:, None] * appeal)[is_open]))
        asked = (is_open * appeal**2 / generator.exponential(size=appeal.shape)).argmax(axis=1)
        rejected[every, asked] = True
        reach = reach * (1 - target[every, asked])
    return Lessons.join(steps)


def recall(series: Series, plan: Plan, questions: Ints, accepted: Bools) -> Lessons:
    """Note what was asked in dialogs that had so many `questions`, the last perhaps `accepted`."""
    assert plan.order is not None
    pairs = np.flatnonzero(questions)[-MAX_PAIRS:]
    shortlist, steps = build_shortlist(series, pairs), []
    rejected = np.zeros_like(shortlist.real)
    for step in range(questions.max(initial=0)):
        going = np.flatnonzero(questions[pairs] > step)
        own, first = pairs[going], series.offsets[pairs[going]]
        asked = np.arange(LENGTH) == (plan.order[first + step] - first)[:, None]
        clues, is_open = shortlist.clues(going, rejected[going])
        yes = accepted[own] & (questions[own] == step + 1)
        steps.append(Lessons(clues[asked[is_open]], series.labels[own], yes, np.ones(len(own))))
        rejected[going] |= asked
    return Lessons.join(steps)


def _sample(lessons: Lessons, generator: np.random.Generator, settings: PlusSettings) -> Examples:
    clues, labels, targets, weights = lessons
    size = settings.steps, settings.batch_size
    batches = generator.choice(len(weights), size, p=weights / weights.sum())
    scaler = Scaler.fit(clues[batches.ravel()[:SCALER_ROWS]])
    return Examples(clues, labels, targets, scaler, batches, weights.sum(), generator)
