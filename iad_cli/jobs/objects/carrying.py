"""The boxes of a clip's finished frames, carried to the frames between them as candidates."""

import numpy as np

from iad_cli.core.arrays import Bools, Floats, Ints
from iad_cli.core.boxes import area, iou
from iad_cli.core.clips import Clips
from iad_cli.engine.annotations import Annotations
from iad_cli.engine.candidates import CARRIED, Candidates
from iad_cli.engine.image_state import corners

REACH = 32
"""Boxes are carried over at most this many frames."""
SAME_OBJECT = 0.1
"""Two frames' boxes can be of one object from this IoU on."""


def carry(image: int, clips: Clips, annotations: Annotations, is_trusted: Bools) -> Candidates:
    """Interpolate between the nearest frames before and after. A box with no partner is copied.

    Only frames count that were finished before this one was begun, so that its candidates can be
    worked out again for learning.
    """
    if not (place := clips.find(image)):
        return Candidates.none()
    frames, times, at = place
    begun = min((each.id for each in annotations.state(image).annotations), default=np.inf)
    near = np.arange(max(at - REACH, 0), min(at + REACH + 1, len(frames)))
    near = near[is_trusted[frames[near]] & (annotations.ending[frames[near]] < begun)]
    sides = [*near[near < at][-1:].tolist(), *near[near > at][:1].tolist()]
    if not sides:
        return Candidates.none()
    kept = [annotations.state(int(frames[side])).boxes for side in sides]
    boxes, labels = list(map(corners, kept)), [np.array([a.label for a in k], int) for k in kept]
    nearness = [1 / np.sqrt(abs(side - at)) for side in sides]
    parts, partners = [], [np.zeros(0, dtype=int)] * len(sides)
    if len(sides) == 2:
        *partners, overlap = _match(boxes, labels)
        share = (times[at] - times[sides[0]]) / (times[sides[1]] - times[sides[0]])
        between = (1 - share) * boxes[0][partners[0]] + share * boxes[1][partners[1]]
        score = 1 - (1 - overlap) ** 4 / 2  # an object that hardly moves goes before a detection
        parts.append(
            _candidates(image, between, labels[0][partners[0]], score, max(nearness), overlap)
        )
    for own, classes, paired, strength in zip(boxes, labels, partners, nearness, strict=True):
        rows = np.setdiff1d(np.arange(len(own)), paired)
        score = np.full(len(rows), strength * (0.4 if len(sides) == 2 else 0.8))
        parts.append(_candidates(image, own[rows], classes[rows], score, strength, 0 * score))
    return Candidates.join(parts)


def _match(boxes: list[Floats], labels: list[Ints]) -> tuple[Ints, Ints, Floats]:
    """Return the rows of two frames' boxes that are of one object, and their IoUs."""
    from scipy.optimize import linear_sum_assignment

    overlap = iou(boxes[0][:, None], boxes[1]) * (labels[0][:, None] == labels[1])
    sizes = area(boxes[0])[:, None] / area(boxes[1])
    first, second = linear_sum_assignment(overlap * np.minimum(sizes, 1 / sizes), maximize=True)
    is_pair = overlap[first, second] >= SAME_OBJECT
    return first[is_pair], second[is_pair], overlap[first, second][is_pair]


def _candidates(
    image: int, boxes: Floats, labels: Ints, score: Floats, nearness: float, overlap: Floats
) -> Candidates:
    count, fit = len(boxes), np.stack([score, score], axis=1)
    about = np.ones(count), np.full(count, CARRIED), fit, np.full(count, 0.9 * nearness)
    return Candidates(np.full(count, image), boxes, labels, *about, overlap, np.zeros(count))
