"""Reader and writer of CSV with one row per box, including Open Images tables."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

from iad_cli.core.boxes import xyxy_from_xywh
from iad_cli.core.errors import IadError, some_of
from iad_cli.core.names import class_key
from iad_cli.core.records import Dataset
from iad_cli.core.spreadsheet import from_text, to_csv
from iad_cli.datasets.formats.csv_header import Heading, find_heading, find_retinanet, read_rows
from iad_cli.datasets.formats.foreign import describe_content
from iad_cli.datasets.formats.frames import FLAG_VALUES, to_export_frame
from iad_cli.datasets.formats.interface import Format, Provenance, Reader
from iad_cli.datasets.formats.number_marks import find_decimal_mark, parse_numbers
from iad_cli.datasets.formats.open_images import with_class_names
from iad_cli.datasets.listing import NO_CLASS, Listing, ListingBuilder
from iad_cli.datasets.source import numbers, open_text
from iad_cli.storage.files import write_text

_SUFFIXES = (".csv", ".tsv")

_NAMES = {
    "image": ("image", "filename", "imagename", "imagepath", "file", "path", "imageid"),
    "class": ("class", "classname", "labelname", "label", "categoryname", "category", "name"),
    "name": ("classname", "labelname", "categoryname", "name"),
    "score": ("score", "confidence", "conf"),
    "difficult": ("difficult",),
    "crowd": ("crowd", "iscrowd", "isgroupof"),
}
"""Accepted headings of each column, most likely first, normalised like `Heading.cells`."""

_RARE_CLASS_NAMES = "classid", "categoryid", "labelid", "classes", "categories", "labels", "species"
_IGNORED_COLUMNS = {"", "unnamed0", "index", "id", "area", "source", "split", "subset", "fold"}
"""Columns that cannot be the class. A table may lack a class if all unused columns are these."""
_ONE_CELL = ("bbox", "box", "bboxes", "boxes")
_CORNERS = ("xmin ymin xmax ymax", "x0 y0 x1 y1", "x1 y1 x2 y2", "left top right bottom")
_CORNER_AND_SIZE = ("x y w h", "x y width height", "bboxx bboxy bboxwidth bboxheight")
_ASSUMED = "The table has only numbers and no headings, and is taken for path,x1,y1,x2,y2,class."
_IMAGE_SIZE = ("imagewidth imageheight", "width height")


@dataclass(frozen=True)
class _Header:
    """A table's header row, and the index of each column."""

    heading: Heading
    columns: dict[str, int]
    box: list[int]
    box_has_size: bool
    image_size: list[int]
    is_open_images: bool


def read_csv(path: Path, fractions: bool = False, scored: bool = False) -> Listing:
    """Read ground truth or `scored` detections. Open Images' headings imply `fractions`."""
    header = _find_header(path)
    columns, fractions = header.columns, fractions or header.is_open_images
    if scored and "score" not in columns:
        raise IadError(f"{path} has no score or confidence column, which detections need.")
    in_one_cell, score = len(header.box) == 1, [columns["score"]] if scored else []
    numeric = score if in_one_cell else [*header.box, *score]
    flag_columns = [columns.get(flag) for flag in ("difficult", "crowd")]

    mark = _decimal_mark(path, header.heading, [*numeric, *header.image_size])

    builder, sizes, names = ListingBuilder(), _Sizes(), _ClassNames(columns.get("name"))
    for place, row in read_rows(path, header.heading):
        name, label = _image_and_class(row, header, place)
        size = parse_numbers([row[i].strip() or "0" for i in header.image_size], mark, place)
        image = builder.add_image(name, *size)
        sizes.add(image, size, place)
        has_box = any(row[index].strip("[]() ") for index in header.box)
        if has_box and not label:
            raise IadError(f"{place} has a box but no class.")
        if label.strip("[]") and not has_box and "class" in columns:
            raise IadError(f"{place} has a class but no box. For no object, leave the class empty.")
        if not has_box:
            continue  # The row stands for an image without objects.
        values = parse_numbers([row[index] for index in numeric], mark, place)
        listed = _boxes_in(row[header.box[0]], place) if in_one_cell else [values[:4]]
        flags = [index is not None and _is_set(row[index], place) for index in flag_columns]
        names.add(label, row)
        labels = _classes_in(label, len(listed), place) if in_one_cell else [label]
        for box, own in zip(listed, labels, strict=True):
            if fractions and max(box) > 2:
                raise IadError(f"{place}: Open Images' coordinates are fractions of the image.")
            sizes.compare(size, box)
            builder.add_box(image, builder.add_class(own), box, values[-1] if scored else 0, *flags)

    listing = builder.build()
    if sizes.are_of_boxes:
        listing.sizes[:] = 0
    elif sizes.conflict:
        raise IadError(f"{sizes.conflict} gives its image another size than an earlier row does.")
    boxes = xyxy_from_xywh(listing.boxes) if header.box_has_size else listing.boxes
    has_class = "class" in columns
    guesses = {
        _ASSUMED: header.heading.is_assumed and all(map(str.isdecimal, listing.classes)),
        f"A cell of {path.name} that holds a box is taken for x, y, width and height.": in_one_cell,
        f"{path.name} has no column for the class, so each box is an '{NO_CLASS}'.": not has_class,
    }
    listing = replace(
        listing,
        classes=names.resolve(listing.classes),
        boxes=boxes,
        fractions=fractions,
        box_form="xywh" if header.box_has_size else "xyxy",
        numbered="cells",
        notes=tuple(guess for guess, is_made in guesses.items() if is_made),
    )
    return with_class_names(listing, path)


