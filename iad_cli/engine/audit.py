"""The audit: a random sample of a frozen population gives an exact bound on the rest."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from iad_cli.core.arrays import Bools, Ints

MIN_RISK = 1e-3
"""With less of a job's risk left than this, there is no further audit."""


@dataclass(frozen=True)
class Certificate:
    """The result of an audit that has ended.

    Attributes:
        audited: The items that were asked about.
        yes: How many of them were correct.
        unseen: All the others.
        fewest_correct: A lower bound on the correct ones among the unseen.
        passed: Whether that bound reaches the audit's target.
    """

    audited: Ints
    yes: int
    unseen: Ints
    fewest_correct: int
    passed: bool

    @property
    def bound(self) -> float:
        """Return the least precision that the unseen items can have."""
        return self.fewest_correct / max(len(self.unseen), 1)

    @property
    def auto_accepted(self) -> Ints:
        """Return the items that may be delivered without a question."""
        return self.unseen if self.passed else self.unseen[:0]


class Audit:
    """Asks about the start of its population, and takes a larger sample until one passes.

    Args:
        population: The items, in a random order that was drawn before any question.
        looks: The rising sizes of the sample, which share the risk equally.
        confidence: The probability that all the looks' bounds hold together.
        target: The precision of the unseen items with which a look passes.
    """

    def __init__(
        self, population: Ints, looks: list[int], confidence: float, target: float = 0
    ) -> None:
        self.population, self.looks = population, [min(size, len(population)) for size in looks]
        self.confidence, self.target = confidence, target
        self.certificate: Certificate | None = None
        self._sample = population[: max(self.looks, default=0)]
        self._answered, self._correct = np.zeros((2, len(self._sample)), dtype=bool)
        self._look = 0
        self._settle()

    @property
    def sample_size(self) -> int:
        """Return how many items the current look covers."""
        return self.looks[self._look] if self.looks else 0

    def pending(self) -> Ints:
        """Return the items that await an answer. There are none only when the audit has ended."""
        size = 0 if self.certificate else self.sample_size
        return self._sample[:size][~self._answered[:size]]

    def record(self, items: Ints, correct: Bools) -> None:
        """Take the answers to any of the pending items."""
        if not np.isin(items, self.pending()).all():
            raise ValueError("An item was answered that the audit does not await.")
        self._answered |= np.isin(self._sample, items)
        self._correct |= np.isin(self._sample, items[correct])
        self._settle()

    @property
    def settled_size(self) -> int:
        """How many answers belong to a look that is over, and so cannot be changed."""
        last = self._look if self.certificate else self._look - 1
        return self.looks[last] if last >= 0 and self.looks else 0

    def withdraw(self, item: int) -> None:
        """Await an item again, because its answer was undone."""
        if item in self._sample[: self.settled_size]:
            raise ValueError("An answer was withdrawn that a look has rested on.")
        position = self._sample == item
        self._answered[position] = self._correct[position] = False

    def run(self, ask: Callable[[Ints], Bools]) -> Certificate:
        """Have `ask` answer every question, and return the result."""
        while not self.certificate:
            self.record(items := self.pending(), ask(items))
        return self.certificate

    def _settle(self) -> None:
        looks = self.looks or [0]
        while not self.certificate and self._answered[: (size := self.sample_size)].all():
            yes, unseen = int(self._correct[:size].sum()), self.population[size:]
            confidence = 1 - (1 - self.confidence) / len(looks)
            fewest = fewest_correct(len(self.population), size, yes, confidence) - yes
            passed = len(unseen) > 0 and fewest / len(unseen) >= self.target
            if passed or self._look == len(looks) - 1:
                self.certificate = Certificate(self._sample[:size], yes, unseen, fewest, passed)
            else:
                self._look += 1


def fewest_correct(population: int, sampled: int, yes: int, confidence: float) -> int:
    """Return the fewest correct items that the population can have, at this confidence.

    With any fewer, this many yes answers would have had a probability of 1 - `confidence` at most.
    """
    from scipy.stats import hypergeom

    def is_plausible(correct: int) -> bool:
        return bool(hypergeom.sf(yes - 1, population, correct, sampled) > 1 - confidence)

    return bisect_left(range(population + 1), True, key=is_plausible) if yes else 0
