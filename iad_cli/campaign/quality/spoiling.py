"""Making a box or a mask clearly wrong, in the ways that detectors and segmenters do."""

import numpy as np

from iad_cli.core.arrays import Floats
from iad_cli.core.boxes import clip, iou
from iad_cli.core.masks import decode, encode, mask_iou

SHARES = 0.7, 0.95
"""What is spoilt overlaps its original by a share in this range of `most_overlap`."""
MIN_SIDE = 2
TRIES = 10


def most_overlap(threshold: float) -> float:
    """Return the IoU below which two shapes, one within the other, cannot both fit one object."""
    return min(threshold**2, 0.5)


def spoil_box(
    box: Floats, others: Floats, size: Floats, threshold: float, generator: np.random.Generator
) -> Floats | None:
    """Move one edge far in or out, so that the box is like none of (N, 4) `others` either."""
    most = most_overlap(threshold)
    decimals = next((count for count in range(4) if (box.round(count) == box).all()), None)
    for _ in range(TRIES):
        edge, share = generator.integers(4), most * generator.uniform(*SHARES)
        moved, opposite = box.copy(), box[(edge + 2) % 4]
        place = opposite + (box[edge] - opposite) * share ** generator.choice([-1, 1])
        # Its digits must not tell it from the other edges.
        is_single = (box.astype(np.float32) == box).all()
        rounded = np.float32(place) if is_single else place
        moved[edge] = rounded if decimals is None else round(place, decimals)
        moved = clip(moved, size)
        is_visible = (moved[2:] - moved[:2]).min() >= MIN_SIDE
        if is_visible and iou(moved, np.r_[[box], others]).max() < most:
            return moved
    return None


def spoil_mask(
    counts: str, others: list[str], size: Floats, threshold: float, generator: np.random.Generator
) -> str | None:
    """Keep a round part of a mask, as a segmenter's usual fault is to catch only a part."""
    most, pixels = most_overlap(threshold), decode(counts, size)
    points = np.argwhere(pixels)
    for _ in range(TRIES if len(points) else 0):
        distance = np.linalg.norm(points - generator.choice(points), axis=1)
        is_kept = distance <= np.quantile(distance, most * generator.uniform(*SHARES))
        part = np.zeros_like(pixels)
        part[tuple(points[is_kept].T)] = True
        if mask_iou([cut := encode(part)], [counts, *others], size).max() < most:
            return cut
    return None
