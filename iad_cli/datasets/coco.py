"""COCO: annotation files, which may carry scores, and lists of results."""

import json
from collections.abc import Sequence
from dataclasses import replace
from math import isfinite
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import Raw, Struct

from iad_cli.core.boxes import xyxy_from_xywh
from iad_cli.core.errors import IadError
from iad_cli.core.progress import track
from iad_cli.core.records import Dataset, Images
from iad_cli.datasets.interface import DetectionRequest, Format, Provenance, Reader
from iad_cli.datasets.json_source import decode_items, is_json_list, read_json
from iad_cli.datasets.listing import Listing, ListingBuilder, id_text, name_ids
from iad_cli.storage.files import write_text

Id = int | float | str


class _Image(Struct, gc=False):
    id: Id
    file_name: str | None = None
    width: float | None = None
    height: float | None = None


class _Category(Struct):
    id: Id
    name: str | int


class _File(Struct):
    images: list[_Image]
    categories: list[_Category]
    annotations: list[Raw] = []
    """Decoded one at a time, which takes a fifth of the memory."""


class _Annotation(Struct, gc=False):
    image_id: Id
    category_id: Id
    bbox: list[float] | None = None
    segmentation: Raw = Raw(b"null")
    score: float | None = None
    iscrowd: bool | float | None = None
    difficult: bool | float | None = None


class Rle(Struct):
    size: tuple[int, int]
    counts: str | list[int]


def read_coco(path: Path, scored: bool = False) -> Listing:
    """Read a full file: ground truth, or detections if it must be `scored`."""
    file = read_json(path, _File, "a COCO file")
    builder = ListingBuilder()
    images: dict[str, int] = {}
    labels: dict[str, int] = {}
    for image in file.images:
        name = image.file_name or id_text(image.id)
        if id_text(image.id) in images or builder.has_image(name):
            raise IadError(f"{path} lists the image {name}, or its id {image.id}, twice.")
        images[id_text(image.id)] = builder.add_image(name, image.width or 0, image.height or 0)
    for category in file.categories:
        label = builder.add_class(str(category.name))
        if labels.setdefault(id_text(category.id), label) != label:
            raise IadError(f"{path} gives two categories the id {category.id}.")

    items = decode_items(
        track(file.annotations, "Reading boxes"), _Annotation, f"{path}, annotation"
    )
    for place, item in items:
        image_index, label_index = (
            images.get(id_text(item.image_id)),
            labels.get(id_text(item.category_id)),
        )
        if image_index is None or label_index is None:
            key = "image_id" if image_index is None else "category_id"
            raise IadError(f"{place}: its {key} {getattr(item, key)} is not listed in the file.")
        _add(builder, image_index, label_index, item, scored, place)
    listing = builder.build()
    boxes = xyxy_from_xywh(listing.boxes)
    return replace(listing, boxes=boxes, image_ids=images, class_ids=labels, ordered=True)


def read_coco_results(path: Path) -> Listing:
    """Read a list of results. Its `images` and `classes` are ids, which it does not explain."""
    builder = ListingBuilder()
    results = read_json(path, list[Raw], "a list of COCO results")
    for place, item in decode_items(
        track(results, "Reading boxes"), _Annotation, f"{path}, result"
    ):
        image, label = (
            builder.add_image(id_text(item.image_id)),
            builder.add_class(id_text(item.category_id)),
        )
        _add(builder, image, label, item, True, place)
    listing = builder.build()
    return replace(listing, boxes=xyxy_from_xywh(listing.boxes))


def read_coco_detections(request: DetectionRequest) -> Listing:
    """Read a full file with scores, or a list of results, whose ids are turned into names."""
    path, numbering = request.path, request.numbering
    if not is_json_list(path):
        return read_coco(path, scored=True)
    listing = read_coco_results(path)
    if not numbering.class_ids and listing.classes and all(map(str.isdigit, listing.classes)):
        raise IadError(
            f"{path} gives classes as ids, and the ground truth has no such ids. Set"
            " detector.names to the COCO file that lists them, or to a file of names from id 0."
        )
    images = name_ids(listing.images, numbering.image_ids)
    return replace(listing, images=images, classes=name_ids(listing.classes, numbering.class_ids))


def _add(
    builder: ListingBuilder, image: int, label: int, item: _Annotation, scored: bool, place: str
) -> None:
    if scored and item.score is None:
        raise IadError(f"{place} has no score, which a detection needs.")
    box, score = item.bbox or _box_of_mask(item.segmentation, place), item.score or 0
    if len(box) != 4 or not isfinite(sum(box) + score):
        raise IadError(f"{place}: expected a bbox of four finite numbers and a finite score.")
    builder.add_box(image, label, box, score, bool(item.difficult), bool(item.iscrowd))


def _box_of_mask(segmentation: Raw, place: str) -> list[float]:
    """Return x, y, width and height round polygons or a run-length encoded mask."""
    from pycocotools import mask as rle

    kind: Any = list[list[float]] | Rle | None
    _, mask = next(decode_items([segmentation], kind, f"{place}, segmentation"))
    try:
        if isinstance(mask, Rle):
            stated = {"size": list(mask.size), "counts": mask.counts}
            packed = stated if isinstance(mask.counts, str) else rle.frPyObjects(stated, *mask.size)
            return list(rle.toBbox(packed))
        points = np.concatenate(mask or []).reshape(-1, 2)
        return [*points.min(axis=0), *np.ptp(points, axis=0)]
    except (ValueError, OverflowError):
        raise IadError(f"{place} has no bbox, and no segmentation that gives one.") from None


def write_coco(dataset: Dataset, path: Path, provenance: Provenance | None = None) -> None:
    """Write ids that start at 1, and VOC's `difficult` as an extra field.

    The columns of a `provenance` become fields of the annotations, and `info` says what is missing.
    """
    extra = provenance.columns if provenance else {}
    info: dict[str, object] = {}
    if provenance:
        info = {"complete": not provenance.incomplete, "description": provenance.incomplete or ""}
    annotations = []
    for number, (image, label, box, difficult, crowd) in enumerate(dataset.objects.rows(), start=1):
        x, y, width, height = box[0], box[1], round(box[2] - box[0], 4), round(box[3] - box[1], 4)
        annotations.append(
            {
                "id": number,
                "image_id": image + 1,
                "category_id": label + 1,
                "bbox": [x, y, width, height],
                "area": round(width * height, 4),
                "iscrowd": int(crowd),
                "difficult": int(difficult),
                **{name: values[number - 1] for name, values in extra.items()},
            }
        )
    # Escaped to ASCII, as pycocotools opens files in the platform's own encoding.
    write_text(path, json.dumps(coco_content(dataset.images, dataset.classes, annotations, info)))


def coco_content(
    images: Images, classes: Sequence[str], annotations: list[Any], info: dict[str, object]
) -> dict[str, Any]:
    sized = zip(images.names, images.sizes.round().tolist(), strict=True)
    return {
        "info": info,
        "images": [
            {"id": number, "file_name": name, "width": int(width), "height": int(height)}
            for number, (name, (width, height)) in enumerate(sized, start=1)
        ],
        "categories": [{"id": n, "name": name} for n, name in enumerate(classes, start=1)],
        "annotations": annotations,
    }


COCO = Format(
    ".json",
    truth=Reader(lambda request: read_coco(request.path), (".json",)),
    detections=Reader(read_coco_detections, (".json",)),
    write=write_coco,
)
