"""Reader and writer of PASCAL VOC XML, and reader of VOC result files."""

import json
import os
import re
from dataclasses import replace
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, SubElement

import numpy as np
from msgspec import Struct

from iad_cli.core.boxes import xyxy_from_voc
from iad_cli.core.errors import IadError, require_choice, some_of
from iad_cli.core.names import split_of, stem, without_suffix
from iad_cli.core.progress import track
from iad_cli.core.records import Dataset
from iad_cli.datasets.formats.folder_export import FolderExport
from iad_cli.datasets.formats.interface import (
    Format,
    Provenance,
    Reader,
    TruthRequest,
    split_for_export,
)
from iad_cli.datasets.formats.json_source import read_json
from iad_cli.datasets.formats.xml_files import add_children, read_xml, xml_root_tag, xml_text
from iad_cli.datasets.listing import Listing, ListingBuilder
from iad_cli.datasets.source import (
    annotation_files,
    common_folder,
    files_under,
    first_lines,
    name_beside,
    numbers,
    read_lines,
)

CORNERS = ("xmin", "ymin", "xmax", "ymax")
OTHER_SHAPES = {
    "robndbox": "roLabelImg's rotated box",
    "polygon": "the polygon of LabelMe's XML",
    "segm": "the mask of LabelMe's XML",
    "points": "a list of corners",
    "point": "a point",
    "bndbox/x1": "a box with numbered corners",
    "bndbox/x": "a box with a corner and a size",
}

_USUAL = {"pose": "Unspecified", "truncated": "0", "occluded": "0"}
_LISTS = {"test": "test", "trainval": "train", "val": "val", "train": "train"}
"""Split for each image list of a devkit. A later list overrides an earlier one."""

RESULT_PREFIX = re.compile(r"^(comp\d+_([0-9a-f-]{36}_)?)?det_[^_]+_")
META = "dataset_meta.json"
"""Datumaro's ordered class list. Without this file, Datumaro knows only PASCAL's classes."""


class _Meta(Struct):
    labels: Any = None


def find_devkit(path: Path) -> Path | None:
    """Return the folder such as VOC2007 that `path` is or holds, if any."""
    for pattern in ("Annotations", "VOC*/Annotations", "VOCdevkit/VOC*/Annotations"):
        folders = sorted(path.glob(pattern))
        found = [folder.parent for folder in folders if files_under(folder, ".xml")]
        if len(found) > 1:
            raise IadError(f"{path} holds {some_of(found)}. Set dataset.path to one of them.")
        if found:
            return found[0]
    return None


def list_splits(devkit: Path) -> dict[str, Path]:
    """Return the devkit's lists of images, except the per-class ones such as cat_train.txt."""
    lists = {file.stem: file for file in files_under(devkit / "ImageSets" / "Main", ".txt")}
    return {
        name: file
        for name, file in lists.items()
        if "_" not in name or name.rpartition("_")[2] not in lists
    }


def read_voc_truth(request: TruthRequest) -> Listing:
    """Read a bare folder or a devkit, or one split of either."""
    if (devkit := find_devkit(request.path)) is None:
        listing = read_voc(request.path, None)
        splits = [split_of(name) for name in listing.images]
        split = request.choose_split(sorted(set(filter(None, splits))))
        return listing.take_images(np.array(splits) == split) if split else listing
    lists = list_splits(devkit)
    is_assumed = request.prefers_trainval and request.split is None and "trainval" in lists
    split = "trainval" if is_assumed else request.choose_split(lists)
    listing = read_voc(devkit, split)
    left = is_assumed and len(files_under(devkit / "Annotations", ".xml")) - len(listing.images)
    note = (
        f"Annotated images that the split trainval leaves out: {left:,}."
        f" {request.section}.split=all reads every one."
    )
    return replace(
        listing,
        name=replace(request, path=devkit, split=split).dataset_name,
        splits=_splits_of(listing.images, lists),
        notes=(note,) * bool(left),
    )


