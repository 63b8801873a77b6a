"""Detections of any format are read here, with their ids and indices turned into names."""

from pathlib import Path

from iad_cli.core.records import Numbering
from iad_cli.datasets.coco import read_coco
from iad_cli.datasets.interface import DetectionRequest
from iad_cli.datasets.listing import Listing
from iad_cli.datasets.recognition import choose_format
from iad_cli.datasets.yolo_layout import read_names


def read_detections(path: Path, stated: str | None, numbering: Numbering) -> Listing:
    """Read detections in the `stated` or recognised format. `numbering` names their numbers."""
    _, form, path = choose_format(path, stated, "detections")
    assert form.detections
    return form.detections.read(DetectionRequest(path, numbering, bool(stated)))


def read_numbering(path: Path, of_dataset: Numbering) -> Numbering:
    """Read what a detector's numbers mean from a COCO file, or a list of class names from 0."""
    if path.suffix.lower() == ".json":
        listing = read_coco(path)
        return listing.numbering(listing.classes)
    names = read_names(path)
    return Numbering(names, of_dataset.image_ids, {str(i): name for i, name in enumerate(names)})
