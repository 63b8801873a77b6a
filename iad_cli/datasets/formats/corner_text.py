"""Reader of one text file per image, with `class x0 y0 x1 y1` in pixels on each line."""

import re
from dataclasses import replace
from pathlib import Path

from iad_cli.core.errors import IadError
from iad_cli.core.progress import track
from iad_cli.datasets.formats.interface import Format, Reader, TruthRequest
from iad_cli.datasets.formats.yolo_layout import label_files
from iad_cli.datasets.formats.yolo_names import find_names
from iad_cli.datasets.listing import Listing, ListingBuilder
from iad_cli.datasets.source import first_lines, numbers, read_lines

_NUMBER = r" -?\d+\.?\d*"


def read_corner_text(path: Path, scored: bool = False) -> Listing:
    """Read ground truth, or detections if they are `scored`: `class score x0 y0 x1 y1`.

    A class may have spaces, commas may separate the numbers, and a line may end in `difficult`.
    """
    builder, count = ListingBuilder(), 4 + scored
    for name, file in track(list(label_files(path).items()), "Reading labels"):
        if not (scored or file == path or _matches(file)) and _is_prose(file):
            builder.skipped["Text files without a box"] += 1
            continue
        image = builder.add_image(name)
        for place, line in read_lines(file):
            words = line.replace(",", " ").split()
            difficult = words[-1:] == ["difficult"]
            words = words[: -1 if difficult else None]
            label = " ".join(words[:-count])
            if not label or re.fullmatch(rf"\d+({_NUMBER})+|.* \d*\.\d+", label):
                raise IadError(f"{place}: expected 'class {'score ' * scored}x0 y0 x1 y1'.")
            *score, x0, y0, x1, y1 = numbers(words[-count:], place)
            box = x0, y0, x1, y1
            builder.add_box(image, builder.add_class(label), box, sum(score), difficult)
    return replace(builder.build(), numbered="cells")


def _read_truth(request: TruthRequest) -> Listing:
    """Read ground truth. Numeric classes get their names from a nearby class list, if any."""
    listing, home = read_corner_text(request.path), request.path
    are_indices = all(re.fullmatch(r"[0-9]{1,9}", name) for name in listing.classes)
    if not (listing.classes and are_indices):
        return listing
    if not (names := find_names(home if home.is_dir() else home.parent, request.given)):
        return replace(listing, notes=("Lines of five numbers are taken for class x0 y0 x1 y1.",))
    if unknown := [name for name in listing.classes if int(name) not in names.by_index]:
        raise IadError(f"{home} has a class {unknown[0]}, which its list of names lacks.")
    classes = [names.by_index[int(name)] for name in listing.classes]
    return replace(listing, classes=classes, class_order=names.order)


def _is_prose(file: Path) -> bool:
    lines = first_lines(file)
    return bool(lines) and not any(re.search(r"\d[ ,]\d+\.?\d*[ ,]\d", " ".join(x)) for x in lines)


def _matches(file: Path) -> bool:
    lines = [" ".join(" ".join(words).replace(",", " ").split()) for words in first_lines(file)]
    label = r"(\S+|[^\d\s]\S*( [^\d\s.-]\S*)+)"
    return any(re.fullmatch(rf"{label}({_NUMBER}){{4}}( difficult)?", x[:1000]) for x in lines)


CORNER_TEXT = Format(
    ".txt",
    truth=Reader(_read_truth, (".txt",), _matches),
    detections=Reader(lambda request: read_corner_text(request.path, scored=True)),
    is_one_file=False,
)
