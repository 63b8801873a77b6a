"""Measured work: the time of some steps, and the seconds of each action that fit it best."""

from dataclasses import replace

import numpy as np
from msgspec import Struct, field

from iad_cli.core.arrays import Floats
from iad_cli.engine.log import Step
from iad_cli.engine.times import PRICED_BY, Actions, Times

KEYS = tuple(dict.fromkeys(PRICED_BY.values()))
"""The keys of `Times` that are fitted."""
PRIOR_ANSWERS = 5
"""A prior time weighs as much as this many measured ones."""
MIN_SECONDS = 0.05
OUTLIER, USUAL = 4, Times(1.8, 7, 1.8)
"""A first step counts as at most this many times the usual. The cap rises with each further one,
so that one distraction cannot put an agent off a question for good."""
_COLUMN = {name: KEYS.index(key) for name, key in PRICED_BY.items()}
_SINGLE = {"verify": "verifications", "draw": "drawn", "finish": "scans"}


def actions_of(step: Step) -> Actions:
    """Count a step's actions. A plain verification, drawing or ending is one."""
    return step.actions or ({_SINGLE[step.action]: 1} if step.action in _SINGLE else {})


class WorkTime(Struct):
    """The number and the seconds of steps, by action, whether or not their work still counts.

    Attributes:
        capped: The `seconds`, with outliers capped.
        products: The matrix of the normal equations for `KEYS`, row by row.
        moments: Their right-hand side.
    """

    counts: dict[str, int] = {}
    seconds: dict[str, float] = {}
    capped: dict[str, float] = {}
    products: list[float] = field(default_factory=lambda: [0.0] * len(KEYS) ** 2)
    moments: list[float] = field(default_factory=lambda: [0.0] * len(KEYS))

    def add(self, step: Step) -> None:
        """Count a step. Its variance is taken to grow with the number of its actions."""
        actions, earlier = actions_of(step), self.counts.get(step.action, 0)
        seconds = min(
            step.seconds, OUTLIER * USUAL.seconds(actions) * (1 + earlier / PRIOR_ANSWERS)
        )
        self.counts[step.action] = earlier + 1
        self.seconds[step.action] = self.seconds.get(step.action, 0) + step.seconds
        self.capped[step.action] = self.capped.get(step.action, 0) + seconds
        for name, count in actions.items():
            row, weight = _COLUMN[name], count / sum(actions.values())
            self.moments[row] += weight * seconds
            for other, times in actions.items():
                self.products[row * len(KEYS) + _COLUMN[other]] += weight * times

    def mean(self, action: str) -> float | None:
        return self.seconds[action] / self.counts[action] if action in self.counts else None

    @property
    def total(self) -> float:
        return sum(self.seconds.values())

    def fitted(self, prior: Times) -> Times:
        """Return the times that fit the steps by weighted least squares, shrunk to a `prior`."""
        given = np.array([getattr(prior, key) for key in KEYS])
        products = np.reshape(self.products, (len(KEYS), -1)) + PRIOR_ANSWERS * np.eye(len(KEYS))
        found: Floats = np.linalg.solve(products, self.moments + PRIOR_ANSWERS * given)
        found = found.round(9).clip(min=np.minimum(given, MIN_SECONDS))
        return replace(prior, **dict(zip(KEYS, found.tolist(), strict=True)))
