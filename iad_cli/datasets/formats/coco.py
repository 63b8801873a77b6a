"""Reader and writer of COCO JSON, and reader of COCO result lists."""

import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from msgspec import Raw, Struct
from msgspec.json import Decoder

from iad_cli.core.arrays import Floats
from iad_cli.core.errors import IadError
from iad_cli.core.ids import Id, SourceIds, count_repeated, unique_ids
from iad_cli.core.names import split_of
from iad_cli.core.parallel import map_beside
from iad_cli.core.records import Dataset, Extra
from iad_cli.datasets.formats.coco_boxes import (
    CocoAnnotation,
    NamedAnnotation,
    PlainAnnotation,
    RotatedAnnotation,
    add_annotations,
)
from iad_cli.datasets.formats.foreign import foreign_json
from iad_cli.datasets.formats.interface import (
    ROBOFLOW_LAYOUT,
    DetectionRequest,
    Format,
    Provenance,
    Reader,
)
from iad_cli.datasets.formats.json_source import (
    DECODING_ERRORS,
    Schemas,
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
from iad_cli.datasets.notes import count_notes
from iad_cli.storage.files import write_text

_USUAL: Schemas = PlainAnnotation, CocoAnnotation
_OWN_FIELDS = "id", "image_id", "category_id", "bbox", "iscrowd", "difficult"


class _Image(Struct, gc=False):
    id: Id
    file_name: str | None = None
    coco_url: str | None = None
    width: float | None = None
    height: float | None = None
    not_exhaustive_category_ids: list[Id] | None = None

    @property
    def name(self) -> str:
        """File name. LVIS gives only a URL, which ends in a folder such as val2017 and the name."""
        if self.file_name or not self.coco_url:
            return self.file_name or id_text(self.id)
        *folders, file = self.coco_url.partition("?")[0].split("/")
        return "/".join([*(name for name in folders[-1:] if split_of(f"{name}/")), file])


class _Category(Struct):
    id: Id
    name: str | int
    supercategory: Any = None


class _Identified(Struct, gc=False):
    id: Any = None


class _File(Struct):
    images: list[_Image]
    categories: list[_Category]
    annotations: list[Raw] = []
    """Decoded one block at a time, which takes a fifth of the memory."""


def read_coco(path: Path, scored: bool = False, with_attributes: bool = False) -> Listing:
    """Read a full COCO file: as detections if `scored`, else as ground truth."""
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
        if key == root:  # A box uses the parent category, so it is a real class.
            labels[key] = builder.add_class(classes[key])
        return labels.get(key, -1)

    what = f"{path}, annotation"
    schemas = (RotatedAnnotation, RotatedAnnotation) if mentions_key(path, "rotation") else _USUAL
    blocks = decode_blocks(file.annotations, schemas, what)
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
        ids=SourceIds() if scored else _read_ids(file, with_attributes),
    )


def _read_ids(file: _File, with_attributes: bool) -> SourceIds:
    def plain(key: object) -> Id | None:
        is_whole = isinstance(key, float) and key.is_integer()
        return (int(key) if is_whole else key) if isinstance(key, Id) else None

    categories = {
        id_text(each.id): {
            "id": plain(each.id),
            "name": str(each.name),
            "supercategory": each.supercategory if isinstance(each.supercategory, str) else "",
        }
        for each in file.categories
    }
    decode = Decoder(_Identified).decode
    return SourceIds(
        categories=list(categories.values()),
        images=[plain(image.id) for image in file.images],
        objects=[plain(decode(item).id) for item in file.annotations],
        attributes=list(map(_further_fields, file.annotations)) if with_attributes else [],
    )


def _further_fields(item: Raw) -> dict[str, Any] | None:
    """Return what we do not write ourselves. A rotation is dropped, as the box now encloses it."""
    fields = {k: v for k, v in json.loads(bytes(item)).items() if k not in _OWN_FIELDS}
    if isinstance(attributes := fields.get("attributes"), dict) and attributes.get("rotation"):
        attributes["rotation"] = 0
    return fields or None


def _roboflow_root(categories: list[_Category]) -> str | None:
    """Return the id of the first category, if it is only there as the parent of all the others."""
    first, others = categories[:1], categories[1:]
    is_parent = others and all(other.supercategory == first[0].name for other in others)
    return "0" if is_parent and id_text(first[0].id) == "0" else None


