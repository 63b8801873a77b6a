"""The output of an incremental detector for one image."""

from dataclasses import dataclass, replace

import numpy as np

from iad_cli.core.arrays import Bools, Columns, Floats
from iad_cli.core.boxes import area
from iad_cli.core.suppression import suppress_boxes

BORDER = 0.01
"""A box this near a tile's inner edge is dropped, as a neighbouring tile has all of it."""


@dataclass(frozen=True)
class Findings(Columns):
    """K boxes, before non-maximum suppression.

    Attributes:
        boxes: (K, 4) is in fractions of the image.
        fit: (K, 2) is the probability of reaching IoU 0.5, and 0.7, with an object of any class.
        classes: (K, C) is the probability of each class, if there is an object.
        strength: (K,) is the first stage's score, such as a heatmap's value or an objectness.
        steadiness: (K,) is the IoU between the refinements of a crop and of its mirror image.
        is_query: (K,) says which boxes are the pretrained detector's.
    """

    boxes: Floats
    fit: Floats
    classes: Floats
    strength: Floats
    steadiness: Floats
    is_query: Bools

    @property
    def quality(self) -> Floats:
        """Return each box's score, whatever its class."""
        return self.fit.mean(axis=1)

    def in_image(self, window: Floats) -> "Findings":
        """Map the boxes from a tile with this (4,) `window` to the whole image."""
        inner = np.r_[window[:2] > 1e-6, window[2:] < 1 - 1e-6]
        margins = np.hstack([self.boxes[:, :2], 1 - self.boxes[:, 2:]])
        boxes = np.tile(window[:2], 2) + self.boxes.clip(0, 1) * np.tile(window[2:] - window[:2], 2)
        is_whole = ~(inner & (margins < BORDER)).any(axis=1) & (area(boxes) > 0)
        return replace(self, boxes=boxes).take(is_whole)

    def suppressed(self, threshold: float) -> "Findings":
        """Return the boxes, best first, that overlap no better one by more than `threshold`."""
        ranked = self.take(np.argsort(-self.quality, kind="stable"))
        return ranked.take(suppress_boxes(np.array([0, len(self.boxes)]), ranked.boxes, threshold))
