"""From a pilot's dialogs to an interval for a whole job's seconds a box."""

import numpy as np

from iad_cli.core.arrays import Floats, Ints

LEVEL = 0.9
RESAMPLES = 2000
MAX_RESAMPLED_IMAGES = 2000


def forecast(seconds: Floats, image: Ints, job: int, generator: np.random.Generator) -> Floats:
    """Predict the means of `job` other pairs from the pilot's (S, P) `seconds`.

    Return (S, 3): each mean and its interval's ends. The S intervals hold all at once, so the
    interval of a row that is picked for its mean holds too.

    Images are the units, as their pairs go together. Both the pilot and the job are samples.
    Times are skewed, so its quantiles come from a studentised bootstrap.
    """
    position = np.unique(image, return_inverse=True)[1]
    count, pairs = len(image), np.bincount(position)
    varies = np.ptp(seconds, axis=1) > 0
    mean = np.where(varies, seconds.mean(axis=1), seconds[:, 0])
    if not varies.any():
        return np.stack([mean] * 3, axis=1)
    excess = (
        np.array([np.bincount(position, row) for row in seconds - mean[:, None]]) * varies[:, None]
    )
    spread = np.sqrt(np.square(excess).sum(axis=1) / count)

    picks = generator.integers(len(pairs), size=(RESAMPLES, min(len(pairs), MAX_RESAMPLED_IMAGES)))
    counts = pairs[picks].sum(axis=1)
    covariance = excess @ excess.T / count / job
    job_errors = generator.multivariate_normal(0 * mean, covariance, RESAMPLES, "ignore").T
    errors = []
    for row in np.flatnonzero(varies):
        resampled = excess[row, picks]
        shifts = resampled.sum(axis=1) / counts
        spreads = np.sqrt(np.square(resampled - shifts[:, None] * pairs[picks]).sum(1) / counts)
        # A resample without the one slow dialog has no spread at all.
        scales = np.maximum(spreads, spread[row] / 4 + 1e-12) * np.sqrt(1 / counts + 1 / job)
        errors.append((job_errors[row] - shifts) / scales)
    low = np.quantile(np.min(errors, axis=0), (1 - LEVEL) / 2)
    high = np.quantile(np.max(errors, axis=0), (1 + LEVEL) / 2)
    return mean[:, None] + np.outer(spread, [0, low, high]) * np.sqrt(1 / count + 1 / job)
