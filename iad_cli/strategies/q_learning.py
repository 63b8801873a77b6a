"""IAD-RL: Q-learning with experience replay and a target network, every fold's at once.

A state is an entry of a series, or the end of one, where drawing is the only action. Rewards
are minus the seconds spent, in units of the drawing time, and are not discounted.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from iad_cli.core.arrays import Floats, Ints, offsets_from_lengths, ranks
from iad_cli.core.progress import track
from iad_cli.dialogs.plans import Costs
from iad_cli.dialogs.series import FEATURES
from iad_cli.strategies.agent import DRAW, VERIFY, plan_by_value
from iad_cli.strategies.models import Network, Scaler, constant_network
from iad_cli.strategies.replay import END, Replay
from iad_cli.strategies.settings import RlSettings
from iad_cli.strategies.stacked import StackedNetworks
from iad_cli.strategies.training_set import TrainingSet

EXHAUSTED = -2
"""The state after a series' last proposal was rejected."""

VALIDATE_EVERY = 10
DECAY_WARM_UP, DECAY_MIN_PAIRS = 50, 600
"""The penalty grows over so many iterations, and counts a smaller set as so many pairs.

Any sooner or stronger, it can take the weights to zero, from where no gradient leads back.
"""


def fit_q_networks(
    sets: Sequence[TrainingSet],
    generators: Sequence[np.random.Generator],
    classes: int,
    costs: Sequence[Costs],
    settings: RlSettings,
) -> list[Network]:
    """Fit a Q-network to each set, with its generator and costs. An empty set's always draws."""
    usable = [index for index, data in enumerate(sets) if len(data.accepted)]
    chosen = [sets[i] for i in usable], [generators[i] for i in usable]
    networks = _learn(*chosen, classes, [costs[i] for i in usable], settings) if usable else []
    fitted = dict(zip(usable, networks, strict=True))
    always_draw = constant_network([-2, -1], len(FEATURES), classes)
    return [fitted.get(index, always_draw) for index in range(len(sets))]


def _learn(
    sets: Sequence[TrainingSet],
    generators: Sequence[np.random.Generator],
    classes: int,
    costs: Sequence[Costs],
    settings: RlSettings,
) -> list[Network]:
    parts = [_hold_out(d, settings.validation, g) for d, g in zip(sets, generators, strict=True)]
    world = _Environment([train for train, _ in parts], settings.start_depth)
    stoppers = [
        _EarlyStopping(held_out, own, settings.patience)
        for (_, held_out), own in zip(parts, costs, strict=True)
    ]
    verifying = np.array([[own.threshold] for own in costs])
    replay = Replay(len(sets), settings.replay_size)
    sizes = [len(FEATURES), *[settings.units] * settings.layers, 2]
    decay = [settings.l2 / max(len(train.image), DECAY_MIN_PAIRS) for train, _ in parts]
    q = StackedNetworks(sizes, classes, decay, generators)
    q.weights[-1][:], q.biases[-1][:] = 0, -1  # every action starts out worth as much as drawing

    for iteration in track(range(1, settings.max_iterations + 1), "Training IAD-RL"):
        q.decay_share = min(1, iteration / DECAY_WARM_UP)
        _play(q, world, replay, generators, settings)
        sample = replay.sample(settings.updates * settings.batch_size, generators)
        batches = [batch.transpose(2, 0, 1) for batch in np.split(sample, settings.updates, axis=1)]

        # The target network is q as it stands before this iteration's updates.
        targets = [_target(q, world, action, after, verifying) for _, action, after in batches]
        for (state, action, _), target in zip(batches, targets, strict=True):
            q.descend(
                *world.observe(state), partial(_slope, action, target), settings.learning_rate
            )

        due = iteration % VALIDATE_EVERY == 0 or iteration == settings.max_iterations
        if due and iteration >= settings.min_iterations:
            for index, stopper in enumerate(stoppers):
                stopper.offer(q.export(index, world.scalers[index]), iteration)
            if all(stopper.stopped for stopper in stoppers):
                break
    return [stopper.best for stopper in stoppers if stopper.best]


