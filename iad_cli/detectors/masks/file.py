"""Masks from another tool, read from a COCO results file, with their features."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from PIL import Image

from iad_cli.core.arrays import Floats, Ints, rows_by_group
from iad_cli.core.errors import IadError, require
from iad_cli.core.masks import Predicted, decode, mask_area, mask_box
from iad_cli.core.names import match_images
from iad_cli.core.progress import track
from iad_cli.core.records import Images, Numbering
from iad_cli.core.suppression import distinct_masks
from iad_cli.datasets.detections import Conventions, interpret, read_detections, read_numbering
from iad_cli.datasets.formats.coco_masks import read_segmentations
from iad_cli.datasets.source import check_size, existing
from iad_cli.detectors.class_names import ClassMap
from iad_cli.detectors.file import match_rows
from iad_cli.storage.files import digest, digest_path

SHAPE_CELLS = 7


@dataclass
class MaskFileSettings:
    path: str | None = None
    """A COCO results file with masks, to use instead of the segmenter."""
    features: str | None = None
    """A .npy file with one row per result. If unset, the masks' shapes are the features."""
    names: str | None = None
    """A file that names the results' ids. If unset, the dataset's names are used."""
    first_class: int | None = None
    """The number of the first class, if the file numbers the classes in their order."""
    prompts: Literal["detector", "boxes"] = "detector"
    """The boxes that prompt the segmenter: the strong detector's, or the dataset's own."""

    def __post_init__(self) -> None:
        is_prompted = self.prompts == "boxes"
        require(not (self.path and is_prompted), "masks.path", self.path, "unset with boxes")
        for key in ("features", "names"):
            value = getattr(self, key)
            require(self.path or not value, f"masks.{key}", value, "unset without masks.path")


class MaskFiles:
    def __init__(
        self,
        settings: MaskFileSettings,
        images: Images,
        classes: list[str],
        numbering: Numbering,
        mapping: ClassMap,
        nms: float,
    ) -> None:
        self.images, self.classes, self.mapping, self.nms = images, classes, mapping, nms
        self.path = _file("masks.path", str(settings.path), "a file of COCO results with masks")
        given = settings.features
        self.features = _file("masks.features", given, "a .npy file") if given else None
        if settings.names:
            names = _file("masks.names", settings.names, "a file of class names")
            numbering = read_numbering(names, numbering)
        self.numbering, self.conventions = numbering, Conventions(settings.first_class)
        self.recipe = {"masks": self.path.name, "classes": mapping, "nms": nms}
        contents = [digest_path(file) for file in (self.path, self.features) if file]
        self.key = digest(contents, vars(numbering), settings.first_class, self.recipe)
        self.notes: list[str] = []

    def predict(self) -> Predicted:
        try:
            listing = read_detections(self.path, "coco")
            listing = interpret(listing, self.numbering, self.conventions, self.path)
            image = match_images(listing.images, self.images.names)[listing.image]
            rows, label, notes = match_rows(
                listing, image, self.images, self.classes, self.mapping, self.path
            )
        except IadError as error:
            raise IadError(_with_our_keys(str(error))) from None
        if len(outside := np.flatnonzero((listing.scores < 0) | (listing.scores > 1))):
            raise IadError(f"{self.path}, result {outside[0] + 1}: its score is not from 0 to 1.")

        sizes = self.images.sizes[image[rows]]
        read = read_segmentations(self.path, rows, sizes)
        if None in read:
            raise IadError(f"{self.path}, result {rows[read.index(None)] + 1} has no segmentation.")
        kept = np.flatnonzero([mask_area(str(c), s) for c, s in zip(read, sizes, strict=True)])
        if len(kept) < len(rows):
            notes.append(f"Empty masks, dropped: {len(rows) - len(kept):,}.")
        counts, label, rows = [str(read[row]) for row in kept], label[kept], rows[kept]
        unique = self._distinct(counts, image[rows], label, listing.scores[rows])
        if duplicates := len(rows) - len(unique):
            notes.append(
                f"Masks that overlap a better one above segmenter.nms, dropped: {duplicates:,}."
            )
        counts, label, rows = [counts[row] for row in unique], label[unique], rows[unique]

        if self.features:
            features = _read_features(self.features, len(listing.scores))[rows]
        else:
            notes.append("masks.features is unset, so the masks are clustered by their shapes.")
            features = _shapes(counts, self.images.sizes[image[rows]])
        self.notes += map(_with_our_keys, notes)
        return Predicted(image[rows], label, counts, listing.scores[rows], features)

    def _distinct(self, counts: list[str], image: Ints, label: Ints, scores: Floats) -> Ints:
        kept = [np.zeros(0, dtype=int)]
        groups = rows_by_group(image, len(self.images.names))
        for size, rows in zip(self.images.sizes, groups, strict=True):
            masks = [counts[row] for row in rows], label[rows], scores[rows]
            kept.append(rows[distinct_masks(*masks, size, self.nms)] if len(rows) > 1 else rows)
        return np.sort(np.concatenate(kept))


def _with_our_keys(text: str) -> str:
    return re.sub(r"detector\.(names|first_class)", r"masks.\1", text)


def _file(key: str, value: str, valid: str) -> Path:
    path = existing(key, value, valid)
    if path.is_dir():
        raise IadError(f"{key}={value} is a folder. It must be {valid}.")
    check_size(path)
    return path


def _read_features(path: Path, results: int) -> Floats:
    try:
        features = np.lib.format.open_memmap(path, mode="r")
    except ValueError as error:
        raise IadError(f"{path} is not an array of numbers from numpy.save: {error}.") from None
    shape = features.shape
    if len(shape) < 2 or shape[0] != results or 0 in shape[1:] or features.dtype.kind not in "fiub":
        raise IadError(
            f"{path} holds {features.dtype} of shape {shape}, and should hold a row of numbers"
            f" for each of the {results:,} results."
        )
    rows = np.asarray(features, dtype=np.float32).reshape(results, np.prod(shape[1:]))
    if len(faulty := np.flatnonzero(~np.isfinite(rows).all(axis=1))):
        raise IadError(f"{path}, row {faulty[0] + 1}: expected finite numbers.")
    return rows


def _shapes(counts: list[str], sizes: Floats) -> Floats:
    """Describe each mask by a coarse picture of it in its box, and the box's log size."""
    shapes = np.zeros((len(counts), SHAPE_CELLS**2 + 2), dtype=np.float32)
    for row in track(range(len(counts)), "Describing the masks"):
        x0, y0, x1, y1 = mask_box(counts[row], sizes[row]).astype(int)
        inside = Image.fromarray(decode(counts[row], sizes[row])[y0:y1, x0:x1].astype(np.float32))
        coarse = inside.resize((SHAPE_CELLS, SHAPE_CELLS), Image.Resampling.BOX)
        shapes[row] = np.append(np.asarray(coarse), np.log(inside.size))
    return shapes
