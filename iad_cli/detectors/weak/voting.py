"""Conversion of class maps to scored boxes, by voting.

A map is thresholded at many levels, and the box around each connected region votes for the boxes
that it overlaps. A box that stays the same over many levels is probably an object, especially if it
is large and has a high contrast with its surroundings.
"""

import numpy as np
from scipy import ndimage
from torch import Tensor
from torch.nn.functional import interpolate

from iad_cli.core.arrays import Floats
from iad_cli.core.boxes import area, iou
from iad_cli.core.suppression import suppress_boxes

LEVELS = np.linspace(0.3, 0.9, 13)
LEVEL_SPREAD = 0.15
"""A level's vote is a Gaussian of its distance from the threshold, with this width."""
UPSAMPLING = 4
MIN_MASS = 0.02
"""A region is ignored below this share of the largest mass (sum of values) at its level."""
MASS_POWER = 0.3
OVERLAP_POWER = 8
DUPLICATE_IOU = 0.7
RING = 6
"""The width of a box's surroundings, in pixels of the upsampled map."""
AREA_POWER = 0.25


def vote_boxes(maps: Tensor, threshold: float, most: int) -> tuple[Floats, Floats]:
    """Return (L, most, 4) boxes in fractions, and their scores up to 1, for (L, M, G, G) maps.

    A class's M maps vote together. The result is padded with empty boxes.
    """
    level_votes = np.exp(-0.5 * ((LEVELS - threshold) / LEVEL_SPREAD) ** 2)
    level_votes /= level_votes.sum() * maps.shape[1]
    boxes, scores = np.zeros((len(maps), most, 4)), np.zeros((len(maps), most))
    for row, fine in enumerate(interpolate(maps, scale_factor=UPSAMPLING, mode="bilinear").numpy()):
        regions = [
            (box, vote * mass**MASS_POWER)
            for one in fine
            for level, vote in zip(LEVELS, level_votes, strict=True)
            for box, mass in _regions(one, level * one.max())
        ]
        if not regions:
            continue
        candidates, votes = (np.array(column) for column in zip(*regions, strict=True))
        support = iou(candidates[:, None], candidates) ** OVERLAP_POWER * votes
        total = support.sum(axis=1)
        merged = support @ candidates / total[:, None]

        ranked = np.argsort(-total, kind="stable")
        kept = ranked[suppress_boxes(np.array([0, len(ranked)]), merged[ranked], DUPLICATE_IOU)]
        kept = kept[:most]
        found = merged[kept]
        contrast = np.array([_contrast(fine[0], box) for box in found])
        quality = np.sqrt(total[kept]) * contrast * area(found) ** AREA_POWER
        order = np.argsort(-quality, kind="stable")
        boxes[row, : len(kept)], scores[row, : len(kept)] = found[order], quality[order]
    return boxes, scores


def _contrast(image: Floats, box: Floats) -> float:
    """Return how much higher the map is inside a box than in a ring around it."""
    x0, y0, x1, y1 = (box * len(image)).round().astype(int)
    inside = image[y0 : max(y1, y0 + 1), x0 : max(x1, x0 + 1)]
    grown = image[max(y0 - RING, 0) : y1 + RING, max(x0 - RING, 0) : x1 + RING]
    ring = (grown.sum() - inside.sum()) / max(grown.size - inside.size, 1)
    return max(float(inside.mean() - ring), 0.01)


def _regions(image: Floats, level: float) -> list[tuple[Floats, float]]:
    """Return the box of each region above `level`, and its mass as a share of the largest."""
    regions, count = ndimage.label(image > level)
    if not count:
        return []
    mass = np.bincount(regions.ravel(), image.ravel())[1:]
    return [
        (np.array([x.start, y.start, x.stop, y.stop]) / len(image), share)
        for (y, x), share in zip(ndimage.find_objects(regions), mass / mass.max(), strict=True)
        if share >= MIN_MASS
    ]
