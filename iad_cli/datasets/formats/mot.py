"""Reader of MOTChallenge's gt.txt and det.txt: one file per sequence, with a box on each line."""

import os
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from iad_cli.core.errors import IadError
from iad_cli.core.names import natural_key, stem
from iad_cli.datasets.formats.interface import Format, Reader
from iad_cli.datasets.images.files import list_images
from iad_cli.datasets.listing import Listing, ListingBuilder
from iad_cli.datasets.source import files_under, first_lines, numbers, read_lines

TRUTH, DETECTIONS = "gt.txt", "det.txt"
CLASSES = (
    *("pedestrian", "person on vehicle", "car", "bicycle", "motorbike", "non motorized vehicle"),
    *("static person", "distractor", "occluder", "occluder on the ground", "occluder full"),
    *("reflection", "crowd"),
)
"""MOT16's classes, numbered from 1. A labels.txt beside the file, as CVAT writes, replaces them."""
WITH_CLASS = 8, 9
"""The lengths of a line with a class. One of ten numbers, as in MOT15, ends in a place in 3D."""
_SEPARATOR = re.compile(r"\s?[,;]\s*|\s+")


def read_mot(path: Path, images: Path | None = None, scored: bool = False) -> Listing:
    """Read a file, or those of every sequence in a folder. The frames may be in `images`."""
    wanted, builder = DETECTIONS if scored else TRUTH, ListingBuilder()
    files = [path] if path.is_file() else files_under(path, ".txt")
    if not (files := [each for each in files if each == path or each.name.lower() == wanted]):
        raise IadError(f"{path} holds no {wanted}.")
    homes = [_sequence_of(file) for file in files]
    root = Path(os.path.commonpath(homes))
    for file, home in zip(files, homes, strict=True):
        is_lone = images and len(files) == 1 and not (images / "img1").is_dir()
        prefix = "" if is_lone else f"{(home / 'img1').relative_to(root).as_posix()}/"
        _read_sequence(file, _frames((images or root) / prefix), prefix, scored, builder)
    return replace(builder.build(), folder=root, box_form="xywh", name=root.name)


def _sequence_of(file: Path) -> Path:
    folder = file.resolve().parent
    return folder.parent if folder.name in ("gt", "det") else folder


def _frames(folder: Path) -> dict[int, str]:
    """Return the images by their frame's number: that in their name, or else their place."""
    names = sorted(list_images(folder), key=natural_key)
    stated = [int(each) if each.isdecimal() else 0 for each in map(stem, names)]
    return dict(zip(stated, names, strict=True) if all(stated) else enumerate(names, start=1))


def _read_sequence(
    file: Path, frames: dict[int, str], prefix: str, scored: bool, builder: ListingBuilder
) -> None:
    listed = file.with_name("labels.txt")
    classes = [line for _, line in read_lines(listed)] if listed.is_file() else CLASSES
    for name in frames.values():
        builder.add_image(prefix + name)
    for place, line in read_lines(file):
        fields = _SEPARATOR.split(line.rstrip(",;"))
        if not 6 + scored <= len(fields) <= 10:
            raise IadError(f"{place}: expected 'frame, id, left, top, width, height, confidence'.")
        frame, _, x, y, width, height, *rest = numbers(fields, place)
        if rest[:1] == [0] and not scored:
            builder.skipped["Boxes that are marked to be ignored"] += 1
            continue
        label = rest[1] if len(fields) in WITH_CLASS and rest[1] != -1 else 1
        if label not in range(1, len(classes) + 1):
            raise IadError(f"{place}: class {label:g} has no name. List the names in {listed}.")
        image = builder.add_image(prefix + frames.get(int(frame), f"{frame:06.0f}.jpg"))
        box = x - 1, y - 1, x - 1 + width, y - 1 + height
        builder.add_box(image, builder.add_class(classes[int(label) - 1]), box, sum(rest[:scored]))
        builder.add_attributes({"visibility": rest[2]} if len(fields) == WITH_CLASS[1] else {})


def _is_named(name: str) -> Callable[[Path], bool]:
    def matches(file: Path) -> bool:
        lines = first_lines(file) if file.name.lower() == name else []
        return any(
            len(_SEPARATOR.split(" ".join(words))) > 5 and words[0][0].isdigit() for words in lines
        )

    return matches


MOT = Format(
    ".txt",
    truth=Reader(lambda given: read_mot(given.path, given.images), (".txt",), _is_named(TRUTH)),
    detections=Reader(
        lambda given: read_mot(given.path, scored=True), (".txt",), _is_named(DETECTIONS)
    ),
    is_one_file=False,
)
