"""Whether one strategy is truly faster than another, by a paired bootstrap over images."""

import numpy as np

from iad_cli.core.arrays import Floats, Ints

LEVEL = 0.95
RESAMPLES = 2000
MAX_RESAMPLED_IMAGES = 5000
"""The most images in a resample. For a larger dataset, the error is scaled down to match."""
_BLOCK = 100


def paired_interval(differences: Floats, image: Ints, generator: np.random.Generator) -> Floats:
    """Return (S, 3): the mean of each of (S, P) `differences`, and its interval's two ends.

    Images are the units, as their pairs go together. Every row gets the same resamples.
    """
    position = np.unique(image, return_inverse=True)[1]
    pairs = np.bincount(position)
    totals = np.array([np.bincount(position, row) for row in differences])
    mean, size = differences.mean(axis=1), min(len(pairs), MAX_RESAMPLED_IMAGES)
    means = []
    for _ in range(RESAMPLES // _BLOCK):
        picks = generator.integers(len(pairs), size=(_BLOCK, size))
        means.append(totals.take(picks, axis=1).sum(axis=2) / pairs[picks].sum(axis=1))
    errors = (np.hstack(means) - mean[:, None]) * np.sqrt(size / len(pairs))
    low, high = mean + np.quantile(errors, [(1 - LEVEL) / 2, (1 + LEVEL) / 2], axis=1)
    return np.stack([mean, low, high], axis=1)
