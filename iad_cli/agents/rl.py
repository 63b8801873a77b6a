"""IAD-RL: Q-learning with experience replay and a target network, for all folds at once.

A state is a proposal of a series. Rewards are minus the seconds spent, in units of the drawing
time, and are not discounted. At the end of a series, drawing is the only action.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

import numpy as np

from iad_cli.agents.networks.descent import snapshot_steps
from iad_cli.agents.networks.models import History, Model, Network, Scaler, constant_network
from iad_cli.agents.networks.replay_buffer import ReplayBuffer
from iad_cli.agents.networks.stacked import StackedNetworks
from iad_cli.agents.trainer import Agent, AgentTrainer, TrainingJob
from iad_cli.core.arrays import Floats, Ints, owners, ranks, take_groups
from iad_cli.core.errors import require
from iad_cli.core.progress import track
from iad_cli.core.randomness import Stream
from iad_cli.core.settings import Count, NonNegative, OpenShare, PositiveShare
from iad_cli.engine.dialogs.answered import AnsweredProposals
from iad_cli.engine.dialogs.questions import DRAW, NO_PROPOSAL, VERIFY, Costs, Questions
from iad_cli.engine.dialogs.replay import replay
from iad_cli.engine.dialogs.series import FEATURES, Series
from iad_cli.engine.dialogs.state import DialogState

VALIDATE_EVERY = 10
BATCHES_AT_ONCE = 6
DECAY_WARM_UP, DECAY_MIN_PAIRS = 50, 600
"""The L2 penalty grows over the first 50 iterations, and treats a smaller set as 600 pairs.

