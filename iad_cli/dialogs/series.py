"""The series that a dialog walks along: each pair's proposals, thinned, with their features."""

from dataclasses import dataclass

import numpy as np

from iad_cli.core.arrays import (
    Bools,
    Floats,
    Ints,
    offsets_from_owners,
    owners,
    split_groups,
    take_groups,
)
from iad_cli.core.boxes import area, iou
from iad_cli.core.errors import require
from iad_cli.core.records import Proposals

FEATURES = ("score", "relative_area", "mean_score", "mean_minus_score", "top_minus_score")
"""The paper's features a) to e). Its f), the one-hot class, is `Series.labels`."""


@dataclass
class SeriesSettings:
    nms: float | None = None
    """Drop a proposal whose IoU with an earlier kept one is above this. Unset: alpha."""

    def __post_init__(self) -> None:
        require(self.nms is None or 0 <= self.nms <= 1, "series.nms", self.nms, "from 0 to 1")


@dataclass(frozen=True)
class Series:
    """All that a strategy may know."""

    offsets: Ints
    """(P + 1,)"""
    labels: Ints
    """(P,) class of each pair."""
    rows: Ints
    """(N,) the row of `Proposals` that each entry is."""
    features: Floats
    """(N, 5), see `FEATURES`."""
    boxes: Floats
    """(N, 4)"""
    sizes: Floats
    """(P, 2) of each pair's image."""

    @property
    def lengths(self) -> Ints:
        return np.diff(self.offsets)

    @property
    def entry_labels(self) -> Ints:
        """(N,) class of each entry."""
        return np.repeat(self.labels, self.lengths)

    def take(self, pairs: Ints) -> "Series":
        """Return the series of `pairs` alone."""
        offsets, entries = take_groups(self.offsets, pairs)
        own = self.rows[entries], self.features[entries], self.boxes[entries]
        return Series(offsets, self.labels[pairs], *own, self.sizes[pairs])

    def keep(self, kept: Bools) -> "Series":
        """Return the series of all pairs, with only the (N,) `kept` entries."""
        offsets = offsets_from_owners(owners(self.offsets)[kept], len(self.labels))
        own = self.rows[kept], self.features[kept], self.boxes[kept]
        return Series(offsets, self.labels, *own, self.sizes)


def build_series(proposals: Proposals, sizes: Floats, labels: Ints, nms: float) -> Series:
    """Build the series of P pairs with (P, 2) image `sizes` and (P,) class `labels`."""
    rows = reduce_search_space(proposals, nms)
    pair = owners(proposals.offsets)[rows]
    offsets = offsets_from_owners(pair, len(labels))

    score = proposals.scores[rows]
    mean = np.bincount(pair, score)[pair] / np.diff(offsets)[pair]
    top = score[offsets[pair]]
    relative_area = area(proposals.boxes)[rows] / sizes.prod(axis=1)[pair]
    columns = [score, relative_area, mean, mean - score, top - score]
    features, boxes = np.stack(columns, axis=1, dtype=np.float32), proposals.boxes.astype("float32")
    return Series(offsets, labels, rows, features, boxes[rows], sizes.astype("float32"))


def reduce_search_space(proposals: Proposals, threshold: float) -> Ints:
    """Return the rows that greedy non-maximum suppression keeps.

    Each round keeps the best open proposal of every pair at once, and closes those it overlaps.
    """
    kept = np.zeros(len(proposals.scores), dtype=bool)
    for block in split_groups(np.diff(proposals.offsets), rows=100_000):
        offsets, rows = take_groups(proposals.offsets, block)
        pair = owners(offsets)
        while len(rows):
            is_best = np.diff(pair, prepend=-1) != 0
            best = rows[is_best]
            kept[best] = True
            overlap = iou(proposals.boxes[rows], proposals.boxes[best][is_best.cumsum() - 1])
            still_open = ~is_best & (overlap <= threshold)
            rows, pair = rows[still_open], pair[still_open]
    return np.flatnonzero(kept)
