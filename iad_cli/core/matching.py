"""Matching of boxes to the ground-truth box with the highest IoU."""

import numpy as np

from iad_cli.core.arrays import (
    Floats,
    Ints,
    leading_false,
    offsets_from_owners,
    split_groups,
    take_groups,
)
from iad_cli.core.boxes import iou

_BLOCK_COMPARISONS = 16_000
"""The number of boxes compared at once: few enough for the CPU cache."""


class Matcher:
    """Matcher of boxes to the true boxes of the same group, such as an image-class pair."""

    def __init__(self, boxes: Floats, group: Ints, groups: int) -> None:
        """Store (T, 4) true `boxes` and the (T,) `group` of each, from 0 to `groups` - 1."""
        self._order = np.argsort(group, kind="stable")
        self._boxes = boxes.take(self._order, axis=0)
        self._offsets = offsets_from_owners(group, groups)

    def __call__(self, boxes: Floats, group: Ints) -> tuple[Floats, Ints]:
        """Return the (N,) best IoUs of (N, 4) `boxes`, and the (N,) true boxes that give them.

        Each box is compared within its (N,) `group`. An empty group gives 0 and -1.
        """
        best, index = np.zeros(len(group)), np.full(len(group), -1)
        counts = self._offsets[group + 1] - self._offsets[group]
        single = np.flatnonzero(counts == 1)
        for start in range(0, len(single), _BLOCK_COMPARISONS):
            rows = single[start : start + _BLOCK_COMPARISONS]
            candidates = self._offsets[group[rows]]
            best[rows] = iou(boxes.take(rows, axis=0), self._boxes.take(candidates, axis=0))
            index[rows] = self._order[candidates]

        several = np.flatnonzero(counts > 1)
        for block in split_groups(counts[several], _BLOCK_COMPARISONS):
            rows = several[block]
            offsets, candidates = take_groups(self._offsets, group[rows])
            repeated = rows.repeat(counts[rows])
            overlap = iou(boxes.take(repeated, axis=0), self._boxes.take(candidates, axis=0))
            best[rows] = np.maximum.reduceat(overlap, offsets[:-1])
            first_best = offsets[:-1] + leading_false(offsets, overlap == best[repeated])
            index[rows] = self._order[candidates[first_best]]
        return best, index
