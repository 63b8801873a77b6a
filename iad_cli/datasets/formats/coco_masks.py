"""Reader of COCO polygons and both run-length encodings, and writer of COCO masks."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec import Raw, Struct
from pycocotools import mask as rle

from iad_cli.core.arrays import Floats, Ints
from iad_cli.core.errors import IadError
from iad_cli.core.limits import MAX_IMAGE_PIXELS
from iad_cli.core.masks import as_coco, mask_area, mask_box
from iad_cli.core.progress import track
from iad_cli.core.records import Dataset, Extra
from iad_cli.datasets.formats.coco import write_coco_shapes
from iad_cli.datasets.formats.coco_boxes import Rle, Segmentation
from iad_cli.datasets.formats.json_source import decode_item, is_json_list, read_json


class _File(Struct):
    annotations: list[Raw] = []


class _Annotation(Struct, gc=False):
    segmentation: Segmentation = None


def read_segmentations(path: Path, rows: Ints, sizes: Floats) -> list[str | None]:
    """Return the masks of (N,) `rows` of a file's annotations or results, or None for no mask.

    The (N, 2) `sizes` are the width and height of each row's image.
    """
    if is_json_list(path):
        what, items = "result", read_json(path, list[Raw], "a list")
    else:
        what, items = "annotation", read_json(path, _File, "a COCO file").annotations
    masks = []
    for row, size in zip(track(rows.tolist(), "Reading masks"), sizes, strict=True):
        place = f"{path}, {what} {row + 1}"
        item = decode_item(items[row], _Annotation, place)
        masks.append(_to_counts(item.segmentation, size, place))
    return masks


def _to_counts(mask: Segmentation, size: Floats, place: str) -> str | None:
    """Encode a mask. Reject input on which pycocotools would hang or crash."""
    width, height = map(round, size)
    if width * height > MAX_IMAGE_PIXELS:
        raise IadError(f"{place}: its image has over the limit of {MAX_IMAGE_PIXELS:,} pixels.")
    if not isinstance(mask, Rle):
        polygons = list(_polygons(mask or [], max(width, height), place))
        merged = polygons and rle.merge(rle.frPyObjects(polygons, height, width))
        return merged["counts"].decode() if merged else None
    if mask.size != (height, width):
        raise IadError(
            f"{place}: its mask's size is {list(mask.size)}, but its image's height and width are"
            f" {[height, width]}."
        )
    runs = _runs(mask.counts) if isinstance(mask.counts, str) else mask.counts
    if sum(runs) != width * height or min(runs) < 0:
        raise IadError(f"{place}: its mask's counts do not add up to its image's pixels.")
    packed = rle.frPyObjects({"size": [height, width], "counts": runs}, height, width)
    return str(packed["counts"].decode())


def _polygons(given: list[list[float]], side: int, place: str) -> Iterator[list[float]]:
    for points in given:
        if len(points) % 2 or not all(-side <= value <= 2 * side for value in points):
            raise IadError(f"{place}: a polygon is not a list of x, y in or near its image.")
        if len(points) >= 6:
            yield points


def _runs(counts: str) -> list[int]:
    """Decode compressed counts: signed groups of 5 bits, and differences from the fourth on."""
    runs: list[int] = []
    for digits in re.findall("[P-o]{0,6}[0-O]", counts):
        value = sum((ord(digit) - 48 & 31) << 5 * place for place, digit in enumerate(digits))
        value -= (ord(digits[-1]) - 48 & 16) << 5 * len(digits) - 4
        runs.append(value + (runs[-2] if len(runs) > 2 else 0))
    return runs


def write_coco_masks(
    dataset: Dataset, counts: Sequence[str], extra: Extra, to: Path, **info: object
) -> list[str]:
    """Write an encoded mask for each object, with its `extra` fields and the file's `info`."""
    shapes = []
    for mask in zip(counts, dataset.images.sizes[dataset.objects.image], strict=True):
        x0, y0, x1, y1 = mask_box(*mask).tolist()
        shapes.append(
            {
                "segmentation": as_coco(*mask),
                "bbox": [x0, y0, x1 - x0, y1 - y0],
                "area": mask_area(*mask),
                "iscrowd": 0,
            }
        )
    return write_coco_shapes(dataset, shapes, extra, info, to)
