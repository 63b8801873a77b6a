"""Reader of Hugging Face's ImageFolder: a metadata.jsonl with a line for each image beside it."""

from dataclasses import replace
from pathlib import Path

import msgspec
from msgspec import Struct

from iad_cli.core.boxes import xyxy_from_xywh
from iad_cli.core.errors import IadError
from iad_cli.core.limits import MAX_CLASS_INDEX
from iad_cli.datasets.interface import Format, Reader
from iad_cli.datasets.json_source import DECODING_FAULTS, json_keys
from iad_cli.datasets.listing import NO_CLASS, Listing, ListingBuilder, id_text
from iad_cli.datasets.source import read_lines

_Box = tuple[float, float, float, float]
_Class = int | str


class _Objects(Struct):
    """An image's objects as columns. The Hub's guides give the classes' column three names."""

    bbox: list[_Box]
    categories: list[_Class] | None = None
    category: list[_Class] | None = None
    label: list[_Class] | None = None


class _Object(Struct):
    bbox: _Box
    category: _Class | None = None
    label: _Class | None = None


class _Line(Struct):
    file_name: str
    objects: _Objects | list[_Object] | None
    width: float = 0
    height: float = 0


def read_image_folder(path: Path) -> Listing:
    """Read one metadata.jsonl. A box is x, y, width and height in pixels."""
    builder = ListingBuilder()
    for place, text in read_lines(path):
        try:
            line = msgspec.json.decode(text, type=_Line, strict=False)
        except DECODING_FAULTS as error:
            raise IadError(f"{place} is not an image with objects: {error}.") from None
        image = builder.add_new_image(line.file_name, line.width, line.height, place)
        for box, label in _boxes(line, place):
            name = NO_CLASS if label is None else id_text(label)
            builder.add_box(image, builder.add_class(name), box)
    listing = builder.build()
    return replace(
        listing,
        boxes=xyxy_from_xywh(listing.boxes),
        box_form="xywh",
        class_order=_by_index(listing.classes),
        folder=path.resolve().parent,
    )


def _boxes(line: _Line, place: str) -> list[tuple[_Box, _Class | None]]:
    if not isinstance(found := line.objects, _Objects):
        return [(o.bbox, o.label if o.category is None else o.category) for o in found or []]
    labels = found.categories or found.category or found.label or [NO_CLASS] * len(found.bbox)
    if len(labels) != len(found.bbox):
        raise IadError(f"{place} has {len(found.bbox)} boxes and {len(labels)} classes.")
    return list(zip(found.bbox, labels, strict=True))


def _by_index(classes: list[str]) -> list[str]:
    """Classes that are all numbers keep those as their indices."""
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
