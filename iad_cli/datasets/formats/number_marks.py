"""Parsing of numbers with a decimal point or comma, and optional thousands separators."""

import re
from collections.abc import Iterable

from iad_cli.core.errors import IadError
from iad_cli.datasets.source import numbers

_SPACES = dict.fromkeys(map(ord, " '\u2019\xa0\u202f"))
_OTHER = {".": ",", ",": "."}
_GROUPED = {
    mark: re.compile(rf"[+-]?[1-9]\d{{0,2}}([{other} '\u2019\xa0\u202f]\d{{3}})+([{mark}]\d*)?")
    for mark, other in _OTHER.items()
}
"""For each decimal mark, the pattern of a number with thousands separators."""


def find_decimal_mark(rows: Iterable[tuple[str, list[str]]]) -> str:
    """Return the mark that the cells of all `rows` agree on. Each row comes with its place.

    A cell such as 1,234 fits both marks, so another cell must decide. 1.234 alone is a decimal.
    """
    certain: dict[str, str] = {}
    ambiguous: dict[str, str] = {}
    for place, cells in rows:
        for cell in map(str.strip, cells if len(certain) < 2 else ()):
            if marks := [mark for mark in _OTHER if mark in cell]:
                fitting = [mark for mark in _OTHER if _fits(cell, mark)]
                if len(fitting) == 1:
                    certain.setdefault(fitting[0], f"{place} has '{cell}'")
                if len(fitting) == 2:
                    ambiguous.setdefault(marks[0], f"{place} has '{cell}'")
                if fitting == [","] and "." in marks:
                    ambiguous["."] = ""  # Points separate thousands here, so maybe everywhere.
    quoted = [*certain.values()] if len(certain) == 2 else []
    if not certain and "," in ambiguous:
        quoted = [ambiguous[","]]
    if list(certain) == [","] and ambiguous.get("."):
        quoted = [certain[","], ambiguous["."]]
    if quoted:
        raise IadError(
            f"{' and '.join(quoted)}: a mark may be a decimal one or may separate thousands."
            " Use one decimal mark, and no separators."
        )
    return next(iter(certain), ".")


def parse_numbers(cells: list[str], mark: str, place: str) -> list[float]:
    """Parse finite numbers with this decimal `mark`. An error quotes the cells as they are."""
    try:
        return numbers(cells if mark == "." else [_plain(cell, mark) for cell in cells], place)
    except IadError:
        return numbers([_plain(cell, mark) for cell in cells], place, shown=cells)


def _fits(cell: str, mark: str) -> bool:
    is_plain = _OTHER[mark] not in cell and cell.count(mark) <= 1
    return is_plain or bool(_GROUPED[mark].fullmatch(cell))


def _plain(cell: str, mark: str) -> str:
    if _GROUPED[mark].fullmatch(cell.strip()):
        cell = cell.translate(_SPACES).replace(_OTHER[mark], "")
    return cell.replace(mark, ".")
