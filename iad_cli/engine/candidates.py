"""The boxes that a dialog about a whole image may ask about, each with its likeliest class."""

from dataclasses import dataclass, replace

import numpy as np

from iad_cli.core.arrays import Bools, Columns, Floats, Ints, offsets_from_owners
from iad_cli.core.boxes import iou, scale_to_pixels
from iad_cli.core.suppression import suppress, suppress_in_one_image
from iad_cli.detectors.findings import Findings

DENSE, QUERY, START, CARRIED = SOURCES = range(4)
"""A box comes from the dense head, the pretrained detector, the detector that starts a job, or
another frame of its clip."""
DUPLICATE_IOU = 0.8
"""Of two boxes that overlap more than this, only the better is a candidate."""
MIN_SCORE = 0.02


@dataclass(frozen=True)
class Candidates(Columns):
    """N proposed boxes, by image and then by falling score.

    Attributes:
        image: (N,) The index of each box's image.
        boxes: (N, 4) x0, y0, x1, y1 in pixels.
        labels: (N,) The likeliest class.
        class_probability: (N,) The probability of that class, if the box is on an object.
        source: (N,) One of `SOURCES`.
        fit: (N, 2) The detector's probability of reaching IoU 0.5, and 0.7, with an object.
        strength: (N,) The first stage's score, or how near a carried box's frame is, from 0 to 1.
        steadiness: (N,) How little the box changes in a mirror or between frames, from 0 to 1.
        support: (N,) The best score of a similar box from another source.
    """

    image: Ints
    boxes: Floats
    labels: Ints
    class_probability: Floats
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
        return self.quality * self.class_probability

    @property
    def are_distinct(self) -> Bools:
        """Tell which boxes are each of another object, however much they overlap."""
        return np.asarray(self.source == CARRIED)

    def merged(self) -> "Candidates":
        """Return one image's boxes from all sources in order, without low scores and duplicates."""
        found = self.take(np.argsort(-self.quality, kind="stable"))
        found = found.take(np.maximum(found.quality, found.strength / 10) >= MIN_SCORE)
        support = np.zeros(len(found.boxes))
        for source in SOURCES:
            ours, others = found.source == source, found.take(found.source != source)
            alike = iou(found.boxes[ours, None], others.boxes) >= 0.7
            support[ours] = (alike * others.quality).max(axis=1, initial=0)
        return replace(found, support=support).suppressed(DUPLICATE_IOU)

    def suppressed(self, threshold: float) -> "Candidates":
        """Return those that overlap no earlier one of their image by more than `threshold`."""
        if (self.image == self.image[:1]).all():
            return self.take(suppress_in_one_image(self.boxes, threshold, self.are_distinct))
        boxes, distinct = self.boxes, self.are_distinct

        def overlap(a: Ints, b: Ints) -> Floats:
            return iou(boxes[a], boxes[b]) * ~(distinct[a] & distinct[b])

        return self.take(suppress(offsets_from_owners(self.image, 0), overlap, threshold))
