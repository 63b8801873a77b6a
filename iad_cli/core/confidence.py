"""Exact confidence bounds for a sample that is drawn without replacement."""

from bisect import bisect_left

from scipy.stats import hypergeom


def fewest_correct(population: int, sampled: int, yes: int, confidence: float) -> int:
    """Return the fewest correct items that the population can have, at this confidence.

    With any fewer, so many yeses would have had a chance of 1 - `confidence` at most.
    """

    def is_plausible(correct: int) -> bool:
        return bool(hypergeom.sf(yes - 1, population, correct, sampled) > 1 - confidence)

    return bisect_left(range(population + 1), True, key=is_plausible) if yes else 0
