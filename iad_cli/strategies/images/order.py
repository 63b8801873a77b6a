"""Which images come first: a typical one of each kind, so that the first drawings teach most."""

import numpy as np

from iad_cli.core.arrays import Floats, Ints

POOL, KINDS = 100, 10
"""The first so many images of a random order are sorted into so many kinds."""


def varied_first(appearance: Floats) -> Ints:
    """Reorder a random pool of images with this (I, D) `appearance`. The commonest kind leads."""
    from scipy.cluster.hierarchy import fcluster, linkage

    if len(appearance) <= KINDS:
        return np.arange(len(appearance))
    kind = fcluster(linkage(appearance, "ward"), KINDS, "maxclust") - 1
    typical = []
    for number in np.argsort(-np.bincount(kind), kind="stable"):
        (rows,) = (kind == number).nonzero()
        distance = np.linalg.norm(appearance[rows] - appearance[rows].mean(axis=0), axis=1)
        typical.append(rows[distance.argmin()])
    return np.r_[typical, np.setdiff1d(np.arange(len(appearance)), typical)]
