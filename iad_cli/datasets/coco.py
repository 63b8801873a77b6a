"""This module reads and writes COCO's annotation files, and reads its lists of results."""

import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from msgspec import Raw, Struct

from iad_cli.core.arrays import Floats
from iad_cli.core.errors import IadError
from iad_cli.core.parallel import map_beside
from iad_cli.core.records import Dataset, Images
from iad_cli.datasets.coco_boxes import Annotation, Id, PlainAnnotation, add_annotations
from iad_cli.datasets.interface import DetectionRequest, Format, Provenance, Reader
from iad_cli.datasets.json_source import (
    DECODING_FAULTS,
    decode_blocks,
    decode_part,
    halve_list,
    is_json_list,
    read_json,
    stream_blocks,
)
from iad_cli.datasets.listing import Listing, ListingBuilder, id_text, join_listings, name_ids
from iad_cli.storage.files import write_text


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
    """They are decoded a block at a time, which takes a fifth of the memory."""


def read_coco(path: Path, scored: bool = False) -> Listing:
    """Read a full file: ground truth, or detections if it must be `scored`."""
    file = read_json(path, _File, "a COCO file")
    builder = ListingBuilder()
    images, names, sizes = _index_images(file.images, path)
    labels: dict[str, int] = {}
    for category in file.categories:
        label = builder.add_class(str(category.name))
        if labels.setdefault(id_text(category.id), label) != label:
            raise IadError(f"{path} gives two categories the id {category.id}.")

    what = f"{path}, annotation"
    add_annotations(
        builder,
        decode_blocks(file.annotations, PlainAnnotation, Annotation, what),
        find_image=lambda identifier: images.get(identifier, -1),
        find_class=lambda identifier: labels.get(identifier, -1),
        scored=scored,
        what=what,
    )
    listing = replace(builder.build(), images=names, sizes=sizes)
    return replace(listing, image_ids=images, class_ids=labels, ordered=True)


def read_coco_results(path: Path) -> Listing:
    """Read a list of results. Its `images` and `classes` are ids, which it does not explain."""
    if halves := halve_list(path):
        # To name a fault, or if the cut lies inside an item, the list is read again in one.
        with suppress(IadError, *DECODING_FAULTS):
            return join_listings(map_beside(partial(_read_half, path), halves, wanted=True))
    blocks = stream_blocks(path, PlainAnnotation, Annotation, "a list of COCO results", "result")
    return _list_results(blocks, path)


def _read_half(path: Path, half: range) -> Listing:
    return _list_results(decode_part(path, half, PlainAnnotation, Annotation), path)


def _list_results(blocks: Iterable[list[Any]], path: Path) -> Listing:
    builder, what = ListingBuilder(), f"{path}, result"
    add_annotations(builder, blocks, builder.add_image, builder.add_class, scored=True, what=what)
    return builder.build()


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


def _index_images(images: list[_Image], path: Path) -> tuple[dict[str, int], list[str], Floats]:
    """Return the index of each id, the I names, and the (I, 2) sizes, which may be zero."""
    ids = [id_text(image.id) for image in images]
    names = [image.file_name or key for image, key in zip(images, ids, strict=True)]
    indices = dict(zip(ids, range(len(ids)), strict=True))
    if min(len(indices), len(set(names))) < len(images):
        row = (pd.Index(ids).duplicated() | pd.Index(names).duplicated()).argmax()
        raise IadError(f"{path} lists the image {names[row]}, or its id {images[row].id}, twice.")
    widths, heights = [image.width for image in images], [image.height for image in images]
    sizes = np.column_stack([np.array(widths, float), np.array(heights, float)])
    sizes[~(sizes > 0).all(axis=1)] = 0
    return indices, names, sizes


def write_coco(dataset: Dataset, path: Path, provenance: Provenance | None = None) -> None:
    """Write ids that start at 1, and VOC's `difficult` as an extra field.

    The columns of a `provenance` become fields of the annotations, and `info` says what is missing.
    """
    extra = provenance.columns if provenance else {}
    info = provenance.to_info() if provenance else {}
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
    """Return the content of a COCO file, with images and classes numbered from 1."""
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
