"""Reader and writer of "CVAT for images 1.1" XML."""

from dataclasses import replace
from math import nan, radians
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement

import numpy as np

from iad_cli.core.boxes import enclose, enclose_ellipse, enclose_rotated
from iad_cli.core.errors import IadError
from iad_cli.core.records import Dataset
from iad_cli.datasets.formats.interface import Format, Provenance, Reader
from iad_cli.datasets.formats.xml_files import add_children, read_xml, xml_root_tag, xml_text
from iad_cli.datasets.listing import Listing, ListingBuilder
from iad_cli.datasets.source import numbers
from iad_cli.storage.files import write_text

CORNERS = "xtl", "ytl", "xbr", "ybr"
_SCORES = "score", "confidence", "conf"


def read_cvat(path: Path, scored: bool = False) -> Listing:
    """Read an XML export, as detections if `scored`. Each shape gives its bounding box."""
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
        size = numbers([element.get(side, "0") for side in ("width", "height")], f"{path}, {name}")
        image = builder.add_new_image(name, size[0], size[1], path)
        for number, shape in enumerate(element, start=1):
            place, given = f"{path}, {name}, shape {number}", _attributes(shape)
            if (box := _box_of(shape, place)) is None:
                builder.skipped[f"Shapes of the kind <{shape.tag}>, which have no box"] += 1
            elif label := shape.get("label", "").strip():
                stated = [given[key] for key in _SCORES if scored and given.get(key)]
                score = numbers(stated[:1], place)[0] if stated else nan
                difficult = given.get("difficult", "").lower() in ("1", "true")
                builder.add_box(image, builder.add_class(label), box, score, difficult)
                named = {a.get("name", ""): a.text or "" for a in shape.iterfind("attribute")}
                is_occluded = shape.get("occluded") == "1"
                builder.add_attributes(named | ({"occluded": True} if is_occluded else {}))
            else:
                raise IadError(f"{place} has no label.")
    listing = builder.build()
    lacking = np.isnan(listing.scores).sum() * scored
    note = f"Boxes without an attribute score or confidence, given the score 1: {lacking:,}."
    scores = np.nan_to_num(listing.scores, nan=scored)
    notes = (note,) * bool(lacking)
    return replace(listing, scores=scores, class_order=listing.classes, notes=notes)


def _attributes(shape: Element) -> dict[str, str]:
    listed = shape.iterfind("attribute")
    return shape.attrib | {a.get("name", "").lower(): (a.text or "").strip() for a in listed}


def _box_of(shape: Element, place: str) -> list[float] | None:
    def attributes(*names: str) -> list[float]:
        return numbers([shape.get(name, f"(no {name})") for name in names], place)

    (degrees,) = numbers([shape.get("rotation", "0")], place)
    match shape.tag:
        case "box":
            x0, y0, x1, y1 = box = attributes(*CORNERS)
            return enclose_rotated(box, degrees, ((x0 + x1) / 2, (y0 + y1) / 2))
        case "polygon":
            points = numbers(shape.get("points", "").replace(";", ",").split(","), place)
            if len(points) % 2:
                raise IadError(f"{place}: a polygon's points are pairs of x and y.")
            return enclose(points)
        case "mask":
            x, y, width, height = attributes("left", "top", "width", "height")
            return [x, y, x + width, y + height]
        case "ellipse":
            x, y, rx, ry = attributes("cx", "cy", "rx", "ry")
            return enclose_ellipse(x, y, rx, ry, radians(degrees))
    return None


def write_cvat(dataset: Dataset, path: Path, provenance: Provenance | None = None) -> None:
    """Write the labels, the images and their boxes. Crowds are left out.

    VOC's `difficult` and the columns of a `provenance` become attributes of the boxes.
    """
    objects, columns = dataset.objects, dict(provenance.columns if provenance else {})
    if objects.difficult[~objects.crowd].any():
        columns["difficult"] = np.where(objects.difficult, "true", "false").tolist()
    own = [dataset.ids.attributes_of(row) for row in range(len(objects.image))]
    for name in sorted({name for each in own for name in each} - {"occluded"}):
        columns.setdefault(name, [each.get(name) for each in own])
    root = Element("annotations")
    add_children(root, version="1.1")
    task = SubElement(SubElement(root, "meta"), "task")
    add_children(task, size=len(dataset.images.names), mode="annotation")
    add_children(task, **provenance.to_info() if provenance else {})
    labels = SubElement(task, "labels")
    for name in dataset.ids.in_order(dataset.classes):
        add_children(label := SubElement(labels, "label"), name=name, type="any")
        declared = SubElement(label, "attributes")
        for column in columns:
            kind = {"mutable": "False", "input_type": "text", "default_value": "", "values": ""}
            add_children(SubElement(declared, "attribute"), name=column, **kind)

    sized = zip(dataset.images.names, dataset.images.sizes.round().astype(int), strict=True)
    images = [
        SubElement(root, "image", id=str(index), name=name, width=str(width), height=str(height))
        for index, (name, (width, height)) in enumerate(sized)
    ]
    for row, (image, index, box, _, crowd) in enumerate(objects.rows()):
        if not crowd:
            corners = {key: f"{value:.10g}" for key, value in zip(CORNERS, box, strict=True)}
            occluded = str(int(own[row].get("occluded") not in (None, 0, "0")))
            fields = {
                "label": dataset.classes[index],
                "occluded": occluded,
                **corners,
                "z_order": "0",
            }
            shape = SubElement(images[image], "box", fields)
            for column, values in columns.items():
                if values[row] is not None:
                    SubElement(shape, "attribute", name=column).text = str(values[row])
    write_text(path, f'<?xml version="1.0" encoding="utf-8"?>\n{xml_text(root)}')


def _matches(file: Path) -> bool:
    return xml_root_tag(file) == "annotations"


CVAT = Format(
    ".xml",
    truth=Reader(lambda request: read_cvat(request.path), (".xml",), _matches),
    detections=Reader(lambda request: read_cvat(request.path, scored=True), (".xml",), _matches),
    write=write_cvat,
    keeps_crowds=False,
    is_upright=True,
)
