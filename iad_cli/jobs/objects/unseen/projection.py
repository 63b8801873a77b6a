"""How an open audit is expected to go on, judged by its sample. It never enters a certificate."""

from statistics import NormalDist

import numpy as np

from iad_cli.core.arrays import Bools, Floats, Ints
from iad_cli.engine.confidence_sequence import expected_bound
from iad_cli.jobs.objects.unseen.audit import ImageAudit
from iad_cli.jobs.objects.unseen.certificate import Certificate, precision_and_recall
from iad_cli.jobs.objects.unseen.outlook import LEVEL

MIN_SAMPLE = 30
"""From this size on, a sample tells how its audit will go on."""
SIZES = 500
"""The number of sample sizes that are tried."""


def is_hopeless(audit: ImageAudit, found: Certificate, target: tuple[float, float]) -> bool:
    """Tell whether the longest sample would not do, even if its errors were a little fewer."""
    errors = _expected_errors(audit, np.array([audit.plan.longest]), -1)
    return not _reaches(found, errors - audit.bounds()[:, None], target).item()


def images_to_target(audit: ImageAudit, found: Certificate, target: tuple[float, float]) -> Ints:
    """Return how many more images the sample is expected to take, and their interval's ends."""
    more = np.geomspace(1, len(audit.rest) + 1, SIZES).astype(int) - 1
    sizes, now = audit.size + more, audit.bounds()[:, None]
    calibration = now / _expected_errors(audit, sizes[:1], 0).clip(1)
    spread = NormalDist().inv_cdf((1 + LEVEL) / 2) * np.sqrt(more / sizes)

    def further(deviation: Floats | float) -> int:
        change = calibration * _expected_errors(audit, sizes, deviation) - now
        return int(more[np.r_[_reaches(found, change, target)[:-1], True].argmax()])

    return np.array([further(0), further(-spread), further(spread)])


def _expected_errors(audit: ImageAudit, sizes: Ints, deviation: Floats | float) -> Floats:
    """Return the (2, K) `bounds` at (K,) `sizes`, with rates so many standard errors higher."""
    plan, scale = audit.plan, np.array([[1], [audit.excess]])
    shares = audit.shares / scale
    shares[1, ~audit.answered] = 1
    error = shares.std(axis=1, keepdims=True) / audit.size**0.5
    rate = (shares.mean(axis=1, keepdims=True) + deviation * error).clip(0, 1)
    rules = sizes, len(audit.items), plan.stake, plan.risk / 2
    bounds = expected_bound(rate, np.log1p(-plan.stake * rate), *rules)
    return np.asarray(bounds * audit.weights.mean() * scale)


def _reaches(found: Certificate, change: Floats, target: tuple[float, float]) -> Bools:
    """Tell whether the target is reached after each (2, K) `change` of the bounds on the errors."""
    bounds = precision_and_recall(found.boxes.sum(), found.errors[:, None] + change)
    return np.asarray((target <= bounds.T).all(axis=1))
