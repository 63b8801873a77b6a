"""The planning of the method `certified`, which auto-accepts masks under an audit's bound.

First the uncertain masks are verified, which trains the quality model. Then the most confident ones
are frozen and audited, which bounds how many of them are wrong. Other masks are verified until that
bound is a small enough share of all that is delivered. Only the audit's own answers enter the
bound: a stricter person's later rejections need not be among the wrong masks that it counts. The
model decides what this costs, and never what is certified.
"""

from dataclasses import dataclass, field
from math import inf

import numpy as np

from iad_cli.core.arrays import Bools, Floats, Ints, best_in_groups, offsets_from_owners
from iad_cli.engine.audit import MIN_RISK, Audit, Certificate, Fallback, most_wrong_for
from iad_cli.jobs.masks.planning import Planner
from iad_cli.jobs.masks.quality import QualityModel
from iad_cli.jobs.masks.settings import CertifySettings

SMALLEST_ROUND, GROWTH = 20, 0.15
"""A round has at least this many questions, and else adds this share to those so far."""
LEARNING = 2
"""Before any plan, the model learns from this many answers times the root of the objects."""
RISK_SHARE = 0.8
"""An audit takes this share of the job's risk that is left, in case it is withdrawn later."""


@dataclass(frozen=True)
class Answered:
    """What people have said about N masks for G objects.

    Attributes:
        answer: (N,) 1 for a yes, 0 for a no, and -1 for a mask that was not judged.
        refusals: (N,) The rejections of other masks of its object, until it was judged.
        closed: (G,) The objects that are not asked about again.
        correct: The number of delivered masks that a person has seen.
        questions: The number of questions so far.
        risk: The part of the job's risk that its audits have taken, withdrawn ones too.
    """

    answer: Ints
    refusals: Ints
    closed: Bools
    correct: int = 0
    questions: int = 0
    risk: float = 0


@dataclass(frozen=True)
class Delivery:
    """The masks to auto-accept, and the `bound` on the precision of all that is then delivered."""

    auto_accepted: Ints
    bound: float


@dataclass(frozen=True)
class Round:
    """Some `masks` to ask about, or an `audit` to begin. With neither, the work is over."""

    probability: Floats
    """(N,) Each mask's probability of a yes, by which the round was planned."""
    masks: Ints = field(default_factory=lambda: np.zeros(0, dtype=int))
    audit: Audit | None = None


def deliver(
    answered: Answered, certificate: Certificate | None, group: Ints, precision: float
) -> Delivery:
    """Return what may be auto-accepted by now. `group` gives each mask's object."""
    left, wrong = _unseen(answered, certificate, group)
    bound = _bound(answered, left, wrong)
    return Delivery(left, bound) if bound >= precision else Delivery(left[:0], 1.0)


@dataclass
class Certifier:
    """Plans the next round from the answers and the audit's result alone.

    Attributes:
        group: (N,) The number of each mask's object.
        budget: The most questions that may be asked.
    """

    model: QualityModel
    group: Ints
    settings: CertifySettings
    confidence: float
    budget: float = inf

    @property
    def precision(self) -> float:
        assert self.settings.precision
        return self.settings.precision

    def next_round(
        self, answered: Answered, certificate: Certificate | None, generator: np.random.Generator
    ) -> Round:
        probability = self.model.probabilities(answered.answer, answered.refusals)
        ranked = self.best_open(answered, probability)
        left = self.budget - answered.questions
        size = int(min(max(SMALLEST_ROUND, GROWTH * answered.questions), left))
        if size <= 0 or not len(ranked):
            return Round(probability)
        risk = RISK_SHARE * (1 - self.confidence - answered.risk)
        planner = Planner(self.precision, self.settings.thrift, answered.correct, left)
        if certificate:
            return Round(
                probability,
                self._after_audit(planner, answered, certificate, ranked, probability)[:size],
            )
        if answered.questions < min(LEARNING * np.sqrt(self.group.max() + 1), self.budget / 4):
            return Round(probability, _instructive(ranked, probability[ranked], generator)[:size])

        plan = planner.without_audit(probability[ranked])
        if risk >= MIN_RISK or not answered.risk:
            plan = planner.before_audit(
                probability[ranked], probability[answered.answer >= 0], risk
            )
        planned = plan.inside + plan.outside
        if plan.confident and planned < size:
            population = generator.permutation(ranked[: plan.confident])
            allowed = planner.allowed_wrong(plan, probability[ranked], self.settings.verify_rest)
            most_wrong = most_wrong_for(plan.confident, plan.sample, allowed, 1 - risk)
            fallback = Fallback(probability[population], most_wrong)
            return Round(
                probability, audit=Audit(population, [plan.sample], 1 - risk, fallback=fallback)
            )
        band = ranked[plan.confident - plan.inside : plan.confident + plan.outside]
        nearest = np.argsort(np.abs(np.arange(planned) - plan.inside + 0.5), kind="stable")
        return Round(probability, (band[nearest] if planned else self._rest(ranked))[:size])

    def best_open(self, answered: Answered, probability: Floats) -> Ints:
        """Return each open object's likeliest mask that was not judged, by falling probability."""
        usable = np.where((answered.answer < 0) & ~answered.closed[self.group], probability, -1)
        best = best_in_groups(offsets_from_owners(self.group, 0), usable)
        best = best[usable[best] >= 0]
        return best[np.argsort(-usable[best], kind="stable")]

    def _after_audit(
        self,
        planner: Planner,
        answered: Answered,
        certificate: Certificate,
        ranked: Ints,
        probability: Floats,
    ) -> Ints:
        """Return the masks to verify next, in their order."""
        left, wrong = _unseen(answered, certificate, self.group)
        left = left[np.argsort(-probability[left], kind="stable")]
        others = ranked[~np.isin(self.group[ranked], self.group[left])]
        if not len(left) or _bound(answered, left, wrong) >= self.precision:
            return self._worth_asking(planner, others, probability)
        plan = planner.after_audit(probability[left], probability[others], wrong)
        if (
            plan.worth < planner.without_audit(probability[ranked]).worth
            and not self.settings.verify_rest
        ):
            return self._worth_asking(planner, ranked, probability)
        return others[: plan.outside] if len(others) else left[::-1]

    def _worth_asking(self, planner: Planner, ranked: Ints, probability: Floats) -> Ints:
        count = planner.without_audit(probability[ranked]).outside
        return ranked[:count] if count else self._rest(ranked)

    def _rest(self, ranked: Ints) -> Ints:
        return ranked if self.settings.verify_rest else ranked[:0]


def _instructive(masks: Ints, probability: Floats, generator: np.random.Generator) -> Ints:
    """Shuffle the `masks`, so that those tend to come first that are uncertain and likely right."""
    weight = probability**2 * (1 - probability) + 1e-9
    return masks[np.argsort(generator.exponential(size=len(masks)) / weight)]


def _bound(answered: Answered, unseen: Ints, wrong: int) -> float:
    return 1 - wrong / max(answered.correct + len(unseen), 1)


def _unseen(answered: Answered, certificate: Certificate | None, group: Ints) -> tuple[Ints, int]:
    """Return the audit's masks that nobody has seen, and how many at most are wrong."""
    if certificate is None:
        return np.zeros(0, dtype=int), 0
    unseen = certificate.unseen
    left = unseen[(answered.answer[unseen] < 0) & ~answered.closed[group[unseen]]]
    wrong = len(unseen) - certificate.fewest_correct
    is_refuted = np.count_nonzero(answered.answer[unseen] == 0) > wrong
    return left, len(left) if is_refuted else min(wrong, len(left))
