"""Reader of Create ML JSON: one list for all images, or labelImg's one file per image."""

from dataclasses import replace
from pathlib import Path, PurePosixPath

from msgspec import Struct

from iad_cli.core.boxes import xyxy_from_cxcywh
from iad_cli.core.errors import IadError
from iad_cli.datasets.formats.interface import Format, Reader
from iad_cli.datasets.formats.json_source import files_of_format, is_json_list, json_keys, read_json
from iad_cli.datasets.listing import Listing, ListingBuilder
from iad_cli.datasets.source import name_beside


class _Coordinates(Struct):
    """A box, where x and y are its centre."""

    x: float
    y: float
    width: float
    height: float


class _Annotation(Struct):
    label: str | int
    coordinates: _Coordinates


class _Image(Struct):
    """An image and its boxes. Apple's documentation uses two names for each field."""

    image: str = ""
    imagefilename: str = ""
    annotations: list[_Annotation] = []
    annotation: list[_Annotation] = []


def read_createml(path: Path) -> Listing:
    """Read a file or a folder. Images are in the same folder as their file."""
    builder = ListingBuilder()
    for file in files_of_format(path, _matches, builder.skipped):
        home = PurePosixPath(name_beside(file, path)).parent
        for number, item in enumerate(read_json(file, list[_Image], "Create ML's JSON"), start=1):
            if not (name := item.image or item.imagefilename):
                raise IadError(f"{file}, item {number} names no image.")
            image = builder.add_new_image(str(home / name), 0, 0, path)
            for found in item.annotations or item.annotation:
                box = found.coordinates
                label = builder.add_class(str(found.label))
                builder.add_box(image, label, (box.x, box.y, box.width, box.height))
    listing = builder.build()
    return replace(listing, boxes=xyxy_from_cxcywh(listing.boxes))


def _matches(file: Path) -> bool:
    keys = json_keys(file)
    is_listed = keys & {"image", "imagefilename"} and keys & {"annotations", "annotation"}
    return bool(is_listed) and ("coordinates" in keys or len(keys) <= 3) and is_json_list(file)


CREATEML = Format(
    ".json",
    truth=Reader(lambda request: read_createml(request.path), (".json",), _matches),
    is_one_file=False,
)
