"""Greedy non-maximum suppression, for boxes and masks, in many groups at once."""

from collections.abc import Callable

import numpy as np

from iad_cli.core.arrays import Bools, Floats, Ints, offsets_from_owners, owners
from iad_cli.core.boxes import iou, touching
from iad_cli.core.masks import mask_area, mask_iou
from iad_cli.core.parallel import for_group_blocks


def suppress(offsets: Ints, overlap: Callable[[Ints, Ints], Floats], threshold: float) -> Ints:
    """Return the rows that overlap no earlier kept row of their group by more than `threshold`.

    Each group of the ragged array with these (G + 1,) `offsets` is sorted by descending score.
    `overlap` takes two arrays of row numbers, and returns the IoU of each pair of rows. Each round
    keeps the best remaining row of every group, and drops the rows that it overlaps.
    """
    kept = np.zeros(offsets[-1], dtype=bool)

    def suppress_block(_: slice, bounds: Ints) -> None:
        rows, group = np.arange(bounds[0], bounds[-1]), owners(bounds)
        while len(rows):
            is_best = np.diff(group, prepend=-1) != 0
            best, rest = rows[is_best], np.flatnonzero(~is_best)
            kept[best] = True
            rest = rest[overlap(rows[rest], best[is_best.cumsum()[rest] - 1]) <= threshold]
            rows, group = rows[rest], group[rest]

    for_group_blocks(suppress_block, offsets)
    return np.flatnonzero(kept)


def suppress_boxes(offsets: Ints, boxes: Floats, threshold: float) -> Ints:
    """Return the rows of (N, 4) `boxes` that `suppress` keeps."""
    return suppress(offsets, lambda a, b: iou(boxes.take(a, 0), boxes.take(b, 0)), threshold)


def suppress_in_one_image(boxes: Floats, threshold: float, distinct: Bools | None = None) -> Ints:
    """Return the rows that `suppress_boxes` keeps of a lone group, without a round for each.

    Boxes that are known to be of `distinct` objects do not suppress each other.
    """
    kept, (rows, later) = np.ones(len(boxes), dtype=bool), touching(boxes, boxes)
    clash = (rows < later) & (iou(boxes[rows], boxes[later]) > threshold)
    if distinct is not None:
        clash &= ~(distinct[rows] & distinct[later])
    for row, other in zip(rows[clash].tolist(), later[clash].tolist(), strict=True):
        kept[other] &= not kept[row]
    return np.flatnonzero(kept)


def distinct_masks(
    counts: list[str], label: Ints, scores: Floats, size: Floats, nms: float
) -> Ints:
    """Drop masks that are empty, or overlap a better one of their class by more than `nms`."""
    rows = np.lexsort((-scores, label))
    rows = rows[[mask_area(counts[row], size) > 0 for row in rows]]
    overlap, offsets = mask_iou(counts, counts, size), offsets_from_owners(label[rows], 0)
    kept = rows[suppress(offsets, lambda a, b: overlap[rows[a], rows[b]], nms)]
    return kept[np.lexsort((kept, -scores[kept]))]
