"""Reader of LabelMe JSON, which has one file per image."""

from collections import defaultdict
from math import dist
from pathlib import Path, PurePosixPath

from msgspec import Struct

from iad_cli.core.boxes import enclose, enclose_ellipse
from iad_cli.core.errors import IadError
from iad_cli.core.names import class_key, without_suffix
from iad_cli.datasets.formats.interface import Format, Reader
from iad_cli.datasets.formats.json_source import files_of_format, json_keys, read_json
from iad_cli.datasets.listing import Listing, ListingBuilder
from iad_cli.datasets.source import name_beside

_NO_OBJECTS = ("__ignore__", "_background_")


class _Shape(Struct):
    label: str | int
    points: list[tuple[float, float]]
    shape_type: str | None = None
    group_id: int | str | None = None


class _File(Struct, rename="camel"):
    shapes: list[_Shape]
    image_path: str | None = None
    image_width: float | None = None
    image_height: float | None = None


def read_labelme(path: Path) -> Listing:
    """Read a file or a folder. Shapes that share a label and a group are parts of one object."""
    builder = ListingBuilder()
    for file in files_of_format(path, _matches, builder.skipped):
        content = read_json(file, _File, "a LabelMe file")
        name = _image_name(file, path, content.image_path or "")
        size = content.image_width or 0, content.image_height or 0
        image = builder.add_new_image(name, *size, path)
        objects: dict[tuple[str, object, int], list[float]] = defaultdict(list)
        for number, shape in enumerate(content.shapes, start=1):
            if shape.label in _NO_OBJECTS:
                builder.skipped[f"Shapes with the label {shape.label}"] += 1
            elif (box := _box_of(shape, f"{file}, shape {number}")) is None:
                builder.skipped[f"Shapes of the kind {shape.shape_type}, which have no box"] += 1
            else:
                objects[str(shape.label), shape.group_id, number * (shape.group_id is None)] += box
        for (label, *_), corners in objects.items():
            builder.add_box(image, builder.add_class(label), enclose(corners))
    return builder.build()


def _image_name(file: Path, root: Path, stated: str) -> str:
    """Return the `stated` name, unless an image with the JSON file's own name is beside it."""
    own, (folders, _, stated) = name_beside(file, root), stated.replace("\\", "/").rpartition("/")
    suffix = stated[len(without_suffix(stated)) :]
    if not stated or file.with_name(f"{file.stem}{suffix}").exists():
        return own + suffix
    # From a path such as ../images/day1/0.jpg, keep day1/.
    inner = [part for part in folders.split("/") if part != ".."][1:] if folders[:2] == ".." else []
    home = PurePosixPath(own).parent
    return str((home if home.parts else PurePosixPath(*inner)) / stated)


def _box_of(shape: _Shape, place: str) -> list[float] | None:
    kind, points = class_key(shape.shape_type or "polygon"), shape.points
    if kind not in ("rectangle", "polygon", "oriented_rectangle", "rotation", "mask", "circle"):
        return None
    if len(points) < 2:
        raise IadError(f"{place} is a {kind} of fewer than two points.")
    if kind == "circle":
        return enclose_ellipse(*points[0], radius := dist(*points[:2]), radius)
    x0, y0, x1, y1 = enclose([coordinate for point in points for coordinate in point])
    return [x0, y0, x1 + 1, y1 + 1] if kind == "mask" else [x0, y0, x1, y1]


def _matches(file: Path) -> bool:
    keys = json_keys(file)
    return "shapes" in keys and bool(keys & {"imagePath", "imageData", "shape_type"})


LABELME = Format(
    ".json",
    truth=Reader(lambda request: read_labelme(request.path), (".json",), _matches),
    is_one_file=False,
)
