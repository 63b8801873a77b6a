"""Detections that hardly fit the truth are more often misread than bad. This finds out how."""

from dataclasses import replace
from typing import Any, get_args

import numpy as np

from iad_cli.core.arrays import Floats
from iad_cli.core.boxes import BoxForm
from iad_cli.core.errors import IadError
from iad_cli.core.records import Dataset, Proposals
from iad_cli.datasets.listing import Listing
from iad_cli.detectors.base import Detector
from iad_cli.detectors.file import FileDetector
from iad_cli.simulation.annotator import Truth

FITS = 0.5
"""A proposal fits at this IoU."""
SAMPLE = 500
"""The number of the file's images on which other readings are tried."""
NEXT_TO_NONE, FEWEST_PAIRS = 0.05, 5
FAR_MORE, LEAD = 2, 0.2
"""Another reading must fit more pairs: by this factor, and by this share of all."""

_CHANGES: dict[str, tuple[str, tuple[object, ...]]] = {
    "first_class": ("the classes shifted by one", (0, 1, -1, 2)),
    "boxes": ("the boxes read another way", get_args(BoxForm)),
    "image_ids": ("the images matched another way", ("names", "ids")),
}


def misreading_warnings(
    dataset: Dataset, detector: Detector, proposals: Proposals, iou: Floats | None = None
) -> list[str]:
    """Return a note if the `proposals` for the dataset's pairs, of this (N,) `iou`, hardly fit."""
    iou = Truth(dataset).proposal_iou(proposals) if iou is None else iou
    fitting, proposed = _count_fitting(proposals, iou), np.count_nonzero(np.diff(proposals.offsets))
    if FAR_MORE * fitting > len(dataset.pairs):
        return []
    if isinstance(detector, FileDetector) and (notes := find_better_reading(dataset, detector)):
        return notes
    if proposed < FEWEST_PAIRS or fitting >= NEXT_TO_NONE * proposed:
        return []
    advice = (
        "Are the detections of these images, at their own size? detector.format, detector.boxes"
        " and detector.names say how to read them."
        if isinstance(detector, FileDetector)
        else "Are the true boxes read rightly, and the classes among the detector's?"
    )
    return [
        f"The first proposal fits an object in only {fitting:,} of {proposed:,} pairs. {advice}"
        " `iad inspect --sheet boxes.jpg` draws both."
    ]


def find_better_reading(
    dataset: Dataset,
    detector: FileDetector,
    section: str = "detector",
    keys: tuple[str, ...] = tuple(_CHANGES),
) -> list[str]:
    """Return a note that names the one of these `keys` by which far more detections would fit."""
    listing, truth = detector.read(), Truth(dataset)
    listing = listing.take_images(
        np.arange(len(listing.images)) % (len(listing.images) // SAMPLE + 1) == 0
    )

    def score(**change: object) -> tuple[int, int]:
        return _try_reading(dataset, truth, detector, listing, change)

    tried = {(key, value): score(**{key: value}) for key in keys for value in _CHANGES[key][1]}
    (key, value), (best, pairs) = max(tried.items(), key=lambda item: item[1][0])
    now, _ = score()
    if not best or best < max(FAR_MORE * now, now + LEAD * pairs):
        return []
    change = _CHANGES[key][0]
    if key == "boxes" and str(value).index("y") < str(value).index("x"):
        change = "the axes swapped"
    return [
        f"{detector.path.name} seems misread. Of {pairs:,} pairs, the first proposal fits an object"
        f" in {now / pairs:.0%}, and would in {best / pairs:.0%} with {change}. Set"
        f" {section}.{key}={value}."
    ]


def _try_reading(
    dataset: Dataset, truth: Truth, detector: FileDetector, listing: Listing, change: dict[str, Any]
) -> tuple[int, int]:
    """Return how many pairs' first proposals fit, and how many pairs lie in images with any."""
    pairs, conventions = dataset.pairs, replace(detector.settings.conventions, **change)
    try:
        proposals = detector.match(listing, pairs, conventions).proposals
    except IadError:
        return 0, 0
    seen = pairs.image[np.diff(proposals.offsets) > 0]
    fitting = _count_fitting(proposals, truth.proposal_iou(proposals))
    return fitting, int(np.isin(pairs.image, seen).sum())


def _count_fitting(proposals: Proposals, iou: Floats) -> int:
    first = proposals.offsets[:-1][np.diff(proposals.offsets) > 0]
    return int(np.count_nonzero(iou[first] >= FITS))
