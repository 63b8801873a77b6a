"""Reader of Open Images class descriptions, which map ids such as /m/01g317 to names."""

import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

from iad_cli.core.names import class_key
from iad_cli.datasets.formats.csv_header import find_heading, read_rows
from iad_cli.datasets.listing import Listing
from iad_cli.datasets.notes import count_notes

_ID = re.compile(r"/[mg]/\w+")
_FILES = "*class-descriptions*.csv"


def with_class_names(listing: Listing, table: Path) -> Listing:
    """Name a table's classes from the descriptions in its folder, the one above, or metadata/."""
    ids = [name for name in listing.classes if _ID.fullmatch(name)]
    if not ids:
        return listing
    folders = [home / sub for home in table.resolve().parents[:2] for sub in ("", "metadata")]
    files = [file for folder in folders for file in sorted(folder.glob(_FILES))]
    names = {key: name for file in reversed(files) for key, name in _read_names(file).items()}
    uses = Counter(class_key(names[key]) for key in ids if key in names)
    classes = [
        key if key not in names else names[key] + f" ({key})" * (uses[class_key(names[key])] > 1)
        for key in listing.classes
    ]
    unnamed = sum(key not in names for key in ids)
    what = f"Classes that keep their id, as no {_FILES} beside {table.name} names them"
    notes = (*listing.notes, *count_notes({what: unnamed}))
    class_ids = {key: index for index, key in enumerate(listing.classes)}
    return replace(listing, classes=classes, class_ids=class_ids, notes=notes)


def _read_names(file: Path) -> dict[str, str]:
    first = find_heading(file, lambda cells: len(cells) > 1 and re.match(r"[mg]\w+$", cells[0]))
    rows = read_rows(file, replace(first, line=first.line - 1)) if first else ()
    return {row[0].strip(): row[1].strip() for _, row in rows if row[1].strip()}
