"""This module reads and writes CSV with a row for each box, in plain or Open Images' columns."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path

from iad_cli.core.boxes import xyxy_from_xywh
from iad_cli.core.errors import IadError
from iad_cli.core.records import Dataset
from iad_cli.core.spreadsheet import from_text, to_csv
from iad_cli.datasets.frames import FLAG_VALUES, to_export_frame
from iad_cli.datasets.interface import DetectionRequest, Format, Provenance, Reader
from iad_cli.datasets.listing import Listing, ListingBuilder
from iad_cli.datasets.source import numbers, open_text
from iad_cli.storage.files import write_text

_SUFFIXES = (".csv", ".tsv")

_NAMES = {
    "image": ("image", "filename", "imagename", "imagepath", "file", "path", "imageid"),
    "class": ("class", "classname", "labelname", "label", "categoryname", "category", "name"),
    "score": ("score", "confidence", "conf"),
    "difficult": ("difficult",),
    "crowd": ("crowd", "iscrowd", "isgroupof"),
}
"""These are each column's headings, in lower case and without signs, the likeliest first."""

_CORNERS = ("xmin ymin xmax ymax", "x0 y0 x1 y1", "x1 y1 x2 y2", "left top right bottom")
_CORNER_AND_SIZE = ("x y w h", "x y width height", "bboxx bboxy bboxwidth bboxheight")
_IMAGE_SIZE = ("imagewidth imageheight", "width height")
_TITLE_LINES = 20


@dataclass(frozen=True)
class _Header:
    """This says where a table's headings are, and at which index each column is."""

    line: int
    delimiter: str
    width: int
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
    numeric = [*header.box, columns["score"]] if scored else header.box
    flags = [columns.get(flag) for flag in ("difficult", "crowd")]

    builder, parser, sizes = ListingBuilder(), _NumberParser(), _Sizes()
    for place, row in _rows(path, header):
        name, label = _image_and_class(row, header, place)
        size = parser.parse([row[index].strip() or "0" for index in header.image_size], place)
        image = builder.add_image(name, *size)
        sizes.add(image, size, place)
        if not label:
            if any(row[index].strip() for index in header.box):
                raise IadError(f"{place} has a box but no class.")
            continue  # The row stands for an image without objects.
        values = parser.parse([row[index] for index in numeric], place)
        if fractions and max(values[:4]) > 2:
            raise IadError(f"{place}: Open Images' coordinates are fractions of the image's size.")
        sizes.compare(size, values)
        marks = [index is not None and _is_set(row[index], place) for index in flags]
        builder.add_box(image, builder.add_class(label), values[:4], sum(values[4:]), *marks)
    parser.refuse_ambiguity()

    listing = builder.build()
    if sizes.are_of_boxes:
        listing.sizes[:] = 0
    elif sizes.conflict:
        raise IadError(f"{sizes.conflict} gives its image another size than an earlier row does.")
    boxes = xyxy_from_xywh(listing.boxes) if header.box_has_size else listing.boxes
    return replace(listing, boxes=boxes, fractions=fractions)


def read_csv_detections(request: DetectionRequest, fractions: bool = False) -> Listing:
    """Read a table with scores, and turn its classes into names if they are ids."""
    return read_csv(request.path, fractions, scored=True).with_class_names(request.numbering)


def is_table(path: Path) -> bool:
    """Say whether `path` is a file that `read_labels` can take, going by its suffix."""
    return path.suffix.lower() in _SUFFIXES and path.is_file()


def read_labels(path: Path) -> Listing:
    """Read image-level labels, as boxes of no size. A confidence of 0 is Open Images' "absent"."""
    header, builder = _find_header(path, needs_box=False), ListingBuilder()
    for place, row in _rows(path, header):
        name, label = _image_and_class(row, header, place)
        image = builder.add_image(name)
        confidence = row[header.columns["score"]] if "score" in header.columns else ""
        if label and not re.fullmatch(r"0([.,]0*)?", confidence.strip()):
            builder.add_box(image, builder.add_class(label), [0] * 4)
    return builder.build()


def _image_and_class(row: list[str], header: _Header, place: str) -> tuple[str, str]:
    name, label = (from_text(row[header.columns[key]].strip()) for key in ("image", "class"))
    if not name:
        raise IadError(f"{place} names no image.")
    return name, label


def _find_header(path: Path, needs_box: bool = True) -> _Header:
    """Find the heading row below any title rows, and with it the delimiter."""
    with open_text(path) as stream:
        lines = [stream.readline(100_000) for _ in range(_TITLE_LINES)]
    for number, line in enumerate(lines, start=1):
        for delimiter in ",;\t|":
            cells = [re.sub(r"[\W_]", "", cell).lower() for cell in line.split(delimiter)]
            header = _parse_header(cells, number, delimiter, path)
            if header and (header.box or not needs_box):
                return header
    if not needs_box:
        raise IadError(f"{path} has no row of headings. Put image,class on its first line.")
    raise IadError(
        f"{path} has no row of headings with an image, a class and a box, such as"
        " image,class,x0,y0,x1,y1 or ImageID,LabelName,XMin,XMax,YMin,YMax."
    )


