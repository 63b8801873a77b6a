"""The method `certified` accepts masks unasked, under an audit's bound on all that it delivers.

It verifies the doubtful masks, which teaches the quality model. It then freezes the surest ones and
audits them once, which bounds how many of them are wrong. That bound holds whichever of them are
verified afterwards, and each wrong one that is found lowers it. So the least sure are verified
until the precision is reached. The model decides what this costs, and never what is certified.
"""

from dataclasses import dataclass, field, replace
from math import inf
from statistics import NormalDist

import numpy as np

from iad_cli.audit import Audit, Certificate
from iad_cli.core.arrays import Bools, Floats, Ints, best_in_groups, offsets_from_owners
from iad_cli.propagation.quality import QualityModel
from iad_cli.propagation.settings import CertifySettings

FIRST_ROUND, GROWTH = 40, 0.15
"""The first round has so many questions, and a later one adds this share to those so far."""
SAMPLES = np.geomspace(20, 3000, 16).astype(int)
CUTS = 40
PILOT = 0.5
"""Before an audit, this share of its size of equally sure masks has checked the model's chances."""
EARLY = 0.25
"""The audit comes when the other questions that are planned are at most this share of its own."""


@dataclass(frozen=True)
class Answered:
    """This is what people have said about N masks for G objects.

    Attributes:
        answer: (N,) is 1 for a yes, 0 for a no, and -1 for a mask that was not judged.
        refusals: (N,) counts the noes to other masks of its object, until it was judged.
        closed: (G,) says which objects are asked about no more.
        correct: So many masks that a person has seen are delivered.
        questions: So many have been paid for.
    """

    answer: Ints
    refusals: Ints
    closed: Bools
    correct: int = 0
    questions: int = 0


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


@dataclass(frozen=True)
class _Plan:
    """Of masks by falling chance, the first `sure` are audited with this `sample`.

    The last `inside` of them, and the next `outside`, are verified.
    """

    worth: float
    sure: int = 0
    sample: int = 0
    inside: int = 0
    outside: int = 0