def _classes_in(cell: str, boxes: int, place: str) -> list[str]:
    """Return the class of each of a row's boxes, from one name or a list such as `['a', 'b']`."""
    if not re.fullmatch(r"\[(['\"\d].*)\]", cell):
        return [cell] * boxes
    names = [name.strip("'\" ") for name in cell[1:-1].split(",")]
    if len(names) != boxes:
        raise IadError(f"{place} has {boxes} boxes and {len(names)} classes.")
    return names


def _boxes_in(cell: str, place: str) -> list[list[float]]:
    """Parse a cell such as `[10, 20, 30, 40]`, or a list of those."""
    parts = [re.findall(r"[^\s,;]+", part) for part in re.split(r"[][()]", cell)]
    boxes = [numbers(part, place, shown=[cell]) for part in parts if part]
    if any(len(box) != 4 for box in boxes):
        raise IadError(f"{place}: expected a box as [x, y, width, height], found '{cell[:80]}'.")
    return boxes


def is_table(path: Path) -> bool:
    """Check from its suffix whether `path` is a file for `read_labels`."""
    return path.suffix.lower() in _SUFFIXES and path.is_file()


def read_labels(path: Path) -> Listing:
    """Read image-level labels, as boxes of no size. A confidence of 0 is Open Images' "absent"."""
    header, rows = _find_header(path, needs_box=False), []
    for place, row in read_rows(path, header.heading):
        confidence = row[header.columns["score"]] if "score" in header.columns else ""
        name, label = _image_and_class(row, header, place)
        rows.append((name, "" if re.fullmatch(r"0([.,]0*)?", confidence.strip()) else label))
    # In a table of boxes, a cell is one class whatever it holds.
    lists, notes = _split_cells([] if header.box else [*dict.fromkeys(cell for _, cell in rows)])
    builder = ListingBuilder()
    for name, cell in rows:
        image = builder.add_image(name)
        for label in filter(None, lists.get(cell, [cell])):
            builder.add_box(image, builder.add_class(label), [0] * 4)
    return with_class_names(replace(builder.build(), notes=notes), path)


def _split_cells(cells: list[str]) -> tuple[dict[str, list[str]], tuple[str, ...]]:
    """Return the classes of each of the distinct `cells` that lists several, and a note.

    A class name may contain a comma, as in ImageNet. Cells count as lists only if one has
    brackets, or shares a part with another cell.
    """
    parts = {cell: [part.strip("[]'\" ") for part in re.split(r"[,;|\n]", cell)] for cell in cells}
    uses = Counter(class_key(part) for own in parts.values() for part in set(own) if part)
    bracketed = [cell for cell in cells if re.match(r"\[['\"\]]", cell)]
    lists = {cell: own for cell, own in parts.items() if own[1:]} | {c: parts[c] for c in bracketed}
    shown = some_of(map(repr, lists))
    if bracketed or any(uses[class_key(part)] > 1 for own in lists.values() for part in own):
        return lists, (f"Cells that are read as several classes: {shown}.",)
    note = f"Cells that are each read as one class: {shown}. For several, give each a row."
    return {}, (note,) * bool(lists)


def _image_and_class(row: list[str], header: _Header, place: str) -> tuple[str, str]:
    name, column = from_text(row[header.columns["image"]].strip()), header.columns.get("class")
    label = NO_CLASS if column is None else from_text(row[column].strip())
    if not name:
        raise IadError(f"{place} names no image.")
    return name, label


