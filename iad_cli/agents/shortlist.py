"""IAD-Plus's features: the first proposals of each series, and how they relate."""

from dataclasses import dataclass

import numpy as np

from iad_cli.core.arrays import Bools, Floats, Ints
from iad_cli.core.boxes import area, iou
from iad_cli.engine.dialogs.series import Series

LENGTH = 10
FEATURE_COUNT = 22
BORDER = 0.02
"""A box touches the image's border if it is within this share of the image's side."""


@dataclass(frozen=True)
class Shortlist:
    """The first K proposals of D dialogs that have proposals, padded where there are fewer.

    Attributes:
        labels: (D,) is each dialog's class.
        proposals: (D, K) indexes the series' proposals.
        real: (D, K) is false for the padding.
        strength: (D, K) is the score as a share of the top one.
        overlap: (D, K, K) holds the proposals' IoUs with each other.
        static: (D, K, FEATURE_COUNT - 3) holds the features that no answer changes.
    """

    labels: Ints
    proposals: Ints
    real: Bools
    strength: Floats
    overlap: Floats
    static: Floats

    def features(self, dialogs: Ints, rejected: Bools) -> tuple[Floats, Bools]:
        """Return a row of features for each open proposal, and (len(dialogs), K) which are open."""
        is_open = self.real[dialogs] & ~rejected
        row, rank = is_open.nonzero()
        with_rejected = self.overlap[dialogs[row], rank] * rejected[row]
        history = with_rejected.max(axis=1), with_rejected.sum(axis=1), rejected.sum(axis=1)[row]
        features = np.column_stack([self.static[dialogs[row], rank], *history])
        return features.astype(np.float32), is_open

    def labels_of(self, chosen: Bools) -> Ints:
        """Return the class of each of the (D, K) `chosen` proposals."""
        return self.labels[chosen.nonzero()[0]]


def build_shortlist(series: Series, dialogs: Ints) -> Shortlist:
    lengths = (series.offsets[dialogs + 1] - series.offsets[dialogs])[:, None]
    rank = np.arange(LENGTH)
    proposals, real = series.offsets[dialogs, None] + np.minimum(rank, lengths - 1), rank < lengths
    score, pixels = series.features[proposals, 0], series.boxes[proposals].astype(np.float32)
    boxes = pixels / np.tile(series.sizes[dialogs].astype(np.float32), 2)[:, None]
    sides = np.maximum(pixels[..., 2:] - pixels[..., :2], 1e-3)

    above_floor = score - np.minimum(score[:, -1:], 0) + 1e-9  # scores may be negative
    strength = above_floor / above_floor[:, :1] * real
    # From here on, axis 1 is the proposal that is described and axis 2 another of its dialog.
    size = area(boxes) + 1e-9
    with np.errstate(invalid="ignore"):
        overlap = np.nan_to_num(iou(boxes[:, :, None], boxes[:, None]))
    shared = overlap * (size[:, :, None] + size[:, None]) / (1 + overlap)
    covers, covered = shared / size[:, None], shared / size[:, :, None]
    weight = strength[:, None] * (rank[:, None] != rank)

    features = {
        "score": score,
        "top score": score[:, :1],
        "strength": strength,
        "strength of all": strength.sum(axis=1, keepdims=True),
        "strength of the next": np.roll(strength * (rank > 0), -1, axis=1) / (strength + 1e-9),
        "rank": rank,
        "area": np.log(size),
        "area against the leaders": np.log(size / (size * strength).max(axis=1, keepdims=True)),
        "shorter side": np.log(sides.min(axis=2)),
        "aspect": np.log(sides[..., 0] / sides[..., 1]),
        "borders touched": (np.dstack([boxes[..., :2], 1 - boxes[..., 2:]]) < BORDER).sum(axis=2),
        "off centre": abs(boxes[..., :2] + boxes[..., 2:] - 1).max(axis=2),
        "overlap with earlier ones": (overlap * (rank[:, None] > rank)).max(axis=2),
        "closest rival": (weight * overlap).max(axis=2),
        "agreement": (weight * overlap).sum(axis=2),
        "covers another": (weight * covers).max(axis=2),
        "covers others": (weight * covers**2).sum(axis=2),
        "inside another": (weight * covered).max(axis=2),
        "inside others": (weight * covered**2).sum(axis=2),
    }
    static = np.stack(np.broadcast_arrays(*features.values()), axis=2, dtype=np.float32)
    return Shortlist(series.labels[dialogs], proposals, real, strength, overlap, static)
