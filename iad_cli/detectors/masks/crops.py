"""Choice of the crops that the segmenter runs on, so that every box is large enough."""

import numpy as np

from iad_cli.core.arrays import Floats, Ints
from iad_cli.core.boxes import area

ZOOM = 2
"""A crop scales its smallest box to this multiple of `min_side`. Nearby boxes share it."""
MARGIN = 0.25
"""The space around a box in its crop, as a share of the box's sides."""
MAX_MAGNIFICATION = 4
"""Enlarging a crop more than this shows no new detail."""


def plan_views(boxes: Floats, size: Floats, side: int, min_side: int) -> list[tuple[Floats, Ints]]:
    """Return crop windows in whole pixels, each with the rows of the (N, 4) `boxes` in it.

    A window is scaled to a square of this `side`. There, a box should be `min_side` pixels wide.
    """
    sides = np.sqrt(area(boxes))
    needs_crop = sides * side / np.sqrt(size.prod()) < min_side
    needs_crop &= size.max() > side / MAX_MAGNIFICATION
    views: list[tuple[Floats, Ints]] = (
        [(np.r_[0, 0, size], np.flatnonzero(~needs_crop))] if not needs_crop.all() else []
    )
    margins = MARGIN * np.tile(boxes[:, 2:] - boxes[:, :2], 2) * [-1, -1, 1, 1]
    padded = (boxes + margins).clip(0, np.tile(size, 2))
    while needs_crop.any():
        first = int(np.where(needs_crop, sides, np.inf).argmin())
        wanted = max(sides[first] * side / min_side / ZOOM, side / MAX_MAGNIFICATION)
        extent = np.minimum(np.maximum(wanted, padded[first, 2:] - padded[first, :2]), size)
        group = np.zeros_like(needs_crop)
        group[first], held = True, padded[first]
        for row in np.flatnonzero(needs_crop)[
            np.abs(padded[needs_crop] - held).sum(axis=1).argsort()
        ]:
            joined = np.r_[
                np.minimum(held[:2], padded[row, :2]), np.maximum(held[2:], padded[row, 2:])
            ]
            if (joined[2:] - joined[:2] <= extent).all():
                group[row], held = True, joined
        low = ((held[:2] + held[2:] - extent) / 2).clip(0, size - extent)
        window = np.r_[np.floor(low), np.minimum(np.ceil(low + extent), size)]
        views.append((window, np.flatnonzero(group)))
        needs_crop &= ~group
    return views
