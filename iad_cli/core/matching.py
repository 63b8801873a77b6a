"""Which true box a box is closest to, among those of its group."""

import numpy as np

from iad_cli.core.arrays import (
    Floats,
    Ints,
    leading_false,
    offsets_from_owners,
    owners,
    split_groups,
    take_groups,
)
from iad_cli.core.boxes import iou


class Matcher:
    def __init__(self, boxes: Floats, group: Ints, groups: int) -> None:
        """Hold (T, 4) true `boxes`, each in one of so many `groups`, such as a dataset's pairs."""
        self._order = np.argsort(group, kind="stable")
        self._boxes = boxes[self._order]
        self._offsets = offsets_from_owners(group, groups)

    def __call__(self, boxes: Floats, group: Ints) -> tuple[Floats, Ints]:
        """Return each box's best IoU and the true box that gives it: 0 and -1 in an empty group."""
        best, index = np.zeros(len(group)), np.full(len(group), -1)
        counts = np.diff(self._offsets)[group]
        for block in split_groups(counts, rows=100_000):
            rows = block[counts[block] > 0]
            offsets, candidates = take_groups(self._offsets, group[rows])
            owner = rows[owners(offsets)]
            overlap = iou(boxes[owner], self._boxes[candidates])
            best[rows] = np.maximum.reduceat(overlap, offsets[:-1])
            first_best = offsets[:-1] + leading_false(offsets, overlap == best[owner])
            index[rows] = self._order[candidates[first_best]]
        return best, index
