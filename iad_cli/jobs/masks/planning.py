"""Planning which masks to audit and which to verify, by the quality model's probabilities.

A plan is worth the correct masks that it promises, less a price for each of its questions.
"""

from dataclasses import dataclass
from math import inf
from statistics import NormalDist

import numpy as np

from iad_cli.core.arrays import Floats, Ints

SAMPLES = np.geomspace(20, 3000, 20).astype(int)
CUTS = 40
OUTCOMES = np.array([NormalDist().inv_cdf((tenth + 0.5) / 10) for tenth in range(10)])
"""An audit may go in any of these equally likely ways, in standard deviations from the model's."""
GOOD, BAD = 2, 9
"""Before the audit, a plan verifies only what this one of the outcomes would need too.

The audit's fallback is set for the bad one.
"""
REST = 0.5
"""If all other masks get verified too, a plan counts on this share of the expected good ones."""
ACTUALLY_WRONG = 0.3
"""The share of the allowed wrong masks that a plan expects to be there, adding to the total."""
MODEL_UNCERTAINTY = 0.5
"""The model's error on a rate has this share of the variance that its answers alone would leave."""


@dataclass(frozen=True)
class RoundPlan:
    """Of masks by falling probability, the first `confident` are audited with this `sample`.

    The last `inside` of them, and the next `outside`, are verified. After a bad audit, `delivered`
    correct masks can still be had.
    """

    worth: float
    confident: int = 0
    sample: int = 0
    inside: int = 0
    outside: int = 0
    delivered: float = 0


@dataclass(frozen=True)
class Planner:
    """Plans the rest of a job.

    Attributes:
        price: The correct masks that a question must promise.
        verified: The correct masks so far, which leave room for wrong ones.
        questions: The most questions that may still be asked.
    """

    precision: float
    price: float
    verified: int
    questions: float = inf

    def before_audit(self, probability: Floats, checked: Floats, risk: float) -> RoundPlan:
        """Try each cut of the masks, whose (M,) `probability` falls, with each size of the audit.

        A bad audit costs more than a good one saves, so a plan is worth its mean over the audit's
        outcomes. The model has learnt from answers about masks of the (K,) probabilities `checked`.
        """
        z, plans = NormalDist().inv_cdf(1 - risk), [self.without_audit(probability)]
        for confident in _cuts(len(probability))[1:].tolist():
            samples = SAMPLES[(confident > 1.5 * SAMPLES) & (self.questions >= SAMPLES)][:, None]
            if not len(samples):
                continue
            rate, unseen = 1 - probability[:confident].mean(), 1 - samples / confident
            known = np.count_nonzero(checked >= probability[confident - 1]) + SAMPLES[0]
            spread = np.sqrt(rate * (1 - rate) * (unseen / samples + MODEL_UNCERTAINTY / known))
            seen = (rate + OUTCOMES * spread).clip(0, 1)
            margin = z * np.sqrt(seen * (1 - seen) / unseen / samples) + z**2 / 2 / samples
            wrong = (confident - samples) * (seen + margin)
            worth, inside, outside = self._best(
                probability[:confident], probability[confident:], wrong, samples
            )
            # After the worst outcomes, nothing is auto-accepted.
            spent = (self.price - 1 + rate) * samples
            worth = np.maximum(worth, plans[0].worth - spent).mean(axis=1)
            best = worth.argmax()
            sample, within, beyond = samples[best, 0], inside[best, GOOD], outside[best, GOOD]
            gained = probability[confident : confident + beyond].sum()
            delivered = self.verified + gained + confident * (1 - seen[best, BAD])
            plans.append(
                RoundPlan(worth[best], confident, int(sample), int(within), int(beyond), delivered)
            )
        return max(plans, key=lambda plan: plan.worth)

    def allowed_wrong(self, plan: RoundPlan, probability: Floats, verifies_rest: bool) -> int:
        """Return how many wrong masks the precision leaves room for, even after a bad audit."""
        rest = REST * probability[plan.confident :].sum() * verifies_rest
        share = 1 - self.precision
        return int(share * (plan.delivered + rest) * (1 + ACTUALLY_WRONG * share))

    def after_audit(self, confident: Floats, others: Floats, wrong: int) -> RoundPlan:
        """Plan to verify `others` until the `wrong` ones among the `confident` are few enough."""
        lacking = wrong / (1 - self.precision) - self.verified - len(confident)
        count = int(others.cumsum().searchsorted(lacking)) + 1
        is_in_reach = count <= min(len(others), self.questions)
        worth = confident.sum() + others[:count].sum() - self.price * count if is_in_reach else -inf
        return RoundPlan(worth, len(confident), outside=count)

    def without_audit(self, probability: Floats) -> RoundPlan:
        """Plan to verify each mask whose falling `probability` is worth a question."""
        count = int(np.minimum(np.count_nonzero(probability >= self.price), self.questions))
        return RoundPlan(probability[:count].sum() - self.price * count, outside=count)

    def _best(
        self, confident: Floats, others: Floats, wrong: Floats, samples: Ints
    ) -> tuple[Floats, Floats, Ints]:
        """Return the worth, `inside` and `outside` of the best plan for each bound on the `wrong`.

        The `confident` masks are audited with `samples`, which broadcast with those bounds.
        """
        outside = _cuts(len(others))
        gained = np.r_[0, others.cumsum()][outside]
        found = np.r_[0, (1 - confident[::-1]).cumsum()]  # wrong ones, from the least confident on
        wrong, samples = wrong[..., None], samples[..., None]
        unseen = 1 - samples / max(len(confident), 1)
        delivered = self.verified + gained + len(confident) - (1 - unseen) * found[-1]
        lacking = (wrong - (1 - self.precision) * delivered) / self.precision
        inside = found.searchsorted(lacking / unseen).clip(max=len(confident)) * unseen
        questions = samples + inside + outside
        worth = np.where(
            questions > self.questions, -inf, confident.sum() + gained - self.price * questions
        )
        best = worth.argmax(axis=-1)
        return (
            worth.max(axis=-1),
            np.take_along_axis(inside, best[..., None], -1)[..., 0],
            outside[best],
        )


def _cuts(count: int) -> Ints:
    return np.unique(np.linspace(0, count, CUTS + 1).astype(int))
