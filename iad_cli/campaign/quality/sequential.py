"""The sequential test of whether somebody fails more checks than a careful person does.

It bets on each item's share of failed checks (Waudby-Smith and Ramdas, "Estimating means of bounded
random variables by betting"), so errors may cluster within an item. A new bet begins at each item,
so that carelessness is also found if it begins late. The first has most of the weight, and the
weights add up to 1. By Ville's inequality, a careful person's wealth then ever reaches W with a
probability of 1 / W at most, however often it is looked at.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import log


@dataclass(frozen=True)
class Rule:
    """What is expected in one kind of check.

    Attributes:
        tolerance: The share that a careful person may fail.
        stake: The share of the wealth that is bet on one check's failing.
        risk: The probability that it ever stops a careful person. These add up to 1%.
        fault: What somebody has done who fails it.
    """

    tolerance: float
    stake: float
    risk: float
    fault: str


RULES = {
    "verify": Rule(0.05, 0.26, 0.001, "accepted {} of {} spoilt proposals that came singly"),
    "review": Rule(0.1, 0.22, 0.002, "accepted {} of {} spoilt proposals in reviews"),
    "overlook": Rule(0.05, 0.26, 0.002, "overlooked {} of {} objects whose box was hidden"),
    "draw": Rule(0.05, 0.3, 0.004, "drew or edited loosely in {} of {} checks"),
    "agree": Rule(0.3, 0.7, 0.001, "differed on {} of {} boxes from a control or a second look"),
}
FIRST_WEIGHT, DOUBTFUL = 0.75, 0.05
MOST_STAKE, MOST_TOLERANCE = 0.9, 0.5
CLEARED = -4
"""Somebody is taken to be careful while the log of one bet, which cannot fall lower, is at this."""
MARGIN, PROVEN = 3, 2 * CLEARED
"""Carelessness is taken to have begun three items before its first sign. But luck can clear
somebody, so it has been there from the start unless the first bet had fallen twice as low."""


@dataclass(frozen=True)
class Evidence:
    """What one kind of check says of somebody.

    Attributes:
        wealth: The bets' wealth, as a share of what stops somebody.
        level: From `CLEARED` up. It starts at 0, and is higher the likelier they are careless.
        start: The first item that is in doubt.
        failed: The checks that they have failed since, of `trials`.
    """

    wealth: float = 0
    level: float = 0
    start: int = 0
    failed: int = 0
    trials: int = 0

    @property
    def is_cleared(self) -> bool:
        return self.level <= CLEARED

    @property
    def is_doubtful(self) -> bool:
        """Whether the owner should know, though it may be too little for a pause."""
        return self.wealth >= DOUBTFUL

    @property
    def is_careless(self) -> bool:
        return self.wealth >= 1


def weigh(items: Sequence[tuple[int, int]], rule: Rule, restarts: int = 0) -> Evidence:
    """Weigh some items' failed checks and trials. Each restart doubles the tolerance."""
    tolerance = min(rule.tolerance * 2**restarts, MOST_TOLERANCE)
    wealth, level, first_bet, cleared = 0.0, 0.0, 0.0, 0
    for count, (failed, trials) in enumerate(items, 1):
        stake = min(1 - (1 - rule.stake) ** trials, MOST_STAKE)
        gain = 1 - stake + stake * failed / trials / tolerance
        weight = FIRST_WEIGHT if count == 1 else (1 - FIRST_WEIGHT) / (count * (count - 1))
        wealth = (wealth + weight) * gain
        level, first_bet = max(level + log(gain), CLEARED), first_bet + log(gain)
        cleared = count if level == CLEARED and first_bet <= PROVEN else cleared
    start = max(cleared - MARGIN, 0)
    failed, trials = (sum(item[column] for item in items[start:]) for column in (0, 1))
    return Evidence(wealth * rule.risk, level, start, failed, trials)