def read_voc(path: Path, split: str | None) -> Listing:
    """Read one split of a devkit, or else every XML file at `path`."""
    devkit = find_devkit(path)
    root = devkit / "Annotations" if devkit else path
    files = _files_of_split(devkit, split) if devkit and split else annotation_files(root, ".xml")
    builder = ListingBuilder()
    for file in track(files, "Reading annotations"):
        if (element := read_xml(file)).tag == "annotation":
            _read_annotation(element, file, name_beside(file, root), builder)
        elif len(files) > 1:
            builder.skipped[f"XML files that start with <{element.tag}>"] += 1
        else:
            raise IadError(f"{file} is not a VOC annotation: it starts with <{element.tag}>.")
    listing = builder.build()
    folder = devkit / "JPEGImages" if devkit else None
    meta = devkit and devkit / META
    labels = read_json(meta, _Meta, "JSON").labels if meta and meta.is_file() else None
    order = [name for name in labels if isinstance(name, str)] if isinstance(labels, list) else []
    return replace(listing, boxes=xyxy_from_voc(listing.boxes), folder=folder, class_order=order)


def _files_of_split(devkit: Path, split: str) -> list[Path]:
    splits = list_splits(devkit)
    require_choice("dataset.split", split, splits)
    files: dict[Path, None] = {}
    for place, name in read_lines(splits[split]):
        choices = [devkit / "Annotations" / f"{each}.xml" for each in (name, without_suffix(name))]
        if not (file := next(filter(os.path.isfile, choices), None)):
            raise IadError(f"{place}: there is no {str(choices[1])[:300]}.")
        files[file] = None
    return list(files)


def _splits_of(images: list[str], lists: dict[str, Path]) -> list[str]:
    """Return each image's split by the lists train, val and test, if they cover all the images."""
    listed = {
        without_suffix(name): split
        for file, split in _LISTS.items()
        if file in lists
        for _, name in read_lines(lists[file])
    }
    splits = [listed.get(without_suffix(name), "") for name in images]
    return splits if all(splits) else []


def _read_annotation(root: Element, file: Path, name: str, builder: ListingBuilder) -> None:
    # The XML file's name identifies the image; <filename> goes stale when files are renamed.
    stated = _text(root, "filename")
    if name == without_suffix(name) or file.stem == stem(stated):
        name += stated[len(without_suffix(stated)) :]
    size = numbers([_text(root, f"size/{side}") or "0" for side in ("width", "height")], file)
    image = builder.add_image(name, *size)

    for number, item in enumerate(root.findall("object"), start=1):
        place = f"{file}, object {number}"
        for tag in ("name", *(f"bndbox/{corner}" for corner in CORNERS)):
            if not _text(item, tag):
                raise IadError(f"{place}: <{tag}> is missing or empty.{_other_shape_hint(item)}")
        box = numbers([_text(item, f"bndbox/{corner}") for corner in CORNERS], place)
        difficult = _text(item, "difficult").lower() in ("1", "true")
        builder.add_box(image, builder.add_class(_text(item, "name")), box, difficult=difficult)
        builder.add_attributes(_attributes(item))


def _attributes(item: Element) -> dict[str, str]:
    """Return VOC's own attributes that are not the usual ones, and those that CVAT adds."""
    own = {
        tag: text for tag, usual in _USUAL.items() if (text := _text(item, tag) or usual) != usual
    }
    listed = item.iterfind("attributes/attribute")
    return own | {_text(each, "name"): _text(each, "value") for each in listed}


def _add_attributes(item: Element, given: dict[str, Any]) -> None:
    own = {tag: given[tag] for tag in _USUAL if tag in given}
    add_children(item, **({"pose": _USUAL["pose"], "truncated": 0} | own))
    if others := {name: value for name, value in given.items() if name not in _USUAL}:
        listed = SubElement(item, "attributes")
        for name, value in others.items():
            add_children(SubElement(listed, "attribute"), name=name, value=value)


def _other_shape_hint(item: Element) -> str:
    """Return a sentence that names an object's unsupported shape, if it has one."""
    found = [(tag, name) for tag, name in OTHER_SHAPES.items() if item.find(tag) is not None]
    return f" Its <{found[0][0]}> is {found[0][1]}, which is not read." if found else ""


