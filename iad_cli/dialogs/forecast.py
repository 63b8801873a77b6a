"""From a pilot's dialogs to an interval for a whole job's seconds a box."""

from dataclasses import dataclass

import numpy as np

from iad_cli.core.arrays import Floats, Ints

LEVEL = 0.9
RESAMPLES = 2000
MAX_RESAMPLED_IMAGES = 2000


@dataclass(frozen=True)
class Forecast:
    """Seconds a box."""

    mean: float
    low: float
    high: float


def forecast(seconds: Floats, image: Ints, job: int, generator: np.random.Generator) -> Forecast:
    """Predict the mean of `job` other pairs from the pilot's (P,) `seconds`.

    Images are the units, as their pairs go together. The error is the pilot's luck and the job's
    own. Times are skewed, so its quantiles come from a studentised bootstrap.
    """
    position = np.unique(image, return_inverse=True)[1]
    mean = float(seconds.mean())
    pairs, excess = np.bincount(position), np.bincount(position, seconds - mean)
    if np.ptp(seconds) == 0:
        return Forecast(*[float(seconds[0])] * 3)

    picks = generator.integers(len(pairs), size=(RESAMPLES, min(len(pairs), MAX_RESAMPLED_IMAGES)))
    counts = pairs[picks].sum(axis=1)
    shifts = excess[picks].sum(axis=1) / counts
    spread = np.sqrt(np.square(excess).sum() / len(seconds))
    spreads = np.sqrt(np.square(excess[picks] - shifts[:, None] * pairs[picks]).sum(1) / counts)
    errors = generator.normal(0, spread / np.sqrt(job), RESAMPLES) - shifts
    # A resample without the one slow dialog has no spread at all.
    scales = np.maximum(spreads, spread / 4 + 1e-12) * np.sqrt(1 / counts + 1 / job)
    quantiles = np.quantile(errors / scales, [(1 - LEVEL) / 2, (1 + LEVEL) / 2])
    low, high = mean + quantiles * spread * np.sqrt(1 / len(seconds) + 1 / job)
    return Forecast(mean, float(low), float(high))
