"""A dialog walks along a series: its pair's proposals, thinned, with their features."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from iad_cli.core.arrays import (
    Bools,
    Floats,
    Ints,
    offsets_from_lengths,
    offsets_from_owners,
    owners,
    protect,
    take_groups,
)
from iad_cli.core.boxes import area
from iad_cli.core.parallel import for_group_blocks
from iad_cli.core.records import Proposals
from iad_cli.core.settings import Share
from iad_cli.core.suppression import suppress_boxes

FEATURES = ("score", "relative_area", "mean_score", "mean_minus_score", "top_minus_score")
"""The paper's features a) to e). Its f), the one-hot class, is `Series.labels`."""


@dataclass
class SeriesSettings:
    nms: Share | None = None
    """A proposal is dropped if its IoU with an earlier kept one is above this, or else alpha."""


@dataclass(frozen=True)
class Series:
    """The N proposals of P dialogs, each dialog's by falling score. None is truth.

    Attributes:
        offsets: (P + 1,) bounds each dialog's proposals.
        labels: (P,) is each dialog's class.
        sizes: (P, 2) is the width and height of each dialog's image.
        rows: (N,) is each proposal's row in the detector's `Proposals`.
        features: (N, 5) holds the `FEATURES`.
        boxes: (N, 4) holds x0, y0, x1, y1 in pixels.
    """

    offsets: Ints
    labels: Ints
    sizes: Floats
    rows: Ints
    features: Floats
    boxes: Floats

    def __post_init__(self) -> None:
        protect(self)

    @property
    def lengths(self) -> Ints:
        return np.diff(self.offsets)

    @property
    def scores(self) -> Floats:
        return self.features[:, 0]

    @property
    def proposal_labels(self) -> Ints:
        """Return the (N,) class of each proposal."""
        return np.repeat(self.labels, self.lengths)

    def take(self, dialogs: Ints) -> "Series":
        """Return the series of some `dialogs` alone."""
        offsets, kept = take_groups(self.offsets, dialogs)
        return Series(offsets, self.labels[dialogs], self.sizes[dialogs], *self._columns(kept))

    def keep(self, kept: Bools) -> "Series":
        """Return the series of all dialogs, with only the (N,) `kept` proposals."""
        offsets = offsets_from_owners(owners(self.offsets)[kept], len(self.labels))
        return Series(offsets, self.labels, self.sizes, *self._columns(np.flatnonzero(kept)))

    @classmethod
    def join(cls, parts: Sequence["Series"]) -> "Series":
        columns = [(p.lengths, p.labels, p.sizes, p.rows, p.features, p.boxes) for p in parts]
        lengths, *rest = map(np.concatenate, zip(*columns, strict=True))
        return cls(offsets_from_lengths(lengths), *rest)

    def _columns(self, proposals: Ints) -> tuple[Ints, Floats, Floats]:
        return self.rows[proposals], self.features.take(proposals, 0), self.boxes.take(proposals, 0)


def build_series(proposals: Proposals, sizes: Floats, labels: Ints, nms: float) -> Series:
    """Build the series of P pairs with (P, 2) image `sizes` and (P,) class `labels`."""
    rows = suppress_boxes(proposals.offsets, proposals.boxes, nms)
    return series_of_rows(proposals, rows, sizes, labels)


def series_of_rows(proposals: Proposals, rows: Ints, sizes: Floats, labels: Ints) -> Series:
    """Like `build_series`, given the rising `rows` that suppression has kept."""
    offsets = rows.searchsorted(proposals.offsets)
    features, boxes = np.empty((len(rows), len(FEATURES)), np.float32), np.empty((len(rows), 4))

    def describe(dialogs: slice, bounds: Ints) -> None:
        places, dialog = slice(bounds[0], bounds[-1]), owners(bounds)
        score = proposals.scores[rows[places]]
        boxes[places] = proposals.boxes.take(rows[places], axis=0)
        mean = np.bincount(dialog, score)[dialog] / np.diff(bounds)[dialog]
        relative_area = area(boxes[places]) / sizes[dialogs].prod(axis=1)[dialog]
        top = score[bounds[dialog] - bounds[0]]
        features[places] = np.stack([score, relative_area, mean, mean - score, top - score], axis=1)

    for_group_blocks(describe, offsets)
    return Series(offsets, labels, sizes, rows, features, boxes)
