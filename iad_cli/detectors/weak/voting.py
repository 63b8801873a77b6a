"""From maps to scored boxes.

A map is cut at many levels, and the box round each connected region votes for the boxes that
it overlaps. A box that stays put while the level moves is probably an object's.
"""

import numpy as np
from scipy import ndimage
from torch import Tensor
from torch.nn.functional import interpolate

from iad_cli.core.arrays import Floats
from iad_cli.core.boxes import iou

LEVELS = np.linspace(0.3, 0.9, 13)
LEVEL_SPREAD = 0.15
"""A level's vote falls off round the threshold as a Gaussian of this width."""
UPSAMPLING = 4
MIN_MASS = 0.02
"""Regions lighter than this share of their level's heaviest are specks."""
MASS_POWER = 0.3
OVERLAP_POWER = 8
DUPLICATE_IOU = 0.7


def vote_boxes(maps: Tensor, threshold: float, most: int) -> tuple[Floats, Floats]:
    """(L, M, G, G) maps -> (L, most, 4) boxes in fractions and (L, most) scores from 0 to 1.

    A class's M maps vote together. Places that are left over hold boxes with no area.
    """
    level_votes = np.exp(-0.5 * ((LEVELS - threshold) / LEVEL_SPREAD) ** 2)
    level_votes /= level_votes.sum() * maps.shape[1]
    boxes, scores = np.zeros((len(maps), most, 4)), np.zeros((len(maps), most))
    for row, own in enumerate(interpolate(maps, scale_factor=UPSAMPLING, mode="bilinear").numpy()):
        regions = [
            (box, vote * mass**MASS_POWER)
            for one in own
            for level, vote in zip(LEVELS, level_votes, strict=True)
            for box, mass in _regions(one, level * one.max())
        ]
        if not regions:
            continue
        candidates, votes = (np.array(column) for column in zip(*regions, strict=True))
        support = iou(candidates[:, None], candidates) ** OVERLAP_POWER * votes
        total = support.sum(axis=1)
        merged = support @ candidates / total[:, None]

        left = np.argsort(-total, kind="stable")
        for place in range(most):
            boxes[row, place], scores[row, place] = merged[left[0]], total[left[0]]
            left = left[iou(merged[left], merged[left[0]]) <= DUPLICATE_IOU]
            if not len(left):
                break
    return boxes, scores


def _regions(image: Floats, level: float) -> list[tuple[Floats, float]]:
    """Return the box of each region above `level`, and its mass against the heaviest one's."""
    regions, count = ndimage.label(image > level)
    if not count:
        return []
    mass = np.bincount(regions.ravel(), image.ravel())[1:]
    return [
        (np.array([x.start, y.start, x.stop, y.stop]) / len(image), share)
        for (y, x), share in zip(ndimage.find_objects(regions), mass / mass.max(), strict=True)
        if share >= MIN_MASS
    ]