def _parse_header(cells: list[str], line: int, delimiter: str, path: Path) -> _Header | None:
    def first(choices: tuple[str, ...], taken: list[int]) -> list[int]:
        for names in (choice.split() for choice in choices):
            if set(names) <= set(cells) - {cells[index] for index in taken}:
                return [cells.index(name) for name in names]
        return []

    columns = {key: found[0] for key, names in _NAMES.items() if (found := first(names, []))}
    corners = first(_CORNERS, [])
    box = corners or first(_CORNER_AND_SIZE, [])
    if not ("image" in columns and "class" in columns):
        return None
    for index in (*columns.values(), *box):
        if cells.count(cells[index]) > 1:
            raise IadError(f"{path}, line {line}: two columns are called {cells[index]}.")
    is_open_images = {"imageid", "labelname", "xmin"} <= set(cells)
    size = first(_IMAGE_SIZE, taken=box)
    return _Header(line, delimiter, len(cells), columns, box, not corners, size, is_open_images)


def _rows(path: Path, header: _Header) -> Iterator[tuple[str, list[str]]]:
    """Yield the place and the cells of each row below the header that is not empty."""
    name = str(path)
    with open_text(path) as stream:
        below = islice(stream, header.line, None)
        reader = csv.reader(below, delimiter=header.delimiter, skipinitialspace=True)
        try:
            for row in reader:
                place = f"{name}, line {header.line + reader.line_num}"
                if "".join(row[header.width :]).strip():
                    raise IadError(f"{place} has more cells than headings. Is a comma unquoted?")
                if "".join(row).strip():
                    yield place, row + [""] * (header.width - len(row))
        except csv.Error as error:
            raise IadError(f"{name}, line {header.line + reader.line_num}: {error}.") from None


def _is_set(cell: str, place: str) -> bool:
    if (flag := FLAG_VALUES.get(cell.strip().lower())) is None:
        raise IadError(f"{place}: expected 0 or 1, found '{cell}'.")
    return flag


class _Sizes:
    """This finds out whether the columns width and height are the image's or the box's."""

    def __init__(self) -> None:
        self.conflict: str | None = None
        self._first: dict[int, list[float]] = {}
        self._all_equal_box, self._some_offset = True, False

    def add(self, image: int, size: list[float], place: str) -> None:
        if any(size) and self._first.setdefault(image, size) != size:
            self.conflict = self.conflict or place

    def compare(self, size: list[float], box: list[float]) -> None:
        if size and self._all_equal_box:
            self._all_equal_box = (
                max(abs(box[2] - box[0] - size[0]), abs(box[3] - box[1] - size[1])) <= 1
            )
            self._some_offset |= max(box[:2]) > 1

    @property
    def are_of_boxes(self) -> bool:
        return self._all_equal_box and self._some_offset


class _NumberParser:
    """This reads decimal points or commas, and refuses a file that leaves 1,234 in doubt."""

    def __init__(self) -> None:
        self.point: str | None = None
        self.comma: str | None = None
        self.comma_is_decimal = False

    def parse(self, cells: list[str], place: str) -> list[float]:
        joined = "".join(cells)
        if self.point is None and "." in joined:
            self.point = f"{place} has '{next(cell for cell in cells if '.' in cell)}'"
        if "," not in joined:
            return numbers(cells, place)
        for cell in (cell.strip() for cell in cells if "," in cell):
            self.comma = self.comma or f"{place} has '{cell}'"
            self.comma_is_decimal |= not re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", cell)
        return numbers([cell.replace(",", ".") for cell in cells], place)

    def refuse_ambiguity(self) -> None:
        if self.comma and (self.point or not self.comma_is_decimal):
            raise IadError(
                f"{self.comma}{f' and {self.point}' if self.point else ''}: a mark may be a decimal"
                " one or may separate thousands. Use one decimal mark, and no separators."
            )


def write_csv(dataset: Dataset, path: Path, provenance: Provenance | None = None) -> None:
    """Write a row for each object, and a row without class or box for an image that has none."""
    rows = to_export_frame(dataset, provenance).astype({"difficult": "Int8", "crowd": "Int8"})
    write_text(path, to_csv(rows, decimals=4))


CSV = Format(
    ".csv",
    truth=Reader(lambda request: read_csv(request.path), _SUFFIXES),
    detections=Reader(read_csv_detections, _SUFFIXES),
    write=write_csv,
)
OPEN_IMAGES = Format(
    ".csv",
    truth=Reader(lambda request: read_csv(request.path, fractions=True)),
    detections=Reader(partial(read_csv_detections, fractions=True)),
)
