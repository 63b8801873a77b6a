"""The likely errors of an image's labels, by a detector that has not learnt from that image."""

from dataclasses import dataclass

import numpy as np

from iad_cli.core.arrays import Columns, Floats, Ints
from iad_cli.core.boxes import area, intersection, iou
from iad_cli.core.suppression import suppress_in_one_image
from iad_cli.engine.annotations import NONE, REFUSED, ItemState
from iad_cli.engine.candidates import Candidates
from iad_cli.engine.image_state import ON_OBJECT, corners

KINDS = "missing", "loose", "misnamed", "doubled"
MISSING, LOOSE, MISNAMED, DOUBLED = range(len(KINDS))
MIN_SCORE = 0.01
SOFTNESS = 0.04
"""The width in IoU of the step from a box that is loose to one that fits."""
UNSUPPORTED, UNSUPPORTED_WEIGHT = 0.2, 0.02
"""A box with no candidate near it has this score, which weighs as much as a weak candidate."""
SAME_OBJECT = 0.5


@dataclass(frozen=True)
class Suspects(Columns):
    """N possible errors, each with a `score` from 0 to 1.

    Attributes:
        kind: (N,) Indexes `KINDS`.
        row: (N,) The existing label that is in doubt, or -1 for a missing one.
        boxes: (N, 4) Its box, or else the detector's, and so for the `labels`.
        suggested: (N, 4) The detector's box for that object, or NaN, with `suggested_labels`.
    """

    image: Ints
    kind: Ints
    score: Floats
    row: Ints
    boxes: Floats
    labels: Ints
    suggested: Floats
    suggested_labels: Ints

    @classmethod
    def none(cls) -> "Suspects":
        return _missing_labels(ItemState(0), Candidates.none())


def find_suspects(state: ItemState, found: Candidates, alpha: float) -> Suspects:
    """Return the suspects among what nobody has judged. Without candidates, only doubles show."""
    both = Suspects.join([_wrong_labels(state, found, alpha), _missing_labels(state, found)])
    return both.take(both.score >= MIN_SCORE)


def _wrong_labels(state: ItemState, found: Candidates, alpha: float) -> Suspects:
    """Each candidate votes on the box that it overlaps most. A box has its likeliest fault."""
    from scipy.special import expit

    boxes, count = corners(state.boxes), len(state.boxes)
    labels = np.array([each.label for each in state.boxes], dtype=int)
    rows = np.array([a.candidate if a.source == "existing" else NONE for a in state.boxes], int)
    overlap = iou(boxes[:, None], found.boxes)
    is_nearest = overlap >= overlap.max(axis=0, initial=0) - 0.1
    votes = found.quality**2 * is_nearest * _ramp(overlap, 0.05, 0.25)
    fits, is_alike = expit((overlap - alpha) / SOFTNESS), labels[:, None] == found.labels
    support = (found.quality * overlap * np.where(is_alike, 1, 0.8)).max(axis=1, initial=0)

    against = (votes * (1 - fits)).max(axis=1, initial=0)
    total = against + (votes * fits).max(axis=1, initial=0) * 2 + UNSUPPORTED_WEIGHT
    loose = (against**2 + UNSUPPORTED * UNSUPPORTED_WEIGHT * bool(len(found.boxes))) / total

    on_it = found.quality**2 * _ramp(overlap, ON_OBJECT, 0.6)
    other = (on_it * ~is_alike * found.class_probability**2).sum(axis=1)
    misnamed = other / (on_it.sum(axis=1) + 5 * UNSUPPORTED_WEIGHT)

    twins = iou(boxes[:, None], boxes)
    twins = np.where(labels[:, None] == labels, _ramp(twins, 0.45, 0.8), _ramp(twins, 0.65, 0.95))
    rank = np.argsort(np.lexsort((-np.arange(count), support, rows < 0)))  # the better one stays
    doubled = 0.95 * (twins * (rank[:, None] < rank)).max(axis=1, initial=0)

    scores = np.stack([np.zeros(count), loose, misnamed, doubled], axis=1)
    best = np.c_[np.full(count, 1e-9), votes].argmax(axis=1)
    suggested = np.r_[np.full((1, 4), np.nan), found.boxes][best], np.r_[NONE, found.labels][best]
    about = np.full(count, state.item), scores.argmax(axis=1), scores.max(axis=1, initial=0)
    return Suspects(*about, rows, boxes, labels, *suggested).take(rows >= 0)


def _missing_labels(state: ItemState, found: Candidates) -> Suspects:
    """A candidate is suspect as far as no box, and no rejection, is on its object."""
    boxes, refused = corners(state.boxes), corners(state.having(*REFUSED))
    ours = found.boxes[:, None]
    boxed = iou(ours, boxes).max(axis=1, initial=0)
    nested = intersection(ours, boxes) / np.minimum(area(ours), area(boxes))
    score = found.fit[:, 0] * (1 - _ramp(boxed, 0.2, SAME_OBJECT))
    score *= 1 - 0.8 * _ramp(nested.max(axis=1, initial=0), 0.6, 0.9)
    score *= 1 - _ramp(iou(ours, refused).max(axis=1, initial=0), ON_OBJECT, 0.6)
    rows = np.flatnonzero(score >= MIN_SCORE)
    rows = rows[np.argsort(-(score * found.quality)[rows], kind="stable")]
    rows = rows[suppress_in_one_image(found.boxes[rows], ON_OBJECT)]
    image, kind, row = (np.full(len(rows), value) for value in (state.item, MISSING, NONE))
    shown = found.boxes[rows], found.labels[rows]
    return Suspects(image, kind, score[rows], row, *shown, *shown)


def _ramp(values: Floats, low: float, high: float) -> Floats:
    return ((values - low) / (high - low)).clip(0, 1)
