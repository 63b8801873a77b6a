"""CSV escaping, so that a spreadsheet does not run a name such as `=1+1` as a formula."""

import re

import pandas as pd

_FORMULA = r"'*[=+\-@\t\r]"


def as_text(cell: str) -> str:
    """Put an apostrophe before text that a spreadsheet would read as a formula."""
    return f"'{cell}" if re.match(_FORMULA, cell) else cell


def from_text(cell: str) -> str:
    """Undo `as_text`."""
    return cell[1:] if re.match(f"'{_FORMULA}", cell) else cell


def to_csv(frame: pd.DataFrame, decimals: int = 6) -> str:
    """Return a frame as CSV without its index, with numbers rounded and formulas escaped."""
    safe = frame.round(decimals)
    for column in frame.select_dtypes("str"):
        cells = frame[column]
        if (is_formula := cells.str.match(_FORMULA, na=False)).any():
            safe[column] = cells.mask(is_formula, "'" + cells)
    return safe.rename(columns=as_text).to_csv(index=False, lineterminator="\n")