def _find_header(path: Path, needs_box: bool = True) -> _Header:
    if not (heading := _find_heading(path, needs_box)):
        if not needs_box:
            raise IadError(f"{path} has no row of headings. Put image,class on its first line.")
        raise IadError(
            f"{path} has no row of headings with an image, a class and a box, such as"
            " image,class,x0,y0,x1,y1 or ImageID,LabelName,XMin,XMax,YMin,YMax."
            f"{describe_content(path)}"
        )
    cells = heading.cells
    columns = {key: found[0] for key, names in _NAMES.items() if (found := _first(cells, names))}
    if "class" not in columns and (rare := _first(cells, _RARE_CLASS_NAMES)):
        columns["class"] = rare[0]
    corners = _first(cells, _CORNERS)
    box = corners or _first(cells, _CORNER_AND_SIZE + _ONE_CELL)
    for index in (*columns.values(), *box):
        if cells.count(cells[index]) > 1:
            raise IadError(f"{path}, line {heading.line}: two columns are called {cells[index]}.")
    is_open_images = {"imageid", "labelname", "xmin"} <= set(cells)
    size = _first([c if index not in box else "" for index, c in enumerate(cells)], _IMAGE_SIZE)
    unread = [cell for n, cell in enumerate(cells) if n not in (*columns.values(), *box, *size)]
    if "class" not in columns and (others := [c for c in unread if c not in _IGNORED_COLUMNS]):
        raise IadError(
            f"{path}, line {heading.line}: no column is called class. If {some_of(others)} holds"
            " the classes, rename it. Otherwise add a column class."
        )
    return _Header(heading, columns, box, not corners, size, is_open_images)


def _find_heading(path: Path, needs_box: bool = True) -> Heading | None:
    needed = _CORNERS + _CORNER_AND_SIZE + _ONE_CELL if needs_box else _NAMES["class"]
    found = find_heading(path, lambda row: _first(row, _NAMES["image"]) and _first(row, needed))
    return found or find_retinanet(path) or (None if needs_box else _find_heading(path))


def _first(cells: list[str], choices: tuple[str, ...]) -> list[int]:
    """Return the indices of the first of the `choices` whose headings are all among the `cells`."""
    for names in (choice.split() for choice in choices):
        if set(names) <= set(cells):
            return [cells.index(name) for name in names]
    return []


def _decimal_mark(path: Path, heading: Heading, columns: list[int]) -> str:
    """Detect the decimal mark. With a comma as delimiter, only a quoted cell can contain one."""
    with open_text(path) as stream:
        sign = '"' if heading.delimiter == "," else ","
        if not any(sign in line for line in stream):
            return "."
    return find_decimal_mark((p, [row[c] for c in columns]) for p, row in read_rows(path, heading))


def _is_set(cell: str, place: str) -> bool:
    if (flag := FLAG_VALUES.get(cell.strip().lower())) is None:
        raise IadError(f"{place}: expected 0 or 1, found '{cell}'.")
    return flag


class _Sizes:
    """Check of whether the columns width and height are the image's size or the box's."""

    def __init__(self) -> None:
        self.conflict: str | None = None
        self._first: dict[int, list[float]] = {}
        self._all_equal_box, self._some_offset = True, False

    def add(self, image: int, size: list[float], place: str) -> None:
        if any(size) and self._first.setdefault(image, size) != size:
            self.conflict = self.conflict or place

    def compare(self, size: list[float], box: list[float]) -> None:
        if size and self._all_equal_box:
            width, height = box[2] - box[0], box[3] - box[1]
            self._all_equal_box = max(abs(width - size[0]), abs(height - size[1])) <= 1
            self._some_offset |= max(box[:2]) > 1

    @property
    def are_of_boxes(self) -> bool:
        return self._all_equal_box and self._some_offset


class _ClassNames:
    """Check of whether a name column gives the names for a column of class numbers."""

    def __init__(self, column: int | None) -> None:
        self._column = column
        self._names: set[tuple[str, str]] = set()

    def add(self, label: str, row: list[str]) -> None:
        if self._column is not None:
            self._names.add((label, from_text(row[self._column].strip())))

    def resolve(self, classes: list[str]) -> list[str]:
        names = dict(self._names)
        are_numbers = all(re.fullmatch(r"\d+([.,]0*)?", label) for label in classes)
        is_one_to_one = len(self._names) == len(classes) == len({*names.values()} - {""})
        return [names[label] for label in classes] if are_numbers and is_one_to_one else classes


def write_csv(dataset: Dataset, path: Path, provenance: Provenance | None = None) -> None:
    """Write a row for each object, and a row without class or box for an image that has none."""
    rows = to_export_frame(dataset, provenance).astype({"difficult": "Int8", "crowd": "Int8"})
    write_text(path, to_csv(rows, decimals=4))


def _matches(file: Path) -> bool:
    heading = _find_heading(file)
    return bool(heading and _first(heading.cells, _NAMES["class"] + _RARE_CLASS_NAMES))


CSV = Format(
    ".csv",
    truth=Reader(
        lambda request: read_csv(request.path),
        _SUFFIXES,
        _matches,
        _SUFFIXES,
        fallback=lambda file: bool(_find_heading(file)),
    ),
    detections=Reader(
        lambda request: read_csv(request.path, scored=True), _SUFFIXES, _matches, _SUFFIXES
    ),
    write=write_csv,
    is_for_training=True,
)
OPEN_IMAGES = Format(
    ".csv",
    truth=Reader(lambda request: read_csv(request.path, fractions=True)),
    detections=Reader(lambda request: read_csv(request.path, fractions=True, scored=True)),
)
