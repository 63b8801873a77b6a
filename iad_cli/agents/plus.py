"""IAD-Plus: compare the first proposals of a series, and score them again after a rejection."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import ClassVar, NamedTuple

import numpy as np

from iad_cli.agents.networks.descent import Batches, DescentSettings, fit_networks
from iad_cli.agents.networks.models import History, Model, Scaler, constant_network, probability
from iad_cli.agents.shortlist import FEATURE_COUNT, LENGTH, build_shortlist
from iad_cli.agents.trainer import AgentTrainer, ThresholdAgent, TrainingJob
from iad_cli.core.arrays import Floats, Ints, leading_false
from iad_cli.core.errors import require
from iad_cli.core.randomness import Stream
from iad_cli.core.settings import Count, NonNegative, OpenShare, Positive
from iad_cli.engine.dialogs.answered import ASKED, BY_DRAWN_BOX, GIVEN, AnsweredProposals
from iad_cli.engine.dialogs.questions import Costs
from iad_cli.engine.dialogs.state import DialogState

ROLLOUT_DEPTH = 4
RANK_DECAY = 0.7
MAX_DIALOGS = 20_000
"""The most past dialogs that training uses, and also the most rollouts."""
SCALER_ROWS = 5_000
BLOCK = 2_000


class PlusAgent(ThresholdAgent):
    """Agent that verifies the shortlist's most probable box, and draws when all are rejected."""

    def candidates(self, state: DialogState) -> tuple[Ints, Floats]:
        proposal, p_yes = state.next_proposal, np.empty(len(state.open))
        for start in range(0, len(state.open), BLOCK):
            block = slice(start, start + BLOCK)
            shortlist = build_shortlist(state.series, state.open[block])
            every = np.arange(len(shortlist.real))
            rejected = state.rejected[shortlist.proposals] & shortlist.real
            features, is_open = shortlist.features(every, rejected)
            p_each = np.full(is_open.shape, -1.0)
            p_each[is_open] = probability(self.model, features, shortlist.labels_of(is_open))
            best = p_each.argmax(axis=1)
            proposal[block], p_yes[block] = shortlist.proposals[every, best], p_each[every, best]
        return proposal, p_yes


@dataclass
class PlusTrainer(DescentSettings, AgentTrainer):
    stream: ClassVar = Stream.PLUS

    steps: Count = 1000
    batch_size: Count = 256
    l2: NonNegative = 10.0
    units: Count = 32
    softness: Positive = 0.06
    """A training target is sigmoid((IoU - alpha) / softness)."""
    refit_at: list[OpenShare] = field(default_factory=lambda: [0.1, 0.25, 0.5])
    """The shares of a job in `iad run` after which the agent is trained again."""

    def __post_init__(self) -> None:
        rising = all(a < b for a, b in pairwise(self.refit_at))
        require(rising, "plus.refit_at", self.refit_at, "rising shares")

    def online_refits(self) -> list[float]:
        return self.refit_at

    def agent(self, model: Model, costs: Costs) -> PlusAgent:
        return PlusAgent(model, costs)

    def fit_models(self, jobs: Sequence[TrainingJob]) -> list[tuple[Model, History]]:
        """Fit the networks. A job without examples gets one that always predicts 0.5."""
        sets = {}
        for index, job in enumerate(jobs):
            parts = rollout_examples(job.answered, job.generator, self.softness)
            examples = Examples.join([*parts, *asked_examples(job.answered)])
            if examples.weights.any():
                sets[index] = self._sample(examples, job.generator)
        networks = fit_networks(list(sets.values()), [self.units], jobs[0].classes, self)
        fitted = dict(zip(sets, networks, strict=True))
        even_odds = constant_network([0], FEATURE_COUNT, jobs[0].classes)
        return [fitted.get(index, (even_odds, {})) for index in range(len(jobs))]

    def _sample(self, examples: "Examples", generator: np.random.Generator) -> Batches:
        features, labels, targets, weights = examples
        size = self.steps, self.batch_size
        rows = generator.choice(len(weights), size, p=weights / weights.sum())
        scaler = Scaler.fit(features[rows.ravel()[:SCALER_ROWS]])
        columns = scaler(features).astype(np.float32), labels, targets, rows.astype(np.int32)
        return Batches(*columns, scaler, weights.sum(), generator)


class Examples(NamedTuple):
    """Training examples: proposals at one turn of a dialog, with their acceptance targets."""

    features: Floats
    labels: Ints
    targets: Floats
    weights: Floats

    @classmethod
    def join(cls, parts: Sequence["Examples"]) -> "Examples":
        features, none = np.zeros((0, FEATURE_COUNT), np.float32), np.zeros(0)
        empty = cls(features, none.astype(int), none, none)
        return cls(*map(np.concatenate, zip(empty, *parts, strict=True)))


def asked_examples(answered: AnsweredProposals) -> list[Examples]:
    """Return each question that was asked, with the rejections before it and its answer."""
    dialogs = _dialogs_with(answered, answered.source == ASKED)[-MAX_DIALOGS:]
    shortlist = build_shortlist(answered.series, dialogs)
    turns = np.where(shortlist.real, answered.turn[shortlist.proposals], -1)
    examples = []
    for turn in range(turns.max(initial=-1) + 1):
        going, rank = (turns == turn).nonzero()
        features, is_open = shortlist.features(going, (turns[going] >= 0) & (turns[going] < turn))
        asked = (turns[going] == turn)[is_open]
        yes = answered.accepted[shortlist.proposals[going, rank]].astype(float)
        examples.append(Examples(features[asked], shortlist.labels[going], yes, np.ones(len(yes))))
    return examples


def rollout_examples(
    answered: AnsweredProposals, generator: np.random.Generator, softness: float
) -> list[Examples]:
    """Continue each dialog from where it stopped, in a random order that favours top proposals.

    A rollout needs the answers to questions that were not asked. A training fold or a drawn box
    gives them. A verified box does not: it would make every other proposal look wrong.

    An example's weight is the probability that a dialog reaches that turn and considers that
    proposal. Its target is a soft label from the IoU margin, which says more than yes or no.
    """
    known = (answered.source == GIVEN) | (answered.source == BY_DRAWN_BOX)
    dialogs = generator.permutation(_dialogs_with(answered, known))[:MAX_DIALOGS]
    shortlist, every = build_shortlist(answered.series, dialogs), np.arange(len(dialogs))
    margin = np.nan_to_num(answered.margin[shortlist.proposals])
    target = (1 + np.tanh(margin / softness / 2)) / 2
    appeal = RANK_DECAY ** np.arange(LENGTH) * shortlist.strength.clip(1e-3) ** 0.3
    appeal *= known[shortlist.proposals]

    examples, reach = [], np.ones(len(dialogs))
    rejected = (answered.turn[shortlist.proposals] >= 0) & shortlist.real
    for _ in range(ROLLOUT_DEPTH):
        features, is_open = shortlist.features(every, rejected)
        weights = (reach[:, None] * appeal)[is_open]
        examples.append(Examples(features, shortlist.labels_of(is_open), target[is_open], weights))
        asked = (is_open * appeal**2 / generator.exponential(size=appeal.shape)).argmax(axis=1)
        rejected[every, asked] = True
        reach = reach * (1 - target[every, asked])
    return examples


def _dialogs_with(answered: AnsweredProposals, flags: np.ndarray) -> Ints:
    series = answered.series
    return np.flatnonzero(leading_false(series.offsets, flags) < series.lengths)
