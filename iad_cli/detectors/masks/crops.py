"""Which parts of an image the segmenter looks at, so that it sees every box large enough."""

import numpy as np

from iad_cli.core.arrays import Floats, Ints
from iad_cli.core.boxes import area

ZOOM = 2
"""A crop magnifies its smallest box to this multiple of the least side, and serves others too."""
MARGIN = 0.25
"""A crop holds a box with this share of its sides round it."""
MOST_MAGNIFIED = 4
"""No crop is magnified more than this, as that shows nothing new."""


def plan_views(boxes: Floats, size: Floats, side: int, least: int) -> list[tuple[Floats, Ints]]:
    """Return windows in whole pixels, each with the rows of the (N, 4) `boxes` that it serves.

    A window is scaled to a square of this `side`, in which a box should have `least` pixels a side.
    """
    sides = np.sqrt(area(boxes))
    is_left = sides * side / np.sqrt(size.prod()) < least
    is_left &= size.max() > side / MOST_MAGNIFIED
    views: list[tuple[Floats, Ints]] = (
        [(np.r_[0, 0, size], np.flatnonzero(~is_left))] if not is_left.all() else []
    )
    padded = (boxes + MARGIN * np.tile(boxes[:, 2:] - boxes[:, :2], 2) * [-1, -1, 1, 1]).clip(
        0, np.tile(size, 2)
    )
    while is_left.any():
        first = int(np.where(is_left, sides, np.inf).argmin())
        wanted = max(sides[first] * side / least / ZOOM, side / MOST_MAGNIFIED)
        extent = np.minimum(np.maximum(wanted, padded[first, 2:] - padded[first, :2]), size)
        group = np.zeros_like(is_left)
        group[first], held = True, padded[first]
        for row in np.flatnonzero(is_left)[np.abs(padded[is_left] - held).sum(axis=1).argsort()]:
            joined = np.r_[
                np.minimum(held[:2], padded[row, :2]), np.maximum(held[2:], padded[row, 2:])
            ]
            if (joined[2:] - joined[:2] <= extent).all():
                group[row], held = True, joined
        low = ((held[:2] + held[2:] - extent) / 2).clip(0, size - extent)
        views.append(
            (np.r_[np.floor(low), np.minimum(np.ceil(low + extent), size)], np.flatnonzero(group))
        )
        is_left &= ~group
    return views
