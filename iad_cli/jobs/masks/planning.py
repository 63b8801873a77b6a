"""Planning which masks to audit and which to verify, by the quality model's probabilities.

A plan is worth the correct masks that it promises, less a price for each of its questions.
"""

from dataclasses import dataclass
from math import inf
from statistics import NormalDist

import numpy as np

from iad_cli.core.arrays import Floats, Ints
from iad_cli.engine.confidence_sequence import expected_bound

CUTS, SAMPLES = 40, 40
"""A plan tries this many sizes of the audit's population, and of its sample."""
STAKES = np.array([0.35, 0.5, 0.65, 0.8])
OUTCOMES = np.array([NormalDist().inv_cdf((fifth + 0.5) / 5) for fifth in range(5)])
"""An audit may go in any of these equally likely ways, in standard deviations from the model's."""
PRIOR_ANSWERS = 50
"""The model knows a rate as well as from this many answers, beside those that it has had."""
FEWEST_UNSEEN = 25
"""An audit that is expected to leave fewer masks unseen is not worth its part of the risk."""


@dataclass(frozen=True)
class RoundPlan:
    """Of masks by falling probability, the first `confident` are audited, after the next `others`.

    The audit is expected to need this `sample`, with bets of this `stake`.
    """

    worth: float
    confident: int = 0
    others: int = 0
    sample: float = 0
    stake: float = 0


@dataclass(frozen=True)
class Planner:
    """Plans the rest of a job.

    Attributes:
        price: The correct masks that a question must promise.
        room: The further wrong masks that those which are delivered so far leave room for.
        questions: The most questions that may still be asked.
        verifies_rest: Whether all masks outside the audit get verified in the end.
    """

    precision: float
    price: float
    room: float
    questions: float = inf
    verifies_rest: bool = False

    def without_audit(self, probability: Floats) -> RoundPlan:
        """Plan to verify each mask whose falling `probability` is worth a question."""
        wanted = int(np.count_nonzero((probability >= self.price) | self.verifies_rest))
        count = int(min(wanted, self.questions))
        return RoundPlan(probability[:count].sum() - self.price * count, others=count)

    def best(self, probability: Floats, checked: Floats, risk: float) -> RoundPlan:
        """Try each cut of the masks, whose (M,) `probability` falls.

        The model has learnt from answers about masks of the (K,) probabilities `checked`.
        """
        plans = [self.without_audit(probability)]
        for cut in _cuts(len(probability), CUTS)[1:].tolist():
            known = int(np.count_nonzero(checked >= probability[cut - 1])) + PRIOR_ANSWERS
            plans.append(self._with_audit(probability[:cut], probability[cut:], known, risk))
        return max(plans, key=lambda plan: plan.worth)

    def _with_audit(self, confident: Floats, rest: Floats, known: int, risk: float) -> RoundPlan:
        """The arrays' axes are the others verified, the stake, the outcome and the sample."""
        count, mean = len(confident), 1 - confident.mean()
        takes_all = self.verifies_rest and count + len(rest) <= self.questions
        others = np.array([len(rest)]) if takes_all else _cuts(len(rest), CUTS // 2)
        gained = np.r_[0, rest.cumsum()][others][:, None, None]
        spread = np.sqrt(mean * (1 - mean) / known)
        rate, stake = (mean + OUTCOMES * spread).clip(0, 1)[:, None], STAKES[:, None, None]
        sizes = np.geomspace(1, count, SAMPLES)
        wrong = expected_bound(rate, rate * np.log1p(-stake), sizes, count, stake, risk)
        delivered = gained[..., None] + count - rate * sizes
        passes = wrong <= self.room + (1 - self.precision) * delivered + 1e-6
        needed, left = sizes[passes.argmax(axis=-1)], self.questions - others[:, None, None]
        sample = np.minimum(needed, left.clip(0))
        correct = gained + (1 - mean) * np.where(needed <= left, count, sample)
        worth = (correct - self.price * (others[:, None, None] + sample)).mean(axis=-1)
        worth[others > self.questions] = -inf
        row, column = np.unravel_index(worth.argmax(), worth.shape)
        expected = needed[row, column].mean()
        if count - expected < FEWEST_UNSEEN:
            return RoundPlan(-inf)
        return RoundPlan(worth[row, column], count, int(others[row]), expected, STAKES[column])


def _cuts(count: int, parts: int) -> Ints:
    return np.unique(np.linspace(0, count, parts + 1).astype(int))
