"""Detection of a CSV's delimiter and header row, and reading of the rows below it."""

import csv
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from iad_cli.core.errors import IadError
from iad_cli.core.names import has_image_suffix
from iad_cli.datasets.source import open_text

_TITLE_LINES = 20
_DELIMITERS = ",;\t|"
_RETINANET = ["path", "x1", "y1", "x2", "y2", "class"]


@dataclass(frozen=True)
class Heading:
    """A header row. Data starts after `line`. `cells` are lower case, letters and digits only."""

    line: int
    delimiter: str
    cells: list[str]
    is_assumed: bool = False
    """True if the file has no header row."""


def find_heading(path: Path, fits: Callable[[list[str]], object]) -> Heading | None:
    """Return the first row, below any title rows, whose cells satisfy `fits`."""
    for number, line in enumerate(_first_lines(path), start=1):
        for delimiter in _DELIMITERS:
            cells = [re.sub(r"[\W_]", "", cell).lower() for cell in line.split(delimiter)]
            if fits(cells):
                return Heading(number, delimiter, cells)
    return None


def find_retinanet(path: Path) -> Heading | None:
    """Return RetinaNet's implied header if the first full row looks like RetinaNet data."""
    for number, line in enumerate(_first_lines(path)):
        for delimiter in _DELIMITERS:
            try:
                cells = [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter))]
            except csv.Error:
                return None
            if cells[1:] and has_image_suffix(cells[0]):
                has_corners = re.fullmatch(r"[\d\s'.,eE+-]*", "".join(cells[1:5]))
                fits = len(cells) >= 6 and has_corners and not any(cells[6:])
                return Heading(number, delimiter, _RETINANET, is_assumed=True) if fits else None
            if sum(map(bool, cells)) >= 6:
                return None  # A header row, which may put the columns in another order.
    return None


def read_rows(path: Path, heading: Heading) -> Iterator[tuple[str, list[str]]]:
    """Yield the place and the cells of each row below the `heading` that is not empty."""
    name, width = str(path), len(heading.cells)
    with open_text(path) as stream:
        below = islice(stream, heading.line, None)
        reader = csv.reader(below, delimiter=heading.delimiter, skipinitialspace=True)
        try:
            for row in reader:
                place = f"{name}, line {heading.line + reader.line_num}"
                if "".join(row[width:]).strip():
                    raise IadError(f"{place} has more cells than headings. Is a comma unquoted?")
                if "".join(row).strip():
                    yield place, row + [""] * (width - len(row))
        except csv.Error as error:
            raise IadError(f"{name}, line {heading.line + reader.line_num}: {error}.") from None


def _first_lines(path: Path) -> list[str]:
    with open_text(path) as stream:
        return [stream.readline(100_000) for _ in range(_TITLE_LINES)]
