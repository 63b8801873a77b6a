"""Conversion of COCO annotations and results to listing columns, one block at a time."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import chain
from math import isfinite, nan
from struct import pack
from typing import Annotated, Any, NamedTuple

import msgspec
import numpy as np
import pandas as pd
from msgspec import Meta, Raw, Struct
from numpy.typing import NDArray

from iad_cli.core.arrays import Bools, Floats, Ints
from iad_cli.core.boxes import enclose_rotated, xyxy_from_xywh
from iad_cli.core.errors import IadError
from iad_cli.core.ids import Id
from iad_cli.datasets.formats.json_source import decode_item
from iad_cli.datasets.listing import ListingBuilder, id_text

_PLAIN_LIMIT = 2.0**53
"""Below this size a float holds every whole number exactly, and sums stay finite."""

_Number = Annotated[float, Meta(gt=-_PLAIN_LIMIT, lt=_PLAIN_LIMIT)]


class Rle(Struct):
    """A run-length encoded mask. `size` is height and width."""

    size: tuple[int, int]
    counts: str | list[int]


Segmentation = list[list[float]] | Rle | None


class CocoAnnotation(Struct, gc=False):
    """An annotation or a result, in any supported form."""

    image_id: Id
    category_id: Id
    bbox: list[float] | None = None
    poly: list[float] | None = None
    """Ultralytics gives an oriented box by its corners."""
    segmentation: Raw = Raw(b"null")
    score: float | None = None
    iscrowd: bool | float | None = None
    difficult: bool | float | None = None


class NamedAnnotation(CocoAnnotation):
    """A result with `file_name`. Ultralytics' `image_id` is the stem, maybe another image's id."""

    file_name: str | None = None

    def __post_init__(self) -> None:
        self.image_id = self.file_name or self.image_id


class RotatedAnnotation(CocoAnnotation):
    """A rotated box from CVAT, which writes the unrotated box and the angle as an attribute."""

    attributes: Any = None

    def __post_init__(self) -> None:
        degrees = self.attributes.get("rotation") if isinstance(self.attributes, dict) else 0
        if isinstance(degrees, int | float) and degrees and self.bbox and len(self.bbox) == 4:
            x, y, w, h = self.bbox
            centre = x + w / 2, y + h / 2
            x0, y0, x1, y1 = enclose_rotated([x, y, x + w, y + h], degrees % 360, centre)
            self.bbox = [x0, y0, x1 - x0, y1 - y0]


class _PlainBox(Struct, array_like=True, forbid_unknown_fields=True, gc=False):
    x: _Number
    y: _Number
    width: _Number
    height: _Number


class PlainAnnotation(Struct, gc=False):
    """The usual form of a `CocoAnnotation`, which has only numbers and is faster to read."""

    image_id: _Number
    category_id: _Number
    bbox: _PlainBox
    score: _Number = nan
    iscrowd: _Number = 0.0
    difficult: _Number = 0.0


class _Columns(NamedTuple):
    """Columns of N items. NaN marks a missing box or a missing required score."""

    image_ids: NDArray[Any]
    class_ids: NDArray[Any]
    boxes: Floats
    scores: Floats
    crowd: Bools
    difficult: Bools


def add_annotations(
    builder: ListingBuilder,
    blocks: Iterable[list[Any]],
    find_image: Callable[[str], int],
    find_class: Callable[[str], int],
    scored: bool,
    what: str,
) -> None:
    """Add `blocks` of plain or general annotations. Errors name an item as `what` and its number.

    `find_image` and `find_class` return the index for an id, or -1 if the file does not list it. An
    item is handled one by one only if it may be invalid or its box must come from its mask.
    """
    class_index = cache(lambda identifier: find_class(id_text(identifier)))
    for items in filter(None, blocks):
        is_plain = isinstance(items[0], PlainAnnotation)
        columns = _plain_columns(items, scored) if is_plain else _columns(items, scored)
        image = _indices(columns.image_ids, lambda identifier: find_image(id_text(identifier)))
        label = _indices(columns.class_ids, class_index)
        boxes, scores = columns.boxes, columns.scores
        is_valid = (image >= 0) & (label >= 0) & (abs(scores) < _PLAIN_LIMIT)
        if not is_plain:
            is_valid &= (abs(boxes) < _PLAIN_LIMIT).all(axis=1)
        for row in np.flatnonzero(~is_valid).tolist():
            place = f"{what} {len(builder) + row + 1}"
            if min(image[row], label[row]) < 0:
                key = "image_id" if image[row] < 0 else "category_id"
                identifier = id_text(getattr(items[row], key))
                raise IadError(f"{place}: its {key} {identifier} is not listed in the file.")
            if scored and (is_plain or items[row].score is None):
                raise IadError(f"{place} has no score, which a detection needs.")
            boxes[row] = _checked_box(items[row], place)
        builder.add_boxes(
            image, label, xyxy_from_xywh(boxes), scores, columns.difficult, columns.crowd
        )


def _plain_columns(items: list[PlainAnnotation], scored: bool) -> _Columns:
    """Extract the columns without a Python loop over the items.

    MessagePack writes every float in eight bytes, so the encoded items are records of one size,
    which NumPy reads in place.
    """
    record, encoded = _plain_record(), msgspec.msgpack.encode(items)
    records = np.frombuffer(encoded, record, offset=len(encoded) - len(items) * record.itemsize)
    image_ids, class_ids, *box, scores, crowd, difficult = (
        records[name].astype(float) for name in record.names or ()
    )
    if not scored:
        scores[np.isnan(scores)] = 0
    return _Columns(image_ids, class_ids, np.column_stack(box), scores, crowd != 0, difficult != 0)


@cache
def _plain_record() -> np.dtype[np.void]:
    """Find where the nine numbers of a `PlainAnnotation` lie in its MessagePack."""
    sample = PlainAnnotation(1.0, 2.0, _PlainBox(3.0, 4.0, 5.0, 6.0), 7.0, 8.0, 9.0)
    encoded, values = msgspec.msgpack.encode(sample), range(1, 10)
    return np.dtype(
        {
            "names": [str(value) for value in values],
            "formats": [">f8" for _ in values],
            "offsets": [encoded.index(pack(">d", value)) for value in values],
            "itemsize": len(encoded),
        }
    )


def _columns(items: list[CocoAnnotation], scored: bool) -> _Columns:
    boxes = [item.bbox if item.bbox and len(item.bbox) == 4 else [nan] * 4 for item in items]
    return _Columns(
        np.array([item.image_id for item in items], object),
        np.array([item.category_id for item in items], object),
        np.fromiter(chain.from_iterable(boxes), float, 4 * len(items)).reshape(-1, 4),
        np.array([item.score if scored else item.score or 0 for item in items], float),
        np.array([item.iscrowd for item in items], bool),
        np.array([item.difficult for item in items], bool),
    )


def _indices(ids: NDArray[Any], find: Callable[[Id], int]) -> Ints:
    """Return the (N,) indices of (N,) `ids`, calling `find` once for each distinct one."""
    codes, distinct = pd.factorize(ids)
    return np.fromiter(map(find, distinct.tolist()), int, len(distinct))[codes]


def _checked_box(item: CocoAnnotation, place: str) -> Sequence[float]:
    """Return an item's x, y, width and height, or raise the error that says what is wrong."""
    corners = item.poly and Raw(msgspec.json.encode([item.poly]))
    box = item.bbox or _box_of_mask(corners or item.segmentation, place)
    if len(box) != 4 or not isfinite(sum(box) + (item.score or 0)):
        raise IadError(f"{place}: expected a bbox of four finite numbers and a finite score.")
    return box


def _box_of_mask(segmentation: Raw, place: str) -> list[float]:
    """Return x, y, width and height around polygons or a run-length encoded mask."""
    from pycocotools import mask as rle

    mask = decode_item(segmentation, Segmentation, f"{place}, segmentation")
    try:
        if isinstance(mask, Rle):
            stated = {"size": list(mask.size), "counts": mask.counts}
            packed = stated if isinstance(mask.counts, str) else rle.frPyObjects(stated, *mask.size)
            return list(rle.toBbox(packed))
        points = np.concatenate(mask or []).reshape(-1, 2)
        return [*points.min(axis=0), *np.ptp(points, axis=0)]
    except (ValueError, OverflowError):
        raise IadError(f"{place} has no bbox, and no segmentation that gives one.") from None