def read_coco_results(path: Path) -> Listing:
    """Read a list of results. The listing's `images` and `classes` are ids, not names.

    A result's `file_name`, if it has one, replaces its `image_id`.
    """
    schemas = (NamedAnnotation, NamedAnnotation) if "file_name" in json_keys(path) else _USUAL
    if halves := halve_list(path):
        # On an error, or a cut inside an item, read the list again whole to get the item's number.
        with suppress(IadError, *DECODING_ERRORS):
            read_half = partial(_read_half, path, schemas)
            return join_listings(map_beside(read_half, halves, wanted=True))
    blocks = stream_blocks(path, schemas, "a list of COCO results", "result")
    return _list_results(blocks, path)


def _read_half(path: Path, schemas: Schemas, half: range) -> Listing:
    return _list_results(decode_part(path, half, schemas), path)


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
    typical = {"images", "categories", "annotations", "file_name", "coco_url", "category_id"}
    is_coco = len(keys & typical) > 1 or keys == {"images"}
    return is_coco and not foreign_json(keys) and not is_json_list(file)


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


def write_coco(dataset: Dataset, path: Path, provenance: Provenance | None = None) -> list[str]:
    """Write the boxes, with VOC's `difficult` as an extra field, and return any warnings.

    The columns of a `provenance` become fields of the annotations, and `info` says what is missing.
    """
    shapes = []
    for row, (_, _, box, difficult, crowd) in enumerate(dataset.objects.rows()):
        x, y, width, height = box[0], box[1], round(box[2] - box[0], 4), round(box[3] - box[1], 4)
        shapes.append(
            {
                "segmentation": [],
                "bbox": [x, y, width, height],
                "area": round(width * height, 4),
                "iscrowd": int(crowd),
                "difficult": int(difficult),
            }
            | dataset.ids.fields_of(row)
        )
    extra, info = (provenance.columns, provenance.to_info()) if provenance else ({}, {})
    return write_coco_shapes(dataset, shapes, extra, info, path)


def write_coco_shapes(
    dataset: Dataset,
    shapes: list[dict[str, Any]],
    extra: Extra,
    info: dict[str, object],
    path: Path,
) -> list[str]:
    """Write each object's shape and `extra` fields, under the source's ids or numbered from 1."""
    ids, images, objects = dataset.ids, dataset.images, dataset.objects
    image_ids = unique_ids(ids.images, len(images.names))
    categories, class_ids = ids.coco_categories(dataset.classes)
    listed: list[dict[str, Any]] = [
        {"id": key, "file_name": name, "width": width, "height": height}
        for key, name, (width, height) in zip(
            image_ids, images.names, images.sizes.round().astype(int).tolist(), strict=True
        )
    ]
    for image, label in dataset.incomplete.tolist():
        listed[image].setdefault("not_exhaustive_category_ids", []).append(class_ids[label])
    keys = unique_ids(ids.objects, len(shapes)), objects.image.tolist(), objects.label.tolist()
    annotations = [
        {"id": key, "image_id": image_ids[image], "category_id": class_ids[label], **shapes[row]}
        | {name: values[row] for name, values in extra.items()}
        for row, (key, image, label) in enumerate(zip(*keys, strict=True))
    ]
    content = {"images": listed, "categories": categories, "annotations": annotations}
    # Escaped to ASCII, as pycocotools opens files in the platform's own encoding.
    write_text(path, json.dumps({"info": info, "licenses": [], **content}))
    repeated = {
        "images": count_repeated(ids.images),
        "annotations": count_repeated(ids.objects),
        "categories": count_repeated([category["id"] for category in ids.categories]),
    }
    text = "Ids of {} that the source uses twice, replaced by new ones"
    return count_notes({text.format(what): count for what, count in repeated.items()})


COCO = Format(
    ".json",
    truth=Reader(
        lambda request: read_coco(request.path, False, request.as_existing),
        (".json",),
        _is_full_file,
    ),
    detections=Reader(read_coco_detections, (".json",), _is_detections),
    write=write_coco,
    is_for_training=True,
)
ROBOFLOW = Format(".json", write=write_coco, layout=ROBOFLOW_LAYOUT)
