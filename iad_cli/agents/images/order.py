"""The order of a job's images: varied ones first, so that the first boxes teach the most."""

import numpy as np

from iad_cli.core.arrays import Floats, Ints
from iad_cli.core.errors import IadError, some_of
from iad_cli.core.progress import track
from iad_cli.detectors.incremental import IncrementalDetector

POOL, KINDS = 100, 10
"""The first `POOL` images of a random order are grouped into `KINDS` clusters."""


def varied_order(order: Ints, detector: IncrementalDetector) -> Ints:
    """Return the random `order`, with one typical image of each cluster moved to the front."""
    appearance: dict[int, Floats] = {}
    for image in track(order[:POOL].tolist(), "Choosing the first images"):
        if (vector := detector.appearance(image)) is not None:
            appearance[image] = vector
    if not appearance:
        faults = detector.faults.values()
        raise IadError(f"None of the first images can be read: {some_of(faults, 2)}.")
    first = np.array(list(appearance))[varied_first(np.array(list(appearance.values())))]
    return np.r_[first, order[~np.isin(order, first)]]


def varied_first(appearance: Floats) -> Ints:
    """Order images by their (I, D) `appearance`: one per cluster, from the largest cluster on."""
    from scipy.cluster.hierarchy import fcluster, linkage

    if len(appearance) <= KINDS:
        return np.arange(len(appearance))
    cluster = fcluster(linkage(appearance, "ward"), KINDS, "maxclust") - 1
    typical = []
    for number in np.argsort(-np.bincount(cluster), kind="stable"):
        (rows,) = (cluster == number).nonzero()
        distance = np.linalg.norm(appearance[rows] - appearance[rows].mean(axis=0), axis=1)
        typical.append(rows[distance.argmin()])
    return np.r_[typical, np.setdiff1d(np.arange(len(appearance)), typical)]
