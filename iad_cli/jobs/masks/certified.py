"""The method `certified` accepts masks unasked, under an audit's bound on all that it delivers.

It verifies the doubtful masks, which teaches the quality model. It then freezes the most confident
ones and audits them, which bounds how many of them are wrong. Other masks are verified until that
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
"""A round has at least so many questions, and else adds this share to those so far."""
LEARNING = 2
"""Before any plan, the model learns from this many answers times the root of the objects."""
RISK_SHARE = 0.8
"""An audit takes this share of the job's risk that is left, in case it is withdrawn later."""


@dataclass(frozen=True)
class Answered:
    """This is what people have said about N masks for G objects.

    Attributes:
        answer: (N,) is 1 for a yes, 0 for a no, and -1 for a mask that was not judged.
        refusals: (N,) counts the noes to other masks of its object, until it was judged.
        closed: (G,) says which objects are asked about no more.
        correct: So many masks that a person has seen are delivered.
        questions: So many have been paid for.
        risk: The audits so far, withdrawn ones too, have taken this much of the job's risk.
    """

    answer: Ints
    refusals: Ints
    closed: Bools
    correct: int = 0
    questions: int = 0
    risk: float = 0


@dataclass(frozen=True)
class Delivery:
    """These masks go `unasked`, and all that is delivered then has a precision of this `bound`."""

    unasked: Ints
    bound: float


@dataclass(frozen=True)
class Round:
    """It has `masks` to ask about, or else an `audit` to begin. With neither, the work is over."""

    masks: Ints = field(default_factory=lambda: np.zeros(0, dtype=int))
    audit: Audit | None = None


def deliver(
    answered: Answered, certificate: Certificate | None, group: Ints, precision: float
) -> Delivery:
    """Return what may go unasked by now. The certificate's items are masks, each of a `group`."""
    left, wrong = _unseen(answered, certificate, group)
    bound = _bound(answered, left, wrong)
    return Delivery(left, bound) if bound >= precision else Delivery(left[:0], 1.0)


@dataclass
class Certifier:
    """It keeps no state: the answers and the audit's result give the next round.

    Attributes:
        group: (N,) numbers each mask's object.
        budget: It asks at most so many questions.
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
        chance = self.model.chances(answered.answer, answered.refusals)
        ranked = self.best_open(answered, chance)
        left = self.budget - answered.questions
        size = int(min(max(SMALLEST_ROUND, GROWTH * answered.questions), left))
        if size <= 0 or not len(ranked):
            return Round()
        risk = RISK_SHARE * (1 - self.confidence - answered.risk)
        planner = Planner(self.precision, self.settings.thrift, answered.correct, left)
        if certificate:
            return Round(self._after_audit(planner, answered, certificate, ranked, chance)[:size])
        if answered.questions < min(LEARNING * np.sqrt(self.group.max() + 1), self.budget / 4):
            return Round(_instructive(ranked, chance[ranked], generator)[:size])

        plan = planner.without_audit(chance[ranked])
        if risk >= MIN_RISK or not answered.risk:
            plan = planner.before_audit(chance[ranked], chance[answered.answer >= 0], risk)
        planned = plan.inside + plan.outside
        if plan.sure and planned < size:
            population = generator.permutation(ranked[: plan.sure])
            allowed = planner.allowed_wrong(plan, chance[ranked], self.settings.verify_rest)
            most_wrong = most_wrong_for(plan.sure, plan.sample, allowed, 1 - risk)
            fallback = Fallback(chance[population], most_wrong)
            return Round(audit=Audit(population, [plan.sample], 1 - risk, fallback=fallback))
        band = ranked[plan.sure - plan.inside : plan.sure + plan.outside]
        nearest = np.argsort(np.abs(np.arange(planned) - plan.inside + 0.5), kind="stable")
        return Round((band[nearest] if planned else self._rest(ranked))[:size])

    def best_open(self, answered: Answered, chance: Floats) -> Ints:
        """Return each open object's likeliest mask that was not judged, by falling chance."""
        usable = np.where((answered.answer < 0) & ~answered.closed[self.group], chance, -1)
        best = best_in_groups(offsets_from_owners(self.group, 0), usable)
        best = best[usable[best] >= 0]
        return best[np.argsort(-usable[best], kind="stable")]

    def _after_audit(
        self,
        planner: Planner,
        answered: Answered,
        certificate: Certificate,
        ranked: Ints,
        chance: Floats,
    ) -> Ints:
        """Return the masks to verify next, in their order."""
        left, wrong = _unseen(answered, certificate, self.group)
        left = left[np.argsort(-chance[left], kind="stable")]
        others = ranked[~np.isin(self.group[ranked], self.group[left])]
        if not len(left) or _bound(answered, left, wrong) >= self.precision:
            return self._worth_asking(planner, others, chance)
        plan = planner.after_audit(chance[left], chance[others], wrong)
        if (
            plan.worth < planner.without_audit(chance[ranked]).worth
            and not self.settings.verify_rest
        ):
            return self._worth_asking(planner, ranked, chance)
        return others[: plan.outside] if len(others) else left[::-1]

    def _worth_asking(self, planner: Planner, ranked: Ints, chance: Floats) -> Ints:
        count = planner.without_audit(chance[ranked]).outside
        return ranked[:count] if count else self._rest(ranked)

    def _rest(self, ranked: Ints) -> Ints:
        return ranked if self.settings.verify_rest else ranked[:0]


def _instructive(masks: Ints, chance: Floats, generator: np.random.Generator) -> Ints:
    """Shuffle the `masks`, so that those tend to come first that are in doubt and likely right."""
    weight = chance**2 * (1 - chance) + 1e-9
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
