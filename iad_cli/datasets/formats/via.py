"""Reader of exports and projects of VIA (VGG Image Annotator) 1 and 2."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from msgspec import Raw, Struct, field

from iad_cli.core.boxes import enclose, enclose_ellipse
from iad_cli.core.errors import IadError, some_of
from iad_cli.datasets.formats.csv_header import find_heading, read_rows
from iad_cli.datasets.formats.interface import Format, Reader
from iad_cli.datasets.formats.json_source import decode_item, is_json_list, json_keys, read_json
from iad_cli.datasets.listing import NO_CLASS, Listing, ListingBuilder

_PROJECT = "_via_img_metadata"
_COLUMNS = "filename", "regionshapeattributes", "regionattributes"
_CLASS_ATTRIBUTES = "class", "classes", "label", "labels", "category", "type", "object", "name"


class _Shape(Struct):
    name: str = ""
    x: float = 0
    y: float = 0
    width: float = 0
    height: float = 0
    cx: float = 0
    cy: float = 0
    r: float = 0
    rx: float = 0
    ry: float = 0
    theta: float = 0
    all_points_x: list[float] = []
    all_points_y: list[float] = []


class _Region(Struct):
    shape_attributes: _Shape
    region_attributes: dict[str, Any] = {}


class _Image(Struct):
    filename: str
    regions: list[_Region | None] | dict[str, _Region] = []


class _Attribute(Struct):
    options: dict[str, str] = {}


class _Project(Struct):
    attributes: dict[str, dict[str, _Attribute]] = field(name="_via_attributes", default={})


_Found = tuple[str, str, list[_Region]]
"""A place in the file, an image name, and some of that image's regions."""


def read_via(path: Path) -> Listing:
    """Read JSON or CSV. VIA has no classes, so a region attribute is used as the class."""
    found = list(_from_json(path) if path.suffix.lower() == ".json" else _from_csv(path))
    _normalise_attributes(every := [region for *_, regions in found for region in regions], path)
    attribute, notes = _class_attribute(every, path)
    builder = ListingBuilder()
    for place, name, regions in found:
        image = builder.add_image(name)
        for region in regions:
            shape = region.shape_attributes
            labels = _labels(region.region_attributes.get(attribute)) if attribute else [NO_CLASS]
            if (box := _box_of(shape, place)) is None:
                builder.skipped[f"Shapes of the kind {shape.name}, which have no box"] += 1
                continue
            builder.skipped[f"Regions without a value for {attribute}"] += not labels
            for label in labels:
                builder.add_box(image, builder.add_class(label), box)
    return replace(builder.build(), notes=notes)


def _from_json(path: Path) -> Iterator[_Found]:
    if is_json_list(path):
        items = read_json(path, list[Raw], "VIA's JSON")
    else:
        content = read_json(path, dict[str, Raw], "VIA's JSON")
        if _PROJECT in content:
            content = decode_item(content[_PROJECT], dict[str, Raw], f"{path}, project")
        items = list(content.values())
    for number, item in enumerate(items, start=1):
        image = decode_item(item, _Image, place := f"{path}, image {number}")
        regions = image.regions.values() if isinstance(image.regions, dict) else image.regions
        yield place, image.filename, [region for region in regions if region]


def _from_csv(path: Path) -> Iterator[_Found]:
    if (heading := find_heading(path, _has_columns)) is None:
        raise IadError(f"{path} is not VIA's CSV, which has a column region_shape_attributes.")
    for place, row in read_rows(path, heading):
        name, shape, attributes = (row[heading.cells.index(key)].strip() for key in _COLUMNS)
        text = f'{{"shape_attributes":{shape or "{}"},"region_attributes":{attributes or "{}"}}}'
        region = decode_item(Raw(text.encode()), _Region, f"{place}, region")
        yield place, name, [region] if region.shape_attributes.name else []


def _normalise_attributes(regions: list[_Region], path: Path) -> None:
    """Replace a project's option numbers with names, and merge yes/no attributes into one."""
    declared = {}
    if path.suffix.lower() == ".json" and not is_json_list(path):
        declared = read_json(path, _Project, "VIA's JSON").attributes.get("region", {})
    values = [value for region in regions for value in region.region_attributes.values()]
    are_flags = all(str(value).lower() in ("yes", "no", "true", "false", "") for value in values)
    for region in regions:
        given = region.region_attributes
        if are_flags:
            ticks = {key: str(value).lower() in ("yes", "true") for key, value in given.items()}
            region.region_attributes = {"class": ticks}
        for key in given.keys() & declared.keys():
            options = declared[key].options
            names = ((x.isdecimal() and options.get(x)) or x for x in _labels(given[key]))
            given[key] = dict.fromkeys(names, True)


def _class_attribute(regions: list[_Region], path: Path) -> tuple[str | None, tuple[str, ...]]:
    """Return the attribute that holds the class, and a note if that is a guess."""
    given = (item for region in regions for item in region.region_attributes.items())
    used = list(dict.fromkeys(key for key, value in given if _labels(value)))
    if len(used) == 1:
        return used[0], ()
    if not used:
        return None, (f"No region in {path.name} has an attribute, so each is an '{NO_CLASS}'.",)
    for key in (key for name in _CLASS_ATTRIBUTES for key in used if key.lower() == name):
        others = some_of(other for other in used if other != key)
        return key, (f"The classes are the regions' attribute '{key}', and not {others}.",)
    raise IadError(
        f"{path} gives regions the attributes {some_of(used)}. In VIA, rename the one that holds"
        " the class to 'class'."
    )


def _labels(value: object) -> list[str]:
    """Return an attribute's values: the ticked check boxes, or the one value of any other input."""
    if isinstance(value, dict):
        return [name for name, is_ticked in value.items() if is_ticked]
    return [text] if isinstance(value, str | int) and (text := str(value).strip()) else []


def _box_of(shape: _Shape, place: str) -> list[float] | None:
    match shape.name:
        case "rect":
            return [shape.x, shape.y, shape.x + shape.width, shape.y + shape.height]
        case "circle":
            return enclose_ellipse(shape.cx, shape.cy, shape.r, shape.r)
        case "ellipse":
            return enclose_ellipse(shape.cx, shape.cy, shape.rx, shape.ry, shape.theta)
        case "polygon":
            xs, ys = shape.all_points_x, shape.all_points_y
            if not xs or len(xs) != len(ys):
                raise IadError(f"{place} has a polygon with {len(xs)} x and {len(ys)} y.")
            return enclose([value for point in zip(xs, ys, strict=True) for value in point])
    return None


def _has_columns(cells: list[str]) -> bool:
    return set(_COLUMNS) <= set(cells)


def _matches(file: Path) -> bool:
    if file.suffix.lower() != ".json":
        return find_heading(file, _has_columns) is not None
    keys = json_keys(file)
    return _PROJECT in keys or {"filename", "regions"} <= keys


VIA = Format(
    ".json", truth=Reader(lambda request: read_via(request.path), (".json", ".csv"), _matches)
)
