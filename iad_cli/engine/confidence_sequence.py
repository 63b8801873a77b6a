"""An upper bound on a population's errors that holds whenever the sampling stops.

This is the betting confidence sequence of Waudby-Smith and Ramdas ("Confidence sequences for
sampling without replacement", and "Estimating means of bounded random variables by betting"). An
item has at most as many errors as its weight, and is drawn in proportion to that weight. Against
each possible number of errors, a fixed share of the wealth is bet that the next item has none. The
bet against the true number is fair, so by Ville's inequality its wealth ever reaches 1 / risk with
a probability of `risk` at most.
"""

from bisect import bisect_left
from math import floor, log

import numpy as np

from iad_cli.core.arrays import Floats, Ints

FIRST_SHARE = 0.7


def risk_of_attempt(risk: float, earlier: int) -> float:
    """Return an audit's part of a job's `risk`. The parts of all audits add up to less."""
    return risk * ((1 - FIRST_SHARE) / (earlier * (earlier + 1)) if earlier else FIRST_SHARE)


def sampling_order(weights: Floats | Ints, generator: np.random.Generator) -> Ints:
    """Draw all items without replacement, each in proportion to its weight."""
    return np.argsort(generator.exponential(size=len(weights)) / weights)


def most_errors(
    errors: Floats | Ints,
    weights: Floats | Ints,
    rest: float,
    stake: float,
    risk: float,
    unknown: Floats | Ints | float = 0,
) -> int:
    """Bound the errors of the items that were not sampled, whose weights add up to `rest`.

    The (n,) `errors` and `weights` are those of the sample, in the order of sampling. A
    sampled item may have up to `unknown` further errors. Its bet is then settled as if it had them
    all, and the earlier bets are priced as if it had none, so the wealth is at most the true one.
    """
    errors_left, weight_left = errors[::-1].cumsum()[::-1], weights[::-1].cumsum()[::-1] + rest
    payouts = np.log1p(-stake * (errors + unknown) / weights)

    def is_refuted(count: int) -> bool:
        prices = np.log1p(-stake * np.minimum((count + errors_left) / weight_left, 1))
        return bool((payouts - prices).sum() >= -log(risk))

    return max(bisect_left(range(floor(rest + 1e-6) + 1), True, key=is_refuted) - 1, 0)


def expected_bound(
    rate: Floats,
    payout: Floats,
    sampled: Floats | Ints,
    items: float,
    stake: Floats | float,
    risk: float,
) -> Floats:
    """Approximate `most_errors` after some `sampled` of the `items`, which each weigh 1.

    Args:
        rate: The mean of an item's errors over its weight.
        payout: The mean of log(1 - stake * errors / weight).
    """
    rest, price = np.maximum(items - sampled, 1e-9), 1 - stake * rate
    lacking = -log(risk) - sampled * (payout - np.log(price))
    margin = lacking * price / stake / np.maximum(np.log(items / rest), 1e-9)
    return np.asarray(np.minimum(rate * rest + margin, rest))
