"""The rounds of the method `certified`, which auto-accepts masks under an audit's bound.

First the uncertain masks are verified, which trains the quality model. Then the most confident ones
are frozen and audited, until the wrong ones among them are a small enough share of all that is
delivered. If that takes too long, the worst go to people, and the rest is tried again. The model
decides what this costs, and never what is certified.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import ceil, inf

import numpy as np

from iad_cli.core.arrays import Floats, Ints, best_in_groups, offsets_from_owners
from iad_cli.engine.audit import MIN_RISK
from iad_cli.engine.log import MaskAuditPlan
from iad_cli.jobs.masks.audit import Answered, MaskAudit, deliver
from iad_cli.jobs.masks.planning import Planner
from iad_cli.jobs.masks.quality import QualityModel
from iad_cli.jobs.masks.settings import CertifySettings

SMALLEST_ROUND, GROWTH = 20, 0.15
"""A round has at least this many questions, and else adds this share to those so far."""
SMALLEST_LOOK = 12
"""The same for an audit, by the size of its sample."""
LEARNING = 2
"""Before any plan, the model learns from this many answers times the root of the objects."""
PATIENCE = 3


@dataclass(frozen=True)
class Round:
    """Some `masks` to ask about, which may begin an `audit`. With none, the work is over."""

    probability: Floats
    """(N,) Each mask's probability of a yes, by which the round was planned."""
    masks: Ints = field(default_factory=lambda: np.zeros(0, dtype=int))
    audit: MaskAuditPlan | None = None


@dataclass
class Certifier:
    """Plans the next round from the answers and the audits alone.

    Attributes:
        group: (N,) The number of each mask's object.
        budget: The most questions that may be asked.
        patience: An audit fails if this many times its expected sample is not enough.
    """

    model: QualityModel
    group: Ints
    settings: CertifySettings
    budget: float = inf
    patience: float = PATIENCE

    @property
    def precision(self) -> float:
        assert self.settings.precision
        return self.settings.precision

    def next_round(
        self,
        answered: Answered,
        audits: Sequence[MaskAudit],
        attempt: int,
        risk: float,
        generator: np.random.Generator,
    ) -> Round:
        """A new audit would be the `attempt` of this number, from 0, and take this `risk`."""
        probability = self.model.probabilities(answered.answer, answered.refusals)
        delivery = deliver(audits, answered.correct, self.precision)
        ranked = self._without(self._best_open(answered, probability), delivery.auto_accepted)
        left = self.budget - answered.questions
        size = int(min(max(SMALLEST_ROUND, GROWTH * answered.questions), left))
        if size <= 0 or not len(ranked):
            return Round(probability)
        delivered = answered.correct + len(delivery.auto_accepted)
        room = (1 - self.precision) * delivered - delivery.most_wrong
        s, waiting = self.settings, [each for each in audits if not delivery.holds(each)]
        planner = Planner(self.precision, s.thrift, room, left, s.verify_rest)
        if audit := next((each for each in waiting if each.left), None):
            look = min(max(SMALLEST_LOOK, int(GROWTH * len(audit.sample))), audit.left, size)
            return Round(probability, audit.unseen[:look])
        if answered.questions < min(LEARNING * np.sqrt(self.group.max() + 1), self.budget / 4):
            return Round(probability, _instructive(ranked, probability[ranked], generator)[:size])

        plan = planner.without_audit(probability[ranked])
        if risk >= MIN_RISK or not (attempt or audits):
            plan = planner.best(probability[ranked], probability[answered.answer >= 0], risk)
        if not plan.confident:
            return Round(probability, self._frozen_last(ranked[: plan.others], waiting)[:size])
        if plan.others:
            return Round(probability, ranked[plan.confident :][: min(plan.others, size)])
        masks = generator.permutation(ranked[: plan.confident])
        rules = ceil(self.patience * plan.sample), float(plan.stake), risk
        first = masks[: min(SMALLEST_LOOK, size)]
        return Round(probability, first, MaskAuditPlan(attempt, masks.tolist(), *rules))

    def _best_open(self, answered: Answered, probability: Floats) -> Ints:
        """Return each open object's likeliest mask that was not judged, by falling probability."""
        usable = np.where(answered.is_open, probability, -1)
        best = best_in_groups(offsets_from_owners(self.group, 0), usable)
        best = best[usable[best] >= 0]
        return best[np.argsort(-usable[best], kind="stable")]

    def _without(self, masks: Ints, others: Ints) -> Ints:
        """Drop the masks of the objects that the `others` are of."""
        return masks[~np.isin(self.group[masks], self.group[others])]

    def _frozen_last(self, masks: Ints, audits: Sequence[MaskAudit]) -> Ints:
        """Put last, from the least likely, what a failed audit may yet certify as room grows."""
        for audit in audits:
            free = self._without(masks, audit.unseen)
            masks = np.r_[free, self._without(masks, free)[::-1]]
        return masks


def _instructive(masks: Ints, probability: Floats, generator: np.random.Generator) -> Ints:
    """Shuffle the `masks`, so that those tend to come first that are uncertain and likely right."""
    weight = probability**2 * (1 - probability) + 1e-9
    return masks[np.argsort(generator.exponential(size=len(masks)) / weight)]
