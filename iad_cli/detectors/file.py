"""Detections from another tool, matched with a dataset's pairs."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import ClassVar

import numpy as np

from iad_cli.core.arrays import Bools, Floats, Ints, offsets_from_lengths, owners, take_groups
from iad_cli.core.boxes import BoxForm, scale_to_pixels
from iad_cli.core.errors import IadError, require, some_of
from iad_cli.core.limits import MAX_PROPOSALS_PER_PAIR
from iad_cli.core.names import match_images
from iad_cli.core.records import Detected, Detections, Images, Numbering, Pairs, Proposals
from iad_cli.datasets.detections import (
    Conventions,
    ImageIds,
    interpret,
    read_detections,
    read_numbering,
)
from iad_cli.datasets.formats.table import FORMATS, check_detection_format
from iad_cli.datasets.listing import Listing
from iad_cli.datasets.source import check_size, existing, files_under
from iad_cli.detectors.base import ClassMapSettings, Detector, Request
from iad_cli.detectors.class_names import ClassMap, match_classes
from iad_cli.storage.files import digest, digest_path
from iad_cli.storage.source_digest import digest_source

FEW_MATCHED = 0.5
"""Warn if a smaller share of pairs is in images with detections, or of those has a proposal."""

_ADVICE = {
    "an image": "Are dataset.split and detector.format right? For text with the class first and"
    " corners in pixels, that is corner-text.",
    "a class": "detector.names can name class numbers, detector.first_class says where they start,"
    " and detector.classes can map names.",
}


@dataclass
class FileSettings(ClassMapSettings):
    FILES: ClassVar = ("path", "names")

    path: str | None = None
    format: str | None = None
    names: str | None = None
    """A file that names the class numbers. If unset, the dataset's names are used."""
    first_class: int | None = None
    """The number of the first class, if the file numbers the classes in their order."""
    boxes: BoxForm | None = None
    """The meaning of a box's four numbers, if it differs from the format's rule."""
    image_ids: ImageIds | None = None
    """Whether `image_id` in COCO results is an id of the ground truth or an image's name."""

    @property
    def conventions(self) -> Conventions:
        return Conventions(self.first_class, self.boxes, self.image_ids)

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.path, "detector.path", self.path, "the file or folder of detections")
        check_detection_format(self.format)


class FileDetector(Detector):
    """Reader of a file of detections. It knows the dataset's pairs and ids, but no box."""

    Settings = FileSettings

    @cached_property
    def path(self) -> Path:
        path = existing("detector.path", self.settings.path, "a file or folder of detections")
        for file in (path, *files_under(path, "")):
            check_size(file)
        return path

    @cached_property
    def numbering(self) -> Numbering:
        if self.settings.names is None:
            return self.request.numbering
        names = existing("detector.names", self.settings.names, "a file of class names")
        return read_numbering(names, self.request.numbering)

    @property
    def name(self) -> str:
        return str(self.settings.name or self.path.resolve().name)

    @property
    def origin(self) -> str:
        return f"read from {self.path}"

    def fingerprint(self) -> str:
        """Digest the file, and the code of all plug-in formats, as any of them may read it."""
        readers = list(map(digest_source, FORMATS.plug_in_modules()))
        return digest(self.path.name, digest_path(self.path), vars(self.numbering), readers)

    def read(self) -> Listing:
        """Return the detections with their ids and indices as the file has them."""
        return read_detections(self.path, self.settings.format)

    def propose(self) -> Detected:
        return self.match(self.read(), self.pairs, self.settings.conventions)

    def match(self, listing: Listing, pairs: Pairs, conventions: Conventions) -> Detected:
        """Return the proposals for some `pairs`, reading a `listing` with these `conventions`."""
        named = interpret(listing, self.numbering, conventions, self.path)
        mapping, labelled = self.settings.classes, self.request.labelled
        return match_detections(named, pairs, mapping, self.path, labelled)

    def everything(self) -> Detections:
        """Return the boxes as in the file: not clipped, and also those that belong to no pair."""
        listing = interpret(self.read(), self.numbering, self.settings.conventions, self.path)
        images, classes, mapping = self.pairs.images, self.pairs.classes, self.settings.classes
        image = match_images(listing.images, images.names)[listing.image]
        rows, label, _ = match_rows(listing, image, images, classes, mapping, self.path)
        boxes = _pixels(listing, rows, image, images)
        return Detections(image[rows], label, boxes, listing.scores[rows])


class ListedDetector(FileDetector):
    """Detections that are already in memory. `detector.path` is only their name."""

    def __init__(self, settings: FileSettings, request: Request, listing: Listing) -> None:
        super().__init__(settings, request)
        self.listing, self.path = listing, Path(str(settings.path))

    def fingerprint(self) -> str:
        found = self.listing
        columns = found.sizes, found.image, found.label, found.boxes, found.scores
        return digest(found.images, found.classes, *columns, vars(self.numbering))

    def read(self) -> Listing:
        return self.listing


