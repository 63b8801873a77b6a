"""Reader of KITTI's object labels and results: one text file per image, with a box on each line."""

import re
from dataclasses import replace
from pathlib import Path

from iad_cli.core.errors import IadError
from iad_cli.core.progress import track
from iad_cli.datasets.formats.interface import Format, Reader
from iad_cli.datasets.formats.yolo_layout import label_files
from iad_cli.datasets.listing import Listing, ListingBuilder
from iad_cli.datasets.source import first_lines, numbers, read_lines

NUMBERS = 14
"""Truncation, occlusion, an angle, the box's corners, and seven numbers of a box in 3D."""
_LINE = re.compile(rf"[^\d\s:][^\s:]*( -?[\d.]+([eE][+-]?\d+)?){{{NUMBERS},{NUMBERS + 1}}}")


def read_kitti(path: Path, scored: bool = False) -> Listing:
    """Read labels, or results if they are `scored`. Images are in image_2 beside label_2."""
    builder = ListingBuilder()
    for name, file in track(list(label_files(path).items()), "Reading labels"):
        image = builder.add_image(name)
        for place, line in read_lines(file):
            label, *fields = line.split()
            if not NUMBERS + scored <= len(fields) <= NUMBERS + 1:
                raise IadError(f"{place}: expected a class and {NUMBERS + scored} numbers.")
            truncated, occluded, _, *values = numbers(fields, place)
            if label == "DontCare":
                builder.skipped["Regions called DontCare"] += 1
                continue
            builder.add_box(image, builder.add_class(label), values[:4], values[-1] * scored)
            builder.add_attributes({"truncated": truncated, "occluded": int(occluded)})
    home = path.resolve() if path.is_dir() else path.resolve().parent
    images = home.with_name(re.sub(r"^label(?=_\d$)", "image", home.name) or "_")
    return replace(builder.build(), folder=images if images != home and images.is_dir() else None)


def _matches(file: Path) -> bool:
    return any(_LINE.fullmatch(" ".join(words)[:1000]) for words in first_lines(file))


def _labels_in(path: Path) -> Path:
    """Go down to the labels, as the folder calib beside them has text files too."""
    folders = [each for each in path.glob("**/label_2") if each.is_dir()] if path.is_dir() else []
    return folders[0] if len(folders) == 1 else path


KITTI = Format(
    ".txt",
    truth=Reader(lambda request: read_kitti(_labels_in(request.path)), (".txt",), _matches),
    detections=Reader(lambda request: read_kitti(request.path, scored=True), (".txt",), _matches),
    is_one_file=False,
)