def _target(
    q: StackedNetworks, world: "_Environment", action: Ints, following: Ints, verifying: Floats
) -> Floats:
    """Return the reward of each action, plus the value of the best one after it."""
    values = q(*world.observe(following))
    best = np.maximum(values[..., VERIFY], values[..., DRAW])
    future = np.where(following == END, 0, np.where(following == EXHAUSTED, -1, best))
    return (np.where(action == VERIFY, -verifying, -1) + future).astype(np.float32)


def _slope(action: Ints, target: Floats, values: Floats) -> Floats:
    """Of the squared error of the action that was taken."""
    return 2 * (values - target[..., None]) * (action[..., None] == (VERIFY, DRAW))


def _hold_out(
    data: TrainingSet, share: float, generator: np.random.Generator
) -> tuple[TrainingSet, TrainingSet]:
    """Split into training and validation images. Too few to split serve as both."""
    images = generator.permutation(np.unique(data.image))
    held = np.isin(data.image, images[: int(share * len(images))])
    if not held.any():
        return data, data
    return data.take(np.flatnonzero(~held)), data.take(np.flatnonzero(held))


class _Environment:
    """The entries of all learners' training sets, numbered through as states."""

    def __init__(self, sets: Sequence[TrainingSet], start_depth: int) -> None:
        self.scalers = [Scaler.fit(data.series.features) for data in sets]
        scaled = [s(data.series.features) for s, data in zip(self.scalers, sets, strict=True)]
        self.features = np.concatenate(scaled, dtype=np.float32)
        self.labels = np.concatenate([data.series.entry_labels for data in sets])

        offsets = offsets_from_lengths(np.concatenate([data.series.lengths for data in sets]))
        starts = np.flatnonzero(ranks(offsets) < start_depth)
        ends = np.cumsum([len(data.accepted) for data in sets])
        self.first_states = np.split(starts, np.searchsorted(starts, ends[:-1]))
        self.after_verifying = np.arange(1, offsets[-1] + 1)
        self.after_verifying[offsets[1:] - 1] = EXHAUSTED
        self.after_verifying[np.concatenate([data.accepted for data in sets])] = END

    def observe(self, states: Ints) -> tuple[Floats, Ints]:
        """Return the networks' input. That of `END` and `EXHAUSTED` means nothing."""
        states = states.clip(min=0)
        return self.features.take(states, axis=0), self.labels[states]


def _play(
    q: StackedNetworks,
    world: _Environment,
    replay: Replay,
    generators: Sequence[np.random.Generator],
    settings: RlSettings,
) -> None:
    """Play some epsilon-greedy dialogs for each learner, and remember them."""
    starts = zip(generators, world.first_states, strict=True)
    state = np.stack([generator.choice(first, settings.episodes) for generator, first in starts])
    while (going := state >= 0).any():
        dice = np.ones(state.shape)
        for learner in np.flatnonzero(going.any(axis=1)).tolist():
            dice[learner] = generators[learner].random(settings.episodes)
        greedy = q(*world.observe(state)).argmax(axis=2)
        at_random = np.where(dice < settings.epsilon / 2, VERIFY, DRAW)
        action = np.where(dice < settings.epsilon, at_random, greedy)
        verified = going & (action == VERIFY)
        following = np.where(verified, world.after_verifying[state.clip(min=0)], END)
        replay.add(np.stack([state, action, following], axis=2), going)
        state = following


@dataclass
class _EarlyStopping:
    """Keeps the network whose dialogs on held-out images were fastest."""

    data: TrainingSet
    costs: Costs
    patience: int
    best: Network | None = None
    best_seconds: float = np.inf
    best_iteration: int = 0
    stopped: bool = False

    def offer(self, network: Network, iteration: int) -> None:
        if self.stopped:
            return
        annotator, series = self.data.replay(self.costs)
        seconds = annotator.follow(plan_by_value(network, series), series).seconds.sum()
        if seconds < self.best_seconds:
            self.best_seconds, self.best_iteration = seconds, iteration
        if seconds == self.best_seconds:  # of equals, the one that has learnt longest
            self.best = network
        self.stopped = iteration >= self.best_iteration + self.patience
