"""Reading detections of any format, with their ids and indices turned into names."""

from dataclasses import replace
from pathlib import Path

from iad_cli.core.errors import IadError
from iad_cli.core.records import Numbering
from iad_cli.datasets.coco import read_coco, read_coco_results
from iad_cli.datasets.csv_table import read_csv
from iad_cli.datasets.formats import tell_detection_format
from iad_cli.datasets.json_source import is_json_list
from iad_cli.datasets.listing import Listing
from iad_cli.datasets.voc import read_voc_results
from iad_cli.datasets.yolo import read_yolo_detections
from iad_cli.datasets.yolo_layout import read_names


def read_detections(path: Path, stated: str | None, numbering: Numbering) -> Listing:
    """Read detections, whose numbers mean what `numbering` says."""
    form, path = tell_detection_format(path, stated)
    match form:
        case "voc":
            return read_voc_results(path)
        case "csv" | "openimages":
            listing = read_csv(path, fractions=form == "openimages", scored=True)
            if set(listing.classes) & set(numbering.class_order):
                return listing
            return replace(listing, classes=_look_up(listing.classes, numbering.class_ids))
        case "coco" if is_json_list(path):
            return _name_results(read_coco_results(path), numbering, path)
        case "coco":
            return read_coco(path, scored=True)
    listing = read_yolo_detections(path, form)
    if listing.classes and not numbering.class_order:
        raise IadError(
            f"{path} gives classes as indices, and the labels list no classes in order. Set"
            " detector.names to the detector's data.yaml, or to a file of names from index 0."
        )
    indices = {str(index): name for index, name in enumerate(numbering.class_order)}
    return replace(listing, classes=_look_up(listing.classes, indices))


def read_numbering(path: Path, of_dataset: Numbering) -> Numbering:
    """Read what a detector's numbers mean from a COCO file, or a list of class names from 0."""
    if path.suffix.lower() == ".json":
        listing = read_coco(path)
        return listing.numbering(listing.classes)
    names = read_names(path)
    return Numbering(names, of_dataset.image_ids, {str(i): name for i, name in enumerate(names)})


def _name_results(listing: Listing, numbering: Numbering, path: Path) -> Listing:
    if not numbering.class_ids and listing.classes and all(map(str.isdigit, listing.classes)):
        raise IadError(
            f"{path} gives classes as ids, and the ground truth has no such ids. Set"
            " detector.names to the COCO file that lists them, or to a file of names from id 0."
        )
    images = _look_up(listing.images, numbering.image_ids)
    return replace(listing, images=images, classes=_look_up(listing.classes, numbering.class_ids))


def _look_up(ids: list[str], table: dict[str, str]) -> list[str]:
    """Name the ids. If the table knows none, they may be names already."""
    if table.keys().isdisjoint(ids):
        return ids
    return [table.get(identifier, f"id {identifier}") for identifier in ids]
