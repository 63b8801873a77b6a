"""YOLO has a text file for each image, with a class index and a box in fractions on each line."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import permutations
from pathlib import Path

import numpy as np
import yaml

from iad_cli.core.arrays import Bools, Floats
from iad_cli.core.boxes import enclose, xyxy_from_cxcywh
from iad_cli.core.errors import IadError
from iad_cli.core.progress import track
from iad_cli.core.records import Dataset
from iad_cli.datasets.folder_export import export_folder
from iad_cli.datasets.interface import DetectionRequest, Format, Provenance, Reader, TruthRequest
from iad_cli.datasets.listing import Listing, ListingBuilder, name_ids
from iad_cli.datasets.source import numbers, read_lines
from iad_cli.datasets.yolo_layout import (
    CLASS_LIST,
    DESCRIPTIONS,
    find_layout,
    has_layout,
    label_files,
)

SCORE_COLUMN = {"yolo": 4, "yolo-score-second": 0}
"""In each form of detections, the score has this index among the numbers after the class."""


def read_yolo(request: TruthRequest) -> Listing:
    """Read the labels that a data.yaml or Darknet .data file names, or those of a folder."""
    layout = find_layout(request.path, request.split, request.images)
    builder = ListingBuilder()
    labels = [builder.add_class(name) for name in layout.names or []]
    for name, file in track(list(layout.labels.items()), "Reading labels"):
        image = builder.add_image(name)
        for place, line in read_lines(file) if file else ():
            index, values = _parse(line, place)
            if layout.has_keypoints:
                values = values[:4]
            if len(values) < 4 or len(values) % 2:
                raise IadError(f"{place}: expected 'class cx cy w h', or a class and a polygon.")
            if not all(-1 <= value <= 2 for value in values):
                raise IadError(f"{place}: YOLO's coordinates are fractions of the image's size.")
            if layout.names and index >= len(labels):
                raise IadError(f"{place}: class {index} is beyond the {len(labels)} names.")
            label = labels[index] if layout.names else builder.add_class(str(index))
            builder.add_box(image, label, _centred(values))
    builder.skipped["Label files without an image"] += layout.orphans
    builder.skipped["Splits whose folder or list is not there"] += layout.absent
    listing = builder.build()
    boxes = xyxy_from_cxcywh(listing.boxes)
    return replace(listing, boxes=boxes, fractions=True, folder=layout.folder, ordered=True)


def read_yolo_detections(request: DetectionRequest, form: str) -> Listing:
    """Read detections in this `form` if the user stated it, else in the one that their values fit.

    The `form` is a key of `SCORE_COLUMN`. Class indices are turned into names.
    """
    listing = _read_scored_lines(request.path, form if request.is_format_stated else None)
    class_order = request.numbering.class_order
    if listing.classes and not class_order:
        raise IadError(
            f"{request.path} gives classes as indices, and the labels list no classes in order. Set"
            " detector.names to the detector's data.yaml, or to a file of names from index 0."
        )
    names = {str(index): name for index, name in enumerate(class_order)}
    return replace(listing, classes=name_ids(listing.classes, names))


def _read_scored_lines(path: Path, form: str | None) -> Listing:
    """Return a listing whose `classes` are indices, which the files do not explain."""
    builder = ListingBuilder()
    files = {path.stem: path} if path.is_file() else label_files(path)
    for name, file in track(list(files.items()), "Reading boxes"):
        image = builder.add_image(name)
        for place, line in read_lines(file):
            index, values = _parse(line, place)
            if len(values) < 5 or len(values) % 2 == 0:
                raise IadError(f"{place}: expected a class, a box and a score (save_conf=True).")
            if len(values) > 5:
                values = [*_centred(values[:-1]), values[-1]]
            builder.add_box(image, builder.add_class(str(index)), values[:4], values[4])
    listing = builder.build()
    rows = np.column_stack([listing.boxes, listing.scores])

    def where(row: int) -> str:
        earlier = int((listing.image[:row] == listing.image[row]).sum())
        return list(read_lines(list(files.values())[listing.image[row]]))[earlier][0]

    form = _choose_form(rows, form, path, where)
    boxes = xyxy_from_cxcywh(np.delete(rows, SCORE_COLUMN[form], axis=1))
    return replace(listing, boxes=boxes, scores=rows[:, SCORE_COLUMN[form]], fractions=True)


def _choose_form(rows: Floats, stated: str | None, path: Path, where: Callable[[int], str]) -> str:
    """Choose by the (N, 5) `rows`: in the wrong order, boxes keep leaving their images."""
    impossible: dict[str, Bools] = {}
    outside: dict[str, Bools] = {}
    for form, column in SCORE_COLUMN.items():
        centred = np.delete(rows, column, axis=1)
        impossible[form] = abs(centred - 0.5).max(axis=1) > 1.5
        outside[form] = abs(xyxy_from_cxcywh(centred) - 0.5).max(axis=1) > 0.55

    def misfits(form: str, other: str) -> Bools:
        often = max(10, len(rows) / 10, 10 * outside[other].sum())
        suspect = outside[form].sum() >= often and not impossible[other].any()
        return outside[form] if suspect and not impossible[form].any() else impossible[form]

    wrong = {form: misfits(form, other) for form, other in permutations(SCORE_COLUMN)}
    fitting = [form for form in SCORE_COLUMN if not wrong[form].any()]
    if stated is None and len(fitting) == 2 and len(rows):
        raise IadError(
            f"The lines in {path} could have their score last or second."
            " Set detector.format=yolo or detector.format=yolo-score-second."
        )
    form = stated or next(iter(fitting), "yolo")
    if form not in fitting:
        advice = (
            f"The values fit detector.format={fitting[0]}." if fitting else "YOLO's are fractions."
        )
        raise IadError(f"{where(int(wrong[form].argmax()))}: the box is out of range. {advice}")
    return form


def _parse(line: str, place: str) -> tuple[int, list[float]]:
    index, *values = numbers(line.split(), place)
    if index < 0 or not index.is_integer():
        raise IadError(f"{place}: expected a class index from 0, found {index:g}.")
    return int(index), values


def _centred(values: list[float]) -> list[float]:
    """Return the centre and size of a box, or of the box round a polygon."""
    if len(values) == 4:
        return values
    x0, y0, x1, y1 = enclose(values)
    return [(x0 + x1) / 2, (y0 + y1) / 2, x1 - x0, y1 - y0]


def write_yolo(dataset: Dataset, path: Path, provenance: Provenance | None = None) -> str | None:
    """Write data.yaml, labels/ and, for those at hand, images/. Crowds are left out."""
    lines: list[list[str]] = [[] for _ in dataset.images.names]
    for image, label, (x0, y0, x1, y1), _, crowd in dataset.objects.rows():
        width, height = dataset.images.sizes[image]
        box = (x0 + x1) / 2 / width, (y0 + y1) / 2 / height, (x1 - x0) / width, (y1 - y0) / height
        if not crowd:
            lines[image].append(f"{label} {' '.join(f'{value:.10f}' for value in box)}\n")
    return write_yolo_lines(dataset, path, provenance, lines)


def write_yolo_lines(
    dataset: Dataset, path: Path, provenance: Provenance | None, lines: list[list[str]]
) -> str | None:
    """Write the folder, given the `lines` of each image's file."""
    folders, sources = [""] * len(lines), {"train": "images", "val": "images"}
    if provenance and provenance.splits is not None:
        folders = [f"/{split}" for split in provenance.splits]
        sources = {name: f"images/{name}" for name in (*sources, *{"test"} & {*provenance.splits})}
    description = sources | {"names": dict(enumerate(dataset.classes))}
    with export_folder(dataset, path, [f"images{f}" for f in folders], provenance) as (
        names,
        write,
    ):
        write("data.yaml", yaml.safe_dump(description, allow_unicode=True, sort_keys=False))
        for folder, name, image_lines in zip(folders, names, lines, strict=True):
            write(f"labels{folder}/{name}.txt", "".join(image_lines))
    if (path / "images").exists():
        return None
    return f"No image is at hand to copy. YOLO needs them in {path / 'images'}."


YOLO = Format(
    ".txt",
    truth=Reader(
        read_yolo,
        (".txt", *DESCRIPTIONS),
        matches=lambda path, _: path.is_dir() or path.suffix.lower() in DESCRIPTIONS,
        matches_folder=has_layout,
    ),
    detections=Reader(partial(read_yolo_detections, form="yolo"), (".txt",)),
    write=write_yolo,
    is_one_file=False,
    has_splits=True,
    side_files=(CLASS_LIST,),
)
YOLO_SCORE_SECOND = Format(
    ".txt",
    detections=Reader(partial(read_yolo_detections, form="yolo-score-second")),
    is_one_file=False,
)