def deliver(
    answered: Answered, certificate: Certificate | None, group: Ints, precision: float
) -> Delivery:
    """Return what may go unasked by now. The certificate's items are masks, each of a `group`."""
    left, wrong = _unseen(answered, certificate, group)
    bound = 1 - wrong / max(answered.correct + len(left), 1)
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
        size = int(
            min(max(FIRST_ROUND / 2, GROWTH * answered.questions), self.budget - answered.questions)
        )
        if size <= 0 or not len(ranked):
            return Round()
        if certificate:
            return Round(self._after_audit(answered, certificate, ranked, chance, size))
        if not answered.questions:
            count = int(
                min(
                    FIRST_ROUND, len(ranked), max(self.budget // 4, 1) if self.budget < inf else inf
                )
            )
            return Round(
                ranked[np.unique(np.linspace(0, 0.7 * (len(ranked) - 1), count).astype(int))]
            )

        plan = self._plan(answered, chance[ranked])
        planned = plan.inside + plan.outside
        if plan.sure and planned <= EARLY * plan.sample:
            tried = np.count_nonzero(
                (answered.answer >= 0) & (chance >= chance[ranked[plan.sure - 1]])
            )
            if tried < PILOT * plan.sample:
                return Round(generator.permutation(ranked[: plan.sure])[:size])
            population = generator.permutation(ranked[: plan.sure])
            return Round(audit=Audit(population, [plan.sample], self.confidence))
        band = ranked[plan.sure - plan.inside : plan.sure + plan.outside]
        nearest = np.argsort(np.abs(np.arange(planned) - plan.inside + 0.5), kind="stable")
        return Round(band[nearest[:size]] if planned else self._rest(ranked, size))

    def best_open(self, answered: Answered, chance: Floats) -> Ints:
        """Return each open object's likeliest mask that was not judged, by falling chance."""
        usable = np.where((answered.answer < 0) & ~answered.closed[self.group], chance, -1)
        best = best_in_groups(offsets_from_owners(self.group, 0), usable)
        best = best[usable[best] >= 0]
        return best[np.argsort(-usable[best], kind="stable")]

    def _after_audit(
        self, answered: Answered, certificate: Certificate, ranked: Ints, chance: Floats, size: int
    ) -> Ints:
        left, wrong = _unseen(answered, certificate, self.group)
        left = left[np.argsort(-chance[left], kind="stable")]
        others = ranked[~np.isin(self.group[ranked], self.group[left])]
        plan = self._best(
            answered, chance[left], chance[others], np.array([wrong]), np.zeros(1, int)
        )
        if len(left) and not len(
            deliver(answered, certificate, self.group, self.precision).unasked
        ):
            given_up = self._best(answered, chance[:0], chance[ranked], *np.zeros((2, 1), int))
            if given_up.worth > plan.worth:
                return (
                    ranked[: min(size, given_up.outside)]
                    if given_up.outside
                    else self._rest(ranked, size)
                )
            plan = replace(plan, inside=max(plan.inside, not plan.outside))
        if plan.outside:
            return others[: min(size, plan.outside)]
        return left[::-1][: min(size, plan.inside)] if plan.inside else self._rest(others, size)

    def _rest(self, ranked: Ints, size: int) -> Ints:
        return ranked[: size * self.settings.verify_rest]

    def _plan(self, answered: Answered, chance: Floats) -> _Plan:
        """Try each cut of the masks, whose (M,) `chance` falls, with each size of the audit."""
        z, plans = NormalDist().inv_cdf(self.confidence), []
        for sure in _cuts(len(chance)).tolist():
            samples = SAMPLES[sure > 1.5 * SAMPLES] if sure else np.zeros(1, int)
            if len(samples):
                rate, n = (1 - chance[:sure]).sum() / max(sure, 1), np.maximum(samples, 1)
                spread = np.sqrt(rate * (1 - rate) / n * sure / np.maximum(sure - n, 1))
                wrong = (sure - samples) * (rate + z * spread + z**2 / 2 / n)
                plans.append(self._best(answered, chance[:sure], chance[sure:], wrong, samples))
        return max(plans, key=lambda plan: plan.worth)

    def _best(
        self, answered: Answered, sure: Floats, others: Floats, wrong: Floats | Ints, samples: Ints
    ) -> _Plan:
        """Return the best plan for some `sure` masks, given the bound that each sample promises.

        Its worth is the log of its correct masks less `thrift` times the log of its questions.
        """
        outside, gained = _cuts(len(others)), np.r_[0, others.cumsum()]
        found = np.r_[0, (1 - sure[::-1]).cumsum()]  # wrong ones, from the least sure on
        seen = samples / max(len(sure), 1)
        delivered = answered.correct + gained[outside, None] + len(sure) - seen * found[-1]
        lacking = (wrong - (1 - self.precision) * delivered) / self.precision
        inside = found.searchsorted(lacking / (1 - seen)).clip(max=len(sure)) * (1 - seen)
        questions = answered.questions + samples + inside + outside[:, None]
        correct = answered.correct + sure.sum() + gained[outside, None]
        worth = np.log1p(correct) - self.settings.thrift * np.log1p(questions)
        worth[questions > self.budget] = -inf
        row, column = np.unravel_index(worth.argmax(), worth.shape)
        counts = int(samples[column]), int(inside[row, column]), int(outside[row])
        return _Plan(worth[row, column], len(sure), *counts)


def _cuts(count: int) -> Ints:
    return np.unique(np.linspace(0, count, CUTS + 1).astype(int))


def _unseen(answered: Answered, certificate: Certificate | None, group: Ints) -> tuple[Ints, int]:
    """Return the audit's masks that nobody has seen, and how many at most are wrong."""
    if certificate is None:
        return np.zeros(0, dtype=int), 0
    unseen = certificate.unseen
    left = unseen[(answered.answer[unseen] < 0) & ~answered.closed[group[unseen]]]
    wrong = (
        len(unseen) - certificate.fewest_correct - np.count_nonzero(answered.answer[unseen] == 0)
    )
    return left, min(int(wrong), len(left)) if wrong >= 0 else len(left)  # else it is refuted