An earlier or stronger penalty can push the weights to zero, where their gradient is zero too.
"""


class RlAgent(Agent):
    """Agent that takes the action with the higher Q-value: verify or draw."""

    def choose(self, state: DialogState) -> Questions:
        values = self.model(state.series.features[state.next_proposal], state.labels)
        return state.verify_or_draw(values[:, VERIFY] >= values[:, DRAW])


@dataclass
class RlTrainer(AgentTrainer):
    stream: ClassVar = Stream.RL
    models_depend_on_costs: ClassVar = True

    layers: Count = 2
    units: Count = 30
    epsilon: PositiveShare = 0.2
    """The share of random actions during training."""
    batch_size: Count = 64
    learning_rate: PositiveShare = 0.0005
    episodes: Count = 10
    updates: Count = 30
    """An iteration plays `episodes` dialogs, then takes `updates` steps of gradient descent."""
    start_depth: Count = 5
    """A training dialog starts at any of the first N proposals. Otherwise it would rarely reach
    the later ones, where the choice is hardest."""
    min_iterations: Count = 500
    """The start of validation. On its few images, a half-trained network often wins by luck."""
    max_iterations: Count = 1000
    patience: Count = 100
    """The number of iterations without a better validation time after which training stops."""
    validation: OpenShare = 0.25
    """The share of the training images that is held out for early stopping."""
    l2: NonNegative = 3.0
    """The L2 penalty on the weights, relative to the squared error summed over the pairs."""
    replay_size: Count = 50_000

    def __post_init__(self) -> None:
        most, valid = self.max_iterations, f"at least rl.min_iterations, {self.min_iterations}"
        require(most >= self.min_iterations, "rl.max_iterations", most, valid)

    def agent(self, model: Model, costs: Costs) -> RlAgent:
        return RlAgent(model, costs)

    def fit_models(self, jobs: Sequence[TrainingJob]) -> list[tuple[Model, History]]:
        """Fit the Q-networks. A job without answers gets one that always draws."""
        jobs = [replace(job, answered=job.answered.known()) for job in jobs]
        usable = [index for index, job in enumerate(jobs) if len(job.answered.accepted)]
        learnt = _q_learning([jobs[index] for index in usable], self) if usable else []
        fitted = dict(zip(usable, learnt, strict=True))
        always_draw = constant_network([-2, -1], len(FEATURES), jobs[0].classes)
        return [fitted.get(index, (always_draw, {})) for index in range(len(jobs))]


def _q_learning(jobs: list[TrainingJob], settings: RlTrainer) -> list[tuple[Network, History]]:
    generators = [job.generator for job in jobs]
    parts = [_hold_out(job.answered, settings.validation, job.generator) for job in jobs]
    environment = _Environment([train for train, _ in parts], settings.start_depth)
    stoppers = [
        _EarlyStopping(held_out, job.costs, settings.patience)
        for (_, held_out), job in zip(parts, jobs, strict=True)
    ]
    verifying = np.array([job.costs.threshold for job in jobs], dtype=np.float32)
    buffer = ReplayBuffer(len(jobs), settings.replay_size)
    sizes = [len(FEATURES), *[settings.units] * settings.layers, 2]
    decay = [settings.l2 / max(len(train.image), DECAY_MIN_PAIRS) for train, _ in parts]
    q = StackedNetworks(sizes, jobs[0].classes, decay, generators)
    q.weights[-1][..., :-1], q.weights[-1][..., -1] = 0, -1  # start at the reward of drawing

    learners, marks = np.arange(len(jobs)), snapshot_steps(settings.min_iterations)
    histories: list[dict[int, Network]] = [{} for _ in jobs]
    for iteration in track(range(1, settings.max_iterations + 1), "Training IAD-RL"):
        q.decay_share = min(1, iteration / DECAY_WARM_UP)
        buffer.add(*environment.explore(q, learners, generators, settings))
        sample = buffer.sample(learners, settings.updates * settings.batch_size, generators)
        state, verifies = sample >> 1, sample & 1 == VERIFY

        # The target network is q as it stands before this iteration's updates.
        reward = verifies * (1 - verifying[learners, None]) - 1
        target = reward + environment.future_value(q, state, verifies)
        states, targets, verified = (
            np.ascontiguousarray(column.reshape(len(learners), settings.updates, -1).swapaxes(0, 1))
            for column in (state, target, verifies)
        )
        taken = np.stack([verified, ~verified], axis=2) * np.float32(2)
        for step, inputs in enumerate(environment.observe_batches(q, states)):
            slope = partial(_squared_error_slope, targets[step, :, None], taken[step])
            q.descend(inputs, slope, settings.learning_rate)

        due = iteration % VALIDATE_EVERY == 0 or iteration == settings.max_iterations
        validates = due and iteration >= settings.min_iterations
        for place, learner in enumerate(learners if validates or iteration in marks else []):
            network = q.export(place, environment.scalers[learner])
            if iteration in marks:
                histories[learner][iteration * settings.updates] = network
            if validates:
                stoppers[learner].offer(network, iteration)
        if len(going := np.flatnonzero([not stoppers[i].stopped for i in learners])) == 0:
            break
        if len(going) < len(learners):
            learners = learners[going]
            q.keep(going)
    return [(s.best, history) for s, history in zip(stoppers, histories, strict=True) if s.best]


def _squared_error_slope(target: Floats, taken: Floats, values: Floats) -> Floats:
    """Return the squared error's derivative. `taken` is 2 for the chosen action, else 0."""
    values -= target
    values *= taken
    return values


def _hold_out(
    data: AnsweredProposals, share: float, generator: np.random.Generator
) -> tuple[AnsweredProposals, AnsweredProposals]:
    """Split into training and validation images. If there are too few, use all for both."""
    images = generator.permutation(np.unique(data.image))
    held = np.isin(data.image, images[: int(share * len(images))])
    if not held.any():
        return data, data
    return data.take(np.flatnonzero(~held)), data.take(np.flatnonzero(held))