def match_detections(
    listing: Listing, pairs: Pairs, classes: ClassMap, source: Path, labelled: bool
) -> Detected:
    """Keep the detections of each pair's image and class, and count all the others."""
    listing.check_numbers(source)
    image_of = match_images(listing.images, pairs.images.names)
    image = image_of[listing.image]
    rows, label, notes = match_rows(listing, image, pairs.images, pairs.classes, classes, source)
    # Usually every row counts once, and then none is copied.
    chosen = slice(None) if np.array_equal(rows, np.arange(len(image))) else rows
    pair = pairs.find(image[chosen], label)
    counts = np.bincount(pair + 1, minlength=len(pairs) + 1)[1:]
    if counts[worst := counts.argmax()] > MAX_PROPOSALS_PER_PAIR:
        raise IadError(
            f"{source} has {counts[worst]:,} boxes for {pairs.classes[pairs.label[worst]]} in"
            f" {pairs.images.names[pairs.image[worst]]}, over the limit of"
            f" {MAX_PROPOSALS_PER_PAIR:,} a pair. Keep the best-scored ones."
        )
    boxes = _pixels(listing, chosen, image, pairs.images)
    proposals = Proposals.collect(pairs.sizes, pair, boxes, listing.scores[chosen])

    if empty := counts.sum() - len(proposals.scores):
        notes.append(f"Detections with no area inside their image, dropped: {empty:,}.")
    stated = (image_of >= 0) & listing.sizes.all(axis=1) & (not listing.fractions)
    if resized := (listing.sizes != pairs.images.sizes[image_of]).any(axis=1)[stated].sum():
        notes.append(f"Images with another size in {source.name} than in the dataset: {resized:,}.")
    looked_at = np.isin(pairs.image, image_of[np.flatnonzero(np.bincount(listing.image))])
    if not len(image):
        notes.append(f"{source.name} holds no detection, so every box is drawn.")
    elif looked_at.mean() < FEW_MATCHED:
        unseen = len(np.unique(pairs.image[~looked_at]))
        notes.append(f"Annotated images with no detection: {unseen:,}. Is dataset.split right?")
    if labelled and np.count_nonzero(counts) < FEW_MATCHED * looked_at.sum():
        notes.append(
            f"Only {np.count_nonzero(counts):,} of {len(pairs):,} pairs have a proposal. The likely"
            " cause is a class order or class names other than the dataset's: set detector.names"
            " to the detector's own list of classes, or map them with detector.classes."
        )
    is_ignored = np.zeros(len(image), dtype=bool)
    is_ignored[chosen] = True
    is_ignored[rows[pair >= 0]] = False
    return Detected(proposals, tuple(notes), int(is_ignored.sum()))


def match_rows(
    listing: Listing,
    image: Ints,
    images: Images,
    classes: list[str],
    mapping: ClassMap,
    source: Path,
) -> tuple[Ints, Ints, list[str]]:
    """Return the rows with a known `image` and class, their classes, and notes on the rest."""
    matches = match_classes(classes, listing.classes, mapping, complete=False)
    matched = [index for match in matches for index in match]
    known_class = np.isin(np.arange(len(listing.classes)), matched)[listing.label]
    notes = [
        *listing.tell(),
        *_note_unknown("an image", image >= 0, listing.images, listing.image, images.names, source),
        *_note_unknown("a class", known_class, listing.classes, listing.label, classes, source),
    ]
    rows, label = _by_class(listing, matches)
    if (image < 0).any():
        rows, label = rows[image[rows] >= 0], label[image[rows] >= 0]
    return rows, label, notes


def _note_unknown(
    what: str, known: Bools, names: list[str], codes: Ints, expected: list[str], source: Path
) -> list[str]:
    """Return a note on the detections that are not `known`. Raise if none is known."""
    if known.all():
        return []
    unknown = some_of(names[code] for code in np.unique(codes[~known]))
    if not known.any():
        raise IadError(
            f"No detection in {source} is of {what} of the dataset."
            f" It names {unknown}; the dataset has {some_of(expected)}. {_ADVICE[what]}"
        )
    return [f"Detections of {what} that the dataset lacks: {(~known).sum():,} ({unknown})."]


def _pixels(listing: Listing, rows: Ints | slice, image: Ints, images: Images) -> Floats:
    """Return the boxes of some `rows`, in pixels. `image` has a value for every row."""
    boxes = listing.boxes[rows]
    return (
        scale_to_pixels(boxes, images.sizes[image[rows]]).round(4) if listing.fractions else boxes
    )


def _by_class(listing: Listing, matches: list[list[int]]) -> tuple[Ints, Ints]:
    """Return the rows that are of a class of the dataset, in file order, and that class.

    A row comes more than once if its class stands for several of the dataset's.
    """
    matched: list[list[int]] = [[] for _ in listing.classes]
    for label, match in enumerate(matches):
        for index in match:
            matched[index].append(label)
    offsets = offsets_from_lengths(np.array([len(labels) for labels in matched], dtype=int))
    labels = np.array([label for labels in matched for label in labels], dtype=int)
    if (np.diff(offsets) == 1).all():
        return np.arange(len(listing.label)), labels[listing.label]
    taken, entries = take_groups(offsets, listing.label)
    return owners(taken), labels[entries]
