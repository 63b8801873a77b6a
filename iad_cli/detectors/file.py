"""Detections that were made elsewhere, matched with a dataset's pairs."""

from pathlib import Path

import numpy as np

from iad_cli.core.arrays import offsets_from_lengths, owners, take_groups
from iad_cli.core.errors import IadError, some_of
from iad_cli.core.files import digest_path
from iad_cli.core.limits import MAX_PROPOSALS_PER_PAIR
from iad_cli.core.names import match_images
from iad_cli.core.records import Detected, Pairs, Proposals
from iad_cli.datasets.listing import Listing
from iad_cli.datasets.source import existing
from iad_cli.datasets.voc import read_voc_results
from iad_cli.detectors.class_names import match_classes
from iad_cli.detectors.settings import ClassMap, FileSettings


class DetectionFiles:
    """The file detector. Of the dataset it keeps the pairs and the names, and no box."""

    def __init__(self, settings: FileSettings, pairs: Pairs) -> None:
        self.settings, self.pairs = settings, pairs
        self.path = existing("detector.path", str(settings.path), "a file or folder of detections")
        self.name = settings.name or self.path.resolve().name
        self.key = digest_path(self.path)

    def detect(self) -> Detected:
        listing = read_voc_results(self.path)
        return match_detections(listing, self.pairs, self.settings.classes, self.path)


def match_detections(listing: Listing, pairs: Pairs, classes: ClassMap, source: Path) -> Detected:
    """Keep the detections of each pair's image and class, and count all the others."""
    assert listing.scores is not None
    image = match_images(listing.images, pairs.images.names)[listing.image]
    matches = match_classes(pairs.classes, listing.classes, classes)
    known_class = np.isin(listing.label, [index for match in matches for index in match])

    notes = []
    for what, known, names, codes, ours in (
        ("an image", image >= 0, listing.images, listing.image, pairs.images.names),
        ("a class", known_class, listing.classes, listing.label, pairs.classes),
    ):
        if not known.all():
            strangers = some_of(names[code] for code in np.unique(codes[~known]))
            if not known.any():
                raise IadError(
                    f"No detection in {source} is of {what} of the dataset."
                    f" It names {strangers}; the dataset has {some_of(ours)}."
                )
            notes.append(
                f"Detections of {what} that the dataset lacks: {(~known).sum():,} ({strangers})."
            )

    rows, pair = _assign(listing, image, matches, pairs)
    if len(pair) and (most := np.bincount(pair)).max() > MAX_PROPOSALS_PER_PAIR:
        worst = most.argmax()
        raise IadError(
            f"{source} has {most[worst]:,} boxes for {pairs.classes[pairs.label[worst]]} in"
            f" {pairs.images.names[pairs.image[worst]]}, over the limit of"
            f" {MAX_PROPOSALS_PER_PAIR:,} a pair. Keep the best-scored ones."
        )
    sizes = pairs.images.sizes[pairs.image]
    proposals = Proposals.collect(sizes, pair, listing.boxes[rows], listing.scores[rows])
    if empty := len(rows) - len(proposals.scores):
        notes.append(f"Detections with no area inside their image, dropped: {empty:,}.")
    return Detected(proposals, tuple(notes))


def _assign(
    listing: Listing, image: np.ndarray, matches: list[list[int]], pairs: Pairs
) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows that belong to a pair, in file order, and their pairs.

    A row comes more than once if its class stands for several of the dataset's.
    """
    served: list[list[int]] = [[] for _ in listing.classes]
    for label, match in enumerate(matches):
        for index in match:
            served[index].append(label)
    offsets = offsets_from_lengths(np.array([len(labels) for labels in served], dtype=int))
    taken, entries = take_groups(offsets, listing.label)
    rows = owners(taken)
    labels = np.array([label for labels in served for label in labels], dtype=int)
    pair = pairs.find(image[rows], labels[entries])
    return rows[pair >= 0], pair[pair >= 0]