class _Environment:
    """The training environment. Its states are the proposals of all learners, in one array."""

    def __init__(self, sets: Sequence[AnsweredProposals], start_depth: int) -> None:
        self.scalers = [Scaler.fit(data.series.features) for data in sets]
        scaled = [s(data.series.features) for s, data in zip(self.scalers, sets, strict=True)]
        joined = AnsweredProposals.join(sets)
        self.features, self.accepted = np.concatenate(scaled, dtype=np.float32), joined.accepted
        self.labels, offsets = joined.series.proposal_labels, joined.series.offsets
        self.ends = offsets[1:][owners(offsets)]
        self.is_last = np.arange(1, offsets[-1] + 1) == self.ends

        starts = np.flatnonzero(ranks(offsets) < start_depth)
        bounds = np.cumsum([len(data.accepted) for data in sets])
        self.first_states = np.split(starts, starts.searchsorted(bounds[:-1]))

    def observe(self, q: StackedNetworks, states: Ints) -> Floats:
        return q.inputs(self.features.take(states, axis=0), self.labels.take(states))

    def observe_batches(self, q: StackedNetworks, states: Ints) -> Iterator[Floats]:
        """Yield the input for each of (S, M, B) `states`. Build several at once, for speed."""
        for start in range(0, len(states), BATCHES_AT_ONCE):
            yield from self.observe(q, states[start : start + BATCHES_AT_ONCE])

    def future_value(self, q: StackedNetworks, states: Ints, verifies: Ints) -> Floats:
        """Return the value of the best action after each of (M, T) transitions."""
        rejected = verifies & ~self.accepted.take(states)
        goes_on = rejected & ~self.is_last.take(states)
        # Only a few transitions lead to another choice, so they are packed to the left.
        counts, where = np.count_nonzero(goes_on, axis=1), np.flatnonzero(goes_on)
        packed = np.arange(max(counts.max(), 1)) < counts[:, None]
        following = np.zeros(packed.shape, dtype=int)
        following[packed] = states.take(where) + 1
        future = -rejected.astype(np.float32)
        future.put(where, q(self.observe(q, following)).max(axis=1)[packed])
        return future

    def explore(
        self,
        q: StackedNetworks,
        learners: Ints,
        generators: Sequence[np.random.Generator],
        settings: RlTrainer,
    ) -> tuple[Ints, Ints]:
        """Play epsilon-greedy dialogs. Return each step's learner, and 2 * state + action."""
        count, episodes = len(learners), settings.episodes
        starts = ((self.first_states[learner], generators[learner]) for learner in learners)
        first = np.concatenate([s[rng.integers(len(s), size=episodes)] for s, rng in starts])
        bounds = np.stack([first, self.ends[first]], axis=1).ravel()
        offsets, states = take_groups(bounds, np.arange(0, len(bounds), 2))
        none = np.zeros((len(states), 0))  # the strategy below looks the states up
        series = Series(offsets, self.labels[first], none[: len(first)], states, none, none)

        def epsilon_greedy(state: DialogState) -> Questions:
            grid, uniform = first.reshape(count, episodes).copy(), np.ones((count, episodes))
            grid.ravel()[state.open] = states[state.next_proposal]
            for place in set((state.open // episodes).tolist()):
                uniform[place] = generators[learners[place]].random(episodes)
            values = q(self.observe(q, grid))
            greedy, epsilon = values[:, VERIFY] >= values[:, DRAW], settings.epsilon
            verify = np.where(uniform < epsilon, uniform < epsilon / 2, greedy)
            return state.verify_or_draw(verify.ravel()[state.open])

        steps = replay(_Policy(epsilon_greedy), series, self.accepted[states], Costs(1, 1))
        chosen = steps.proposal != NO_PROPOSAL
        transitions = 2 * states[steps.proposal[chosen]] + steps.action[chosen]
        return learners[steps.dialog[chosen] // episodes], transitions


@dataclass(frozen=True)
class _Policy:
    rule: Callable[[DialogState], Questions]

    def choose(self, state: DialogState) -> Questions:
        return self.rule(state)


@dataclass
class _EarlyStopping:
    """Early stopping that keeps the network with the fastest dialogs on held-out images."""

    data: AnsweredProposals
    costs: Costs
    patience: int
    best: Network | None = None
    best_seconds: float = np.inf
    best_iteration: int = 0
    stopped: bool = False

    def offer(self, network: Network, iteration: int) -> None:
        agent = RlAgent(network, self.costs)
        dialogs = replay(agent, self.data.series, self.data.accepted, self.costs)
        seconds = round(dialogs.seconds.sum(), 6)
        if seconds < self.best_seconds:
            self.best_seconds, self.best_iteration = seconds, iteration
        if seconds == self.best_seconds:  # on a tie, keep the later network
            self.best = network
        self.stopped = iteration >= self.best_iteration + self.patience
