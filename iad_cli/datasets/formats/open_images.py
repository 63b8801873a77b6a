"""Open Images' class descriptions, which give the names behind ids such as /m/01g317."""

import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

from iad_cli.core.names import class_key
from iad_cli.datasets.formats.csv_header import find_heading, read_rows
from iad_cli.datasets.listing import Listing

_ID = re.compile(r"/[mg]/\w+")
_FILES = "*class-descriptions*.csv"


def with_class_names(listing: Listing, table: Path) -> Listing:
    """Name a table's classes from the descriptions in its folder, the one above, or metadata/."""
    ids = [name for name in listing.classes if _ID.fullmatch(name)]
    if not ids:
        return listing
    homes = list(table.resolve().parents)[:2]
    files = [
        f for home in homes for up in ("", "metadata/") for f in sorted(home.glob(up + _FILES))
    ]
    names = {key: name for file in reversed(files) for key, name in _read_names(file).items()}
    uses = Counter(class_key(names[key]) for key in ids if key in names)
    classes = [
        key if key not in names else names[key] + f" ({key})" * (uses[class_key(names[key])] > 1)
        for key in listing.classes
    ]
    unnamed = sum(key not in names for key in ids)
    note = (
        f"Classes that keep their id, as no {_FILES} beside {table.name} names them: {unnamed:,}."
    )
    return replace(
        listing,
        classes=classes,
        class_ids={key: index for index, key in enumerate(listing.classes)},
        notes=(*listing.notes, *[note] * bool(unnamed)),
    )


def _read_names(file: Path) -> dict[str, str]:
    first = find_heading(file, lambda cells: len(cells) > 1 and re.match(r"[mg]\w+$", cells[0]))
    rows = read_rows(file, replace(first, line=first.line - 1)) if first else ()
    return {row[0].strip(): row[1].strip() for _, row in rows if row[1].strip()}
