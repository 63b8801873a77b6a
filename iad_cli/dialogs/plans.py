"""Plans of the form V^k D, verify up to k proposals and then draw, and the rules that make them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from iad_cli.core.arrays import Bools, Floats, Ints, leading_false, owners
from iad_cli.core.errors import require
from iad_cli.dialogs.series import Series

FIXED = {"D": 0, "V1D": 1, "V2D": 2, "V3D": 3, "V*D": np.iinfo(np.int64).max}
"""The fixed strategies, and how many proposals each verifies at most."""

ADJUST, AUTO = "Adjust", "IAD-Auto"
PROB, RL, PLUS = AGENTS = "IAD-Prob", "IAD-RL", "IAD-Plus"
BOUND, ORACLE = BOUNDS = "lower bound", "any-order oracle"

STRATEGIES = (*FIXED, ADJUST, *AGENTS, AUTO, *BOUNDS)
"""In the order of a table's rows."""
STRATEGY_SETS = {
    "paper": (*FIXED, PROB, RL, BOUND),
    "fixed": (*FIXED, BOUND),
    "all": tuple(strategy for strategy in STRATEGIES if strategy != AUTO),
}


@dataclass(frozen=True)
class Costs:
    """What the annotator's two actions take."""

    verify_seconds: float
    draw_seconds: float

    def __post_init__(self) -> None:
        for key, seconds in vars(self).items():
            require(0 < seconds < np.inf, key, seconds, "a time above 0")

    @property
    def threshold(self) -> float:
        """Theorem 1: verifying pays when acceptance is likelier than this."""
        return self.verify_seconds / self.draw_seconds


@dataclass(frozen=True)
class Plan:
    verifications: Ints
    """(P,) how many proposals to verify, at most, before drawing."""
    order: Ints | None = None
    """(N,) each pair's entries in the order of asking. Unset: the series' own."""
    first_chance: Floats | None = None
    """(P,) the probability that the first in that order is accepted, where it is known."""
    unasked: Bools | None = None
    """(P,) the pairs whose first entry is accepted with no dialog."""

    def rows(self, series: Series) -> Ints:
        """Return the series' rows of `Proposals` in the order of asking."""
        return series.rows if self.order is None else series.rows[self.order]


def fixed_plan(series: Series, most: int) -> Plan:
    return Plan(np.minimum(series.lengths, most))


def plan_while(series: Series, worth_verifying: Callable[[Floats, Ints], Bools]) -> Plan:
    """Walk along every series while `worth_verifying(features, labels)` holds.

    Most plans are short, so most entries are never looked at.
    """
    verifications = np.zeros(len(series.labels), dtype=np.int64)
    lengths = series.lengths
    going = np.flatnonzero(lengths)
    while len(going):
        entries = series.offsets[going] + verifications[going]
        going = going[worth_verifying(series.features[entries], series.labels[going])]
        verifications[going] += 1
        going = going[verifications[going] < lengths[going]]
    return Plan(verifications)


def plan_by_probability(offsets: Ints, probability: Floats, costs: Costs) -> Plan:
    """Algorithm 1: verify, likeliest first, every entry likelier than the threshold."""
    order = np.lexsort((-probability, owners(offsets)))
    return Plan(leading_false(offsets, probability[order] <= costs.threshold), order)