def _text(element: Element, path: str) -> str:
    return element.findtext(path, "").strip()


def read_voc_results(path: Path) -> Listing:
    """Read `comp4_det_test_<class>.txt` or `<class>.txt` files of `image score x0 y0 x1 y1`."""
    builder = ListingBuilder()
    for file in track(annotation_files(path, ".txt"), "Reading boxes"):
        label = builder.add_class(RESULT_PREFIX.sub("", file.stem))
        for place, line in read_lines(file):
            name, *fields = line.rsplit(maxsplit=5)
            if len(fields) != 5:
                raise IadError(f"{place}: expected 'image score xmin ymin xmax ymax'.")
            score, *box = numbers(fields, place)
            builder.add_box(builder.add_image(name), label, box, score)
    listing = builder.build()
    return replace(listing, boxes=xyxy_from_voc(listing.boxes))


def _are_results(file: Path) -> bool:
    """Check for VOC results. YOLO lines differ: their middle three columns are fractions."""
    lines = (words for words in first_lines(file) if len(words) > 5)
    pixels = (word for words in lines if _is_named(words) for word in words[-4:-1])
    is_pixel = re.compile(r"([2-9]|[1-9]\d+)(\.\d*)?").fullmatch
    return bool(RESULT_PREFIX.match(file.name)) or any(map(is_pixel, pixels))


def _is_named(words: list[str]) -> bool:
    """Check for an image name. It may contain spaces, but a long line of numbers is not VOC."""
    return len(words) == 6 or not re.fullmatch(r"[\d.e+-]+", words[-6])


def _find_annotations(folder: Path) -> Path | None:
    devkit = find_devkit(folder)
    return devkit and devkit / "Annotations"


def _locate(files: list[Path]) -> list[Path]:
    folder = common_folder(files)
    return [folder.parent if folder.name == "Annotations" else folder]


def write_voc(dataset: Dataset, path: Path, provenance: Provenance | None = None) -> list[str]:
    """Write a devkit with the available images, and return any warnings. Crowds are left out."""
    images, export = dataset.images, FolderExport(dataset, path, dataset.images.names)
    roots = [Element("annotation") for _ in images.names]
    for root, name, size in zip(roots, export.names, images.sizes, strict=True):
        add_children(root, filename=name)  # with its folders, as Datumaro looks for it
        add_children(SubElement(root, "size"), width=size[0], height=size[1], depth=3)
    for row, (image, label, (x0, y0, x1, y1), difficult, crowd) in enumerate(
        dataset.objects.rows()
    ):
        if not crowd:
            item, name = SubElement(roots[image], "object"), dataset.classes[label]
            add_children(item, name=name)
            _add_attributes(item, dataset.ids.attributes_of(row))
            add_children(item, difficult=difficult)
            add_children(SubElement(item, "bndbox"), xmin=x0 + 1, ymin=y0 + 1, xmax=x1, ymax=y1)

    splits = split_for_export(dataset, provenance) or ["trainval"] * len(roots)
    export.write(META, json.dumps({"labels": dataset.ids.class_indices(dataset.classes)[0]}))
    for listed in {*splits, "trainval"}:
        members = {listed, "train", "val"} if listed == "trainval" else {listed}
        lines = (f"{name}\n" for name, s in zip(export.stems, splits, strict=True) if s in members)
        export.write(f"ImageSets/Main/{listed}.txt", "".join(lines))
    for name, root in zip(export.stems, roots, strict=True):
        export.write(f"Annotations/{name}.xml", xml_text(root))
    export.write_provenance(provenance, by_split=False)
    return export.write_images("JPEGImages")


VOC = Format(
    ".xml",
    truth=Reader(
        read_voc_truth,
        (".xml",),
        matches=lambda file: xml_root_tag(file) == "annotation",
        find_layout=_find_annotations,
        locate=_locate,
    ),
    detections=Reader(lambda request: read_voc_results(request.path), (".txt",), _are_results),
    write=write_voc,
    is_one_file=False,
    has_splits=True,
    keeps_crowds=False,
)
