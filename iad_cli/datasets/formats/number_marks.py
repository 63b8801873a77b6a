"""A table's numbers have a decimal point or a decimal comma, and may separate their thousands."""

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
"""For each decimal mark, this is a number whose thousands are separated."""


def find_decimal_mark(rows: Iterable[tuple[str, list[str]]]) -> str:
    """Return the mark that the cells of all `rows` agree on. Each row comes with its place.

    A cell such as 1,234 fits both marks, so another must settle it. 1.234 alone is a fraction.
    """
    needs: dict[str, str] = {}
    doubts: dict[str, str] = {}
    for place, cells in rows:
        for cell in map(str.strip, cells if len(needs) < 2 else ()):
            if marks := [mark for mark in _OTHER if mark in cell]:
                fitting = [mark for mark in _OTHER if _fits(cell, mark)]
                if len(fitting) == 1:
                    needs.setdefault(fitting[0], f"{place} has '{cell}'")
                if len(fitting) == 2:
                    doubts.setdefault(marks[0], f"{place} has '{cell}'")
                if fitting == [","] and "." in marks:
                    doubts["."] = ""  # Its points separate thousands, and so may the others'.
    quoted = [*needs.values()] if len(needs) == 2 else []
    if not needs and "," in doubts:
        quoted = [doubts[","]]
    if list(needs) == [","] and doubts.get("."):
        quoted = [needs[","], doubts["."]]
    if quoted:
        raise IadError(
            f"{' and '.join(quoted)}: a mark may be a decimal one or may separate thousands."
            " Use one decimal mark, and no separators."
        )
    return next(iter(needs), ".")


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
