"""Reader of YOLO dataset descriptions (data.yaml, Darknet's .data) and class name files."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from iad_cli.core.errors import IadError, some_of
from iad_cli.core.limits import MAX_CLASS_INDEX
from iad_cli.core.names import SPLIT_FOLDER
from iad_cli.datasets.formats.yolo_paths import resolve
from iad_cli.datasets.source import read_head, read_lines, read_yaml

DESCRIPTIONS = (".yaml", ".yml", ".data")
_NAME_FILES = ("classes.txt", "*.names", "*.labels", "data.yaml", "dataset.yaml")


@dataclass(frozen=True)
class Names:
    """Class names by index. The indices may start at 1 or have gaps."""

    by_index: dict[int, str]

    @property
    def order(self) -> list[str]:
        """Return a name for every index from 0."""
        count = max(self.by_index, default=-1) + 1
        return [self.by_index.get(index, f"id {index}") for index in range(count)]

    @property
    def has_gaps(self) -> bool:
        return max(self.by_index, default=-1) >= len(self.by_index)


def is_description(file: Path) -> bool:
    """Check whether a file has both splits and classes, as a data.yaml or Darknet's .data has."""
    keys = set(re.findall(r"(?<![\w-])(\w{2,20})[\"']? *[:=]", read_head(file)))
    return bool(keys & {"names", "nc"}) and any(SPLIT_FOLDER.match(f"{key}/") for key in keys)


def read_description(file: Path) -> dict[str, Any]:
    """Return the keys of a data.yaml or of Darknet's .data that have a value."""
    if file.suffix.lower() == ".data":
        settings = (line.partition("=") for _, line in read_lines(file))
        return {key.strip(): value.strip() for key, _, value in settings}
    content = read_yaml(file)
    given = content.items() if isinstance(content, dict) else ()
    return {key: value for key, value in given if value not in ("null", "~", "")}


def read_names(file: Path) -> Names:
    """Read class names: one per line from index 0, or those of a description."""
    if file.suffix.lower() in DESCRIPTIONS:
        return names_of(read_description(file), file)
    return _names_by_line(file)


def names_of(description: dict[str, Any], file: Path) -> Names:
    """Return the names in the `description` from a `file`. With `nc` alone, they are numbers."""
    names, count = description.get("names"), _index(description.get("nc"))
    if isinstance(names, str):
        return _names_by_line(resolve(names, file))
    if names is None and count:
        names = list(map(str, range(count)))
    by_index: dict[Any, Any] = dict(enumerate(names)) if isinstance(names, list) else {}
    if isinstance(names, dict):
        by_index = {_index(key): name for key, name in names.items()}
    if not by_index or None in by_index or not all(isinstance(n, str) for n in by_index.values()):
        raise IadError(
            f"{file} needs `names`: a list of classes, or a map from indices of at most"
            f" {MAX_CLASS_INDEX:,} to classes."
        )
    return Names(dict(sorted(by_index.items())))


def find_names(labels: Path, root: Path) -> Names | None:
    """Look for a list of names from the folder of `labels` up to `root`."""
    labels, root = labels.resolve(), root.resolve()
    top = root.parent if root.name == "labels" else root
    upward = [folder for folder in (labels, *labels.parents) if folder.is_relative_to(top)]
    for folder in upward:
        files = [file for pattern in _NAME_FILES for file in sorted(folder.glob(pattern))]
        found = {file.name: read_names(file) for file in files if not file.name.startswith(".")}
        if len({tuple(names.order) for names in found.values()}) > 1:
            raise IadError(f"{folder} holds {some_of(found)}, and only one can count.")
        if found:
            return next(iter(found.values()))
    return None


def _names_by_line(file: Path) -> Names:
    return Names(dict(enumerate(line for _, line in read_lines(file))))


def _index(text: object) -> int | None:
    is_index = isinstance(text, str) and re.fullmatch(r"[0-9]{1,9}", text)
    return int(str(text)) if is_index and int(str(text)) <= MAX_CLASS_INDEX else None
