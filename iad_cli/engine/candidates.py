"""The boxes that a dialog about a whole image may ask about, each with its likeliest class."""

from dataclasses import dataclass, replace

import numpy as np

from iad_cli.core.arrays import Columns, Floats, Ints, offsets_from_owners
from iad_cli.core.boxes import iou, scale_to_pixels
from iad_cli.core.suppression import suppress_boxes
from iad_cli.detectors.findings import Findings

DENSE, QUERY, START = SOURCES = range(3)
"""A box is the dense head's, the pretrained detector's, or that of the detector of the start."""
SAME_BOX = 0.8
"""Of two boxes that overlap more than this, only the better is a candidate."""
MIN_SCORE = 0.02


@dataclass(frozen=True)
class Candidates(Columns):
    """These are N boxes, by image and then by falling score. None is truth.

    Attributes:
        image: (N,) indexes the job's images. Each image is one dialog.
        boxes: (N, 4) holds x0, y0, x1, y1 in pixels.
        labels: (N,) is each box's class.
        class_chance: (N,) is the chance of that class, if the box is on an object.
        source: (N,) is one of `SOURCES`.
        fit: (N, 2) is the detector's chance of reaching IoU 0.5, and 0.7, with an object.
        strength: (N,) is the first stage's score, from 0 to 1.
        steadiness: (N,) says, from 0 to 1, how little the box changes in a mirror.
        support: (N,) is the best score of a box that is much the same, from another source.
    """

    image: Ints
    boxes: Floats
    labels: Ints
    class_chance: Floats
    source: Ints
    fit: Floats
    strength: Floats
    steadiness: Floats
    support: Floats

    @classmethod
    def of_findings(cls, image: int, size: Floats, found: Findings) -> "Candidates":
        """Return the few-shot detector's boxes in an image of this (2,) `size`."""
        count, source = len(found.boxes), np.where(found.is_query, QUERY, DENSE)
        named = found.classes.argmax(axis=1), found.classes.max(axis=1)
        boxes, judged = scale_to_pixels(found.boxes, size), (found.strength, found.steadiness)
        return cls(
            np.full(count, image), boxes, *named, source, found.fit, *judged, np.zeros(count)
        )

    @classmethod
    def of_start(cls, image: int, boxes: Floats, labels: Ints, scores: Floats) -> "Candidates":
        """Return another detector's boxes in an image, whose `scores` are from 0 to 1."""
        count, fit = len(boxes), np.stack([scores, scores], axis=1)
        images, source, ones = np.full(count, image), np.full(count, START), np.ones(count)
        return cls(images, boxes, labels, ones, source, fit, scores, ones, np.zeros(count))

    @classmethod
    def none(cls) -> "Candidates":
        return cls.of_start(0, np.zeros((0, 4)), np.zeros(0, dtype=int), np.zeros(0))

    @property
    def quality(self) -> Floats:
        """Return each box's score, whatever its class."""
        return self.fit.mean(axis=1)

    @property
    def scores(self) -> Floats:
        return self.quality * self.class_chance

    def merged(self) -> "Candidates":
        """Return one image's boxes from all sources in order, without the hopeless and copies."""
        found = self.take(np.argsort(-self.quality, kind="stable"))
        found = found.take(np.maximum(found.quality, found.strength / 10) >= MIN_SCORE)
        support = np.zeros(len(found.boxes))
        for source in SOURCES:
            ours, others = found.source == source, found.take(found.source != source)
            alike = iou(found.boxes[ours, None], others.boxes) >= 0.7
            support[ours] = (alike * others.quality).max(axis=1, initial=0)
        return replace(found, support=support).suppressed(SAME_BOX)

    def suppressed(self, threshold: float) -> "Candidates":
        """Return those that overlap no earlier one of their image by more than `threshold`."""
        offsets = offsets_from_owners(self.image, 0)
        return self.take(suppress_boxes(offsets, self.boxes, threshold))
