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
from iad_cli.core.names import split_of
from iad_cli.core.parallel import map_beside
from iad_cli.core.records import Dataset, Images
from iad_cli.datasets.coco_boxes import (
    Annotation,
    Id,
    NamedAnnotation,
    PlainAnnotation,
    TurnedAnnotation,
    add_annotations,
)
from iad_cli.datasets.foreign import foreign_json
from iad_cli.datasets.interface import DetectionRequest, Format, Provenance, Reader
from iad_cli.datasets.json_source import (
    DECODING_FAULTS,
    decode_blocks,
    decode_part,
    halve_list,
    is_json_list,
    json_keys,
    mentions_key,
    read_json,
    stream_blocks,
)
from iad_cli.datasets.listing import Listing, ListingBuilder, id_text, join_listings
from iad_cli.storage.files import write_text

_USUAL = PlainAnnotation, Annotation


class _Image(Struct, gc=False):
    id: Id
    file_name: str | None = None
    coco_url: str | None = None
    width: float | None = None
    height: float | None = None
    not_exhaustive_category_ids: list[Id] | None = None

    @property
    def name(self) -> str:
        """LVIS gives only a link, which ends in a folder such as val2017 and the file's name."""
        if self.file_name or not self.coco_url:
            return self.file_name or id_text(self.id)
        *folders, file = self.coco_url.partition("?")[0].split("/")
        return "/".join([*(name for name in folders[-1:] if split_of(f"{name}/")), file])


class _Category(Struct):
    id: Id
    name: str | int
    supercategory: Any = None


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
    classes: dict[str, str] = {}
    for category in file.categories:
        if classes.setdefault(id_text(category.id), str(category.name)) != str(category.name):
            raise IadError(f"{path} gives two categories the id {category.id}.")
    root = _roboflow_root(file.categories)
    labels = {key: builder.add_class(name) for key, name in classes.items() if key != root}

    def find_class(key: str) -> int:
        if key == root:  # It is a class after all, as a box has it.
            labels[key] = builder.add_class(classes[key])
        return labels.get(key, -1)

    what = f"{path}, annotation"
    kinds: Any = [TurnedAnnotation] * 2 if mentions_key(path, "rotation") else _USUAL
    blocks = decode_blocks(file.annotations, kinds[0], kinds[1], what)
    add_annotations(builder, blocks, lambda key: images.get(key, -1), find_class, scored, what)
    listing = builder.build()
    incomplete = [
        (index, labels[key])
        for index, image in enumerate(file.images)
        for key in map(id_text, image.not_exhaustive_category_ids or ())
        if key in labels
    ]
    return replace(
        listing,
        images=names,
        sizes=sizes,
        box_form="xywh",
        class_order=listing.classes,
        image_ids=images,
        class_ids=labels,
        incomplete=np.array(incomplete, dtype=int).reshape(-1, 2),
    )


def _roboflow_root(categories: list[_Category]) -> str | None:
    """Return the id of the first category, if it is only there as the parent of all the others."""
    first, others = categories[:1], categories[1:]
    is_parent = others and all(other.supercategory == first[0].name for other in others)
    return "0" if is_parent and id_text(first[0].id) == "0" else None


def read_coco_results(path: Path) -> Listing:
    """Read a list of results. Its `images` and `classes` are ids, which it does not explain.

    Where a result has a `file_name`, that stands for its image.
    """
    kinds: Any = [NamedAnnotation] * 2 if "file_name" in json_keys(path) else _USUAL
    if halves := halve_list(path):
        # To name a fault, or if the cut lies inside an item, the list is read again in one.
        with suppress(IadError, *DECODING_FAULTS):
            return join_listings(map_beside(partial(_read_half, path, kinds), halves, wanted=True))
    blocks = stream_blocks(path, kinds[0], kinds[1], "a list of COCO results", "result")
    return _list_results(blocks, path)


def _read_half(path: Path, kinds: Any, half: range) -> Listing:
    return _list_results(decode_part(path, half, *kinds), path)


def _list_results(blocks: Iterable[list[Any]], path: Path) -> Listing:
    builder, what = ListingBuilder(), f"{path}, result"
    add_annotations(builder, blocks, builder.add_image, builder.add_class, scored=True, what=what)
    return replace(builder.build(), box_form="xywh", numbered="ids")


def read_coco_detections(request: DetectionRequest) -> Listing:
    """Read a full file with scores, or a list of results."""
    path = request.path
    return read_coco_results(path) if is_json_list(path) else read_coco(path, scored=True)


def _is_full_file(file: Path) -> bool:
    keys = json_keys(file)
    marks = {"images", "categories", "annotations", "file_name", "coco_url", "category_id"}
    is_marked = len(keys & marks) > 1 or keys == {"images"}
    return is_marked and not foreign_json(keys) and not is_json_list(file)


def _is_detections(file: Path) -> bool:
    keys = json_keys(file)
    return _is_full_file(file) or (is_json_list(file) and (not keys or "image_id" in keys))


def _index_images(images: list[_Image], path: Path) -> tuple[dict[str, int], list[str], Floats]:
    """Return the index of each id, the I names, and the (I, 2) sizes, which may be zero."""
    ids = [id_text(image.id) for image in images]
    names = [image.name for image in images]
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
                "segmentation": [],
                "bbox": [x, y, width, height],
                "area": round(width * height, 4),
                "iscrowd": int(crowd),
                "difficult": int(difficult),
                **{name: values[number - 1] for name, values in extra.items()},
            }
        )
    content = coco_content(dataset.images, dataset.classes, annotations, info)
    for image, label in dataset.incomplete.tolist():
        content["images"][image].setdefault("not_exhaustive_category_ids", []).append(label + 1)
    # Escaped to ASCII, as pycocotools opens files in the platform's own encoding.
    write_text(path, json.dumps(content))


def coco_content(
    images: Images, classes: Sequence[str], annotations: list[Any], info: dict[str, object]
) -> dict[str, Any]:
    """Return the content of a COCO file, with images and classes numbered from 1."""
    sized = zip(images.names, images.sizes.round().tolist(), strict=True)
    return {
        "info": info,
        "licenses": [],
        "images": [
            {"id": number, "file_name": name, "width": int(width), "height": int(height)}
            for number, (name, (width, height)) in enumerate(sized, start=1)
        ],
        "categories": [
            {"id": n, "name": name, "supercategory": ""} for n, name in enumerate(classes, start=1)
        ],
        "annotations": annotations,
    }


COCO = Format(
    ".json",
    truth=Reader(lambda request: read_coco(request.path), (".json",), _is_full_file),
    detections=Reader(read_coco_detections, (".json",), _is_detections),
    write=write_coco,
)
