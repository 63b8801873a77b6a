"""Reader of Hugging Face's ImageFolder: a metadata.jsonl with one line per image."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from iad_cli.core.boxes import xyxy_from_xywh
from iad_cli.core.errors import IadError, some_of
from iad_cli.core.limits import MAX_CLASS_INDEX
from iad_cli.datasets.formats.interface import Format, Reader
from iad_cli.datasets.formats.json_source import DECODING_ERRORS, json_keys
from iad_cli.datasets.listing import NO_CLASS, Listing, ListingBuilder, id_text
from iad_cli.datasets.source import read_lines

_Box = tuple[float, float, float, float]
_CLASS_KEYS = "categories", "category", "category_id", "labels", "label", "classes", "class"
_OTHER_KEYS = {"bbox", "id", "area", "iscrowd", "segmentation"}


class _Line(Struct):
    file_name: str
    objects: dict[str, Any] | list[dict[str, Any]] | None = None
    """Either a list for each key, or a mapping for each object."""
    width: float = 0
    height: float = 0


def read_image_folder(path: Path) -> Listing:
    """Read one metadata.jsonl. A box is x, y, width and height in pixels."""
    builder = ListingBuilder()
    for place, text in read_lines(path):
        try:
            line = msgspec.json.decode(text, type=_Line, strict=False)
            boxes = _boxes(line, place)
        except DECODING_ERRORS as error:
            raise IadError(f"{place} is not an image with objects: {error}.") from None
        image = builder.add_new_image(line.file_name, line.width, line.height, place)
        for box, label in boxes:
            builder.add_box(image, builder.add_class(id_text(label)), box)
    listing = builder.build()
    return replace(
        listing,
        boxes=xyxy_from_xywh(listing.boxes),
        box_form="xywh",
        class_order=_by_index(listing.classes),
        folder=path.resolve().parent,
        notes=(f"{path.name} gives no classes, so each box is an '{NO_CLASS}'.",)
        * (listing.classes == [NO_CLASS]),
    )


def _boxes(line: _Line, place: str) -> list[tuple[_Box, int | float | str]]:
    if not (columns := line.objects):
        return []
    if isinstance(columns, list):
        columns = {key: [each.get(key) for each in columns] for key in columns[0]}
    boxes = msgspec.convert(columns.get("bbox"), list[_Box], strict=False)
    key = next((key for key in _CLASS_KEYS if key in columns), None)
    if key is None and (others := columns.keys() - _OTHER_KEYS):
        raise IadError(
            f"{place}: if {some_of(sorted(others))} holds the classes, call it category."
        )
    labels = msgspec.convert(columns[key], list[int | float | str]) if key else None
    if labels is not None and len(labels) != len(boxes):
        raise IadError(f"{place} has {len(boxes)} boxes and {len(labels)} classes.")
    return list(zip(boxes, labels or [NO_CLASS] * len(boxes), strict=True))


def _by_index(classes: list[str]) -> list[str]:
    """Return a class order in which numeric classes keep their numbers, if all are numeric."""
    numbers = [int(name) for name in classes if name.isdecimal() and len(name) < 10]
    is_indexed = len(numbers) == len(classes) and max(numbers, default=0) <= MAX_CLASS_INDEX
    return list(map(str, range(max(numbers, default=-1) + 1))) if is_indexed else []


IMAGE_FOLDER = Format(
    ".jsonl",
    truth=Reader(
        lambda request: read_image_folder(request.path),
        matches=lambda file: {"file_name", "objects"} <= json_keys(file),
        file_names=("metadata.jsonl",),
    ),
)
