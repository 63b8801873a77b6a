"""Reading of detections in any format, and mapping of their ids and indices to names."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np

from iad_cli.core.boxes import BoxForm, reread
from iad_cli.core.errors import IadError
from iad_cli.core.names import has_image_suffix, match_images
from iad_cli.core.records import Numbering
from iad_cli.datasets.discovery.recognition import Recogniser
from iad_cli.datasets.formats.coco import read_coco
from iad_cli.datasets.formats.interface import DetectionRequest
from iad_cli.datasets.formats.yolo_names import read_names
from iad_cli.datasets.listing import Listing

ImageIds = Literal["ids", "names"]


@dataclass(frozen=True)
class Conventions:
    """Settings for a detections file that does not follow its format's defaults.

    Attributes:
        first_class: Number of the first class. The others follow in order.
        boxes: Meaning of the four numbers of a box.
        image_ids: Whether a result's `image_id` is a ground-truth id or an image name.
    """

    first_class: int | None = None
    boxes: BoxForm | None = None
    image_ids: ImageIds | None = None


def read_detections(path: Path, stated: str | None) -> Listing:
    """Read detections in the `stated` or detected format. Ids and indices are not yet named."""
    reading = Recogniser(path, "detections", "detector").choose(stated)
    assert reading.form.detections
    listing = reading.form.detections.read(DetectionRequest(reading.path, bool(stated)))
    return replace(listing, notes=(*reading.notes, *listing.notes))


def read_numbering(path: Path, of_dataset: Numbering) -> Numbering:
    """Read what a detector's numbers mean from a COCO file, or a list of class names from 0."""
    if path.suffix.lower() == ".json":
        listing = read_coco(path)
        return listing.numbering(listing.classes)
    names = read_names(path)
    class_ids = {str(index): name for index, name in names.by_index.items()}
    return Numbering(names.order, of_dataset.image_ids, class_ids, is_ordered=True)


def interpret(
    listing: Listing, numbering: Numbering, conventions: Conventions, source: Path
) -> Listing:
    """Replace the ids and indices in detections with names, and add a note for each guess."""
    if conventions.boxes:
        listing = replace(listing, boxes=reread(listing.boxes, listing.box_form, conventions.boxes))
    named = _name_classes(listing, numbering, conventions.first_class, source)
    if listing.numbered != "ids" or conventions.image_ids == "names":
        return named
    ids, known = listing.images, numbering.image_ids
    if conventions.image_ids is None and _are_stems(ids, known):
        note = f"The image_ids in {source.name} all match image names, and are read as names."
        return replace(named, notes=(*named.notes, note))
    return replace(named, images=_name_ids(ids, known))


def _name_classes(
    listing: Listing, numbering: Numbering, first: int | None, source: Path
) -> Listing:
    given, order = listing.classes, numbering.class_order
    is_named = listing.numbered == "cells" and first is None and set(given) & set(order)
    if listing.numbered == "names" or is_named or not given:
        return listing
    if not all(name.isdecimal() and len(name) < 19 for name in given):
        return replace(listing, classes=_name_ids(given, numbering.class_ids))

    numbers, notes = list(map(int, given)), listing.notes
    if first is None and (first := _guess_first(listing, numbers, numbering, source)) is not None:
        notes += (
            f"The classes in {source.name} are assumed to count from {first}, which is {order[0]}."
            " detector.first_class sets that.",
        )
    if first is None and listing.numbered != "indices":
        if listing.numbered == "ids" and _first_id(numbering) == 0 and 0 not in numbers:
            notes += (
                f"No detection in {source.name} has the class 0. If it counts from 1, as"
                " Ultralytics does since December 2024, set detector.first_class=1.",
            )
        return replace(listing, classes=_name_ids(given, numbering.class_ids), notes=notes)
    if not order:
        raise IadError(
            f"{source} gives classes as indices, and the labels list no classes in order. Set"
            " detector.names to the detector's data.yaml, or to a file of names from index 0."
        )
    names = {str(number): name for number, name in enumerate(order, start=first or 0)}
    return replace(listing, classes=_name_ids(list(map(str, numbers)), names), notes=notes)


def _guess_first(
    listing: Listing, numbers: list[int], numbering: Numbering, source: Path
) -> int | None:
    """Guess the number of the first class, or return None if the format's default applies.

    Ultralytics counts a custom dataset's classes from 1 since December 2024, and did from 0
    before. Only its newer releases put a `file_name` beside a result.
    """
    count, is_results = len(numbering.class_order), listing.numbered == "ids"
    fitting = [first for first in (0, 1) if first <= min(numbers) and max(numbers) < count + first]
    if listing.numbered == "indices":
        # A model that was trained on Roboflow's COCO export counts its parent category as 0.
        return 1 if fitting == [1] and _first_id(numbering) == 1 else None
    if is_results and len(fitting) == 2 and all(map(has_image_suffix, listing.images)):
        fitting = [1]
    if numbering.class_ids:
        own = _first_id(numbering)
        return fitting[0] if own in (0, 1) and fitting == [1 - own] else None
    if not is_results:
        return None
    if not (numbering.is_ordered and fitting):
        raise IadError(
            f"{source} gives classes as ids, and the ground truth has no such ids. Set"
            " detector.names to the COCO file that lists them, or to the detector's data.yaml or"
            " list of names."
        )
    if len(fitting) == 2:
        raise IadError(
            f"The classes in {source} could count from 0 or from 1. Set detector.first_class=0 or"
            " detector.first_class=1. Ultralytics counts from 1 since December 2024."
        )
    return fitting[0]


def _first_id(numbering: Numbering) -> int | None:
    """Return 0 or 1 if the class ids count up from that number, else None."""
    for first in (0, 1):
        counted = {str(n): name for n, name in enumerate(numbering.class_order, start=first)}
        if counted == numbering.class_ids:
            return first
    return None


def _are_stems(ids: list[str], known: dict[str, str]) -> bool:
    """Check that only some `ids` are `known` ids, but all of them match an image's stem."""
    if known.keys() >= set(ids) or known.keys().isdisjoint(ids):
        return False
    return bool(np.all(match_images(ids, list(known.values())) >= 0))


def _name_ids(ids: list[str], names: dict[str, str]) -> list[str]:
    """Return the name of each id. If `names` knows none of them, they may be names already."""
    if names.keys().isdisjoint(ids):
        return ids
    return [names.get(key, key if has_image_suffix(key) else f"id {key}") for key in ids]
