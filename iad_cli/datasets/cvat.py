"""This module reads the format "CVAT for images 1.1"."""

from dataclasses import replace
from math import cos, hypot, radians, sin
from pathlib import Path
from xml.etree.ElementTree import Element

from iad_cli.core.boxes import enclose, enclose_rotated
from iad_cli.core.errors import IadError
from iad_cli.datasets.interface import Format, Reader
from iad_cli.datasets.listing import Listing, ListingBuilder
from iad_cli.datasets.source import numbers, read_xml, xml_root_tag


def read_cvat(path: Path) -> Listing:
    """Read an XML export. Each shape gives the upright box round it."""
    root = read_xml(path)
    if root.tag != "annotations":
        raise IadError(f"{path} is not a CVAT export: it starts with <{root.tag}>.")
    if root.find("track") is not None:
        raise IadError(f"{path} holds video tracks. Export it as 'CVAT for images'.")

    builder = ListingBuilder()
    for listed in root.iterfind("meta//labels/label/name"):
        builder.add_class(listed.text or "")
    for element in root.iterfind("image"):
        # A project's subsets may each have an image of one name.
        name = "/".join(filter(None, [element.get("subset"), element.get("name")]))
        if builder.has_image(name):
            raise IadError(f"{path} lists the image {name} twice.")
        size = numbers([element.get(side, "0") for side in ("width", "height")], f"{path}, {name}")
        image = builder.add_image(name, *size)
        for number, shape in enumerate(element, start=1):
            place = f"{path}, {name}, shape {number}"
            if (box := _box_of(shape, place)) is None:
                builder.skipped[f"Shapes of the kind <{shape.tag}>, which have no box"] += 1
            elif label := shape.get("label", "").strip():
                builder.add_box(image, builder.add_class(label), box)
            else:
                raise IadError(f"{place} has no label.")
    listing = builder.build()
    return replace(listing, ordered=True)


def _box_of(shape: Element, place: str) -> list[float] | None:
    def attributes(*names: str) -> list[float]:
        return numbers([shape.get(name, f"(no {name})") for name in names], place)

    (degrees,) = numbers([shape.get("rotation", "0")], place)
    match shape.tag:
        case "box":
            x0, y0, x1, y1 = box = attributes("xtl", "ytl", "xbr", "ybr")
            return enclose_rotated(box, degrees, ((x0 + x1) / 2, (y0 + y1) / 2))
        case "polygon":
            return enclose(numbers(shape.get("points", "").replace(";", ",").split(","), place))
        case "mask":
            x, y, width, height = attributes("left", "top", "width", "height")
            return [x, y, x + width, y + height]
        case "ellipse":
            x, y, rx, ry = attributes("cx", "cy", "rx", "ry")
            c, s = cos(radians(degrees)), sin(radians(degrees))
            dx, dy = hypot(rx * c, ry * s), hypot(rx * s, ry * c)
            return [x - dx, y - dy, x + dx, y + dy]
    return None


CVAT = Format(
    ".xml",
    truth=Reader(
        lambda request: read_cvat(request.path),
        (".xml",),
        matches=lambda _, files: xml_root_tag(files[0]) == "annotations",
    ),
)
