"""Finding and reading of users' text files, with errors that name the file and the line."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from math import isfinite
from pathlib import Path
from typing import Any, TextIO

import yaml
from rich.filesize import decimal

from iad_cli.core.errors import IadError
from iad_cli.core.limits import MAX_FILE_BYTES, MAX_YAML_BYTES
from iad_cli.storage.files import list_files

HEAD = 65_536
_SIDE_FILE = re.compile(
    r"(readme(\.[a-z]+)?|licen[cs]e|requirements)\.txt|_?(predefined_)?classes\.txt|labelmap\.txt"
    r"|(notes|dataset_meta)\.json|provenance\.csv|without_mask\.csv|.*\.label_config\.xml"
    r"|.*class-descriptions.*\.csv|(.*\.)?(changes|frame_times)\.csv",
    re.IGNORECASE,
)


def existing(key: str, value: str, valid: str) -> Path:
    """Return the path that a setting names, if it exists."""
    path = Path(value).expanduser()
    if not value or not path.exists():
        raise IadError(f"{key}={value} does not exist. It must be {valid}.")
    return path


def files_under(folder: Path, suffix: str) -> list[Path]:
    """Return the sorted files at any depth whose names end in the lower-case `suffix`."""
    return [folder / name for name in list_files(folder) if name.lower().endswith(suffix)]


def annotation_files(path: Path, suffix: str) -> list[Path]:
    """Return the file at `path`, or the files under it except READMEs, class lists and such."""
    if path.is_file():
        return [path]
    return [file for file in files_under(path, suffix) if not _SIDE_FILE.fullmatch(file.name)]


def common_folder(files: Iterable[Path]) -> Path:
    """Return the deepest folder that contains all the `files`."""
    return Path(os.path.commonpath({file.parent for file in files}))


def name_beside(file: Path, root: Path) -> str:
    """Return the image name for an annotation file: its path under `root`, without extension."""
    return file.relative_to(root if root.is_dir() else root.parent).with_suffix("").as_posix()


def check_size(path: Path, limit: int = MAX_FILE_BYTES) -> None:
    """Refuse a file of more than `limit` bytes."""
    if path.stat().st_size > limit:
        raise IadError(f"{path} is larger than the limit of {decimal(limit)} for such a file.")


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    """Open a UTF-8 file, which may start with a byte-order mark."""
    if not path.is_file():
        raise IadError(f"{path} is not a file.")
    check_size(path)
    try:
        with path.open(encoding="utf-8-sig") as stream:
            yield stream
    except UnicodeDecodeError:
        raise IadError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def read_text(path: Path) -> str:
    with open_text(path) as stream:
        return stream.read()


def read_head(path: Path) -> str:
    """Return the start of a UTF-8 file, which is enough to detect its format."""
    with open_text(path) as stream:
        return stream.read(HEAD)


def first_lines(path: Path) -> list[list[str]]:
    """Return the words of the first 20 lines that are not blank."""
    lines = (head := read_head(path)).split("\n")
    return list(islice(filter(None, map(str.split, lines[: -(len(head) == HEAD) or None])), 20))


def read_lines(path: Path) -> Iterator[tuple[str, str]]:
    """Yield the place (file and line number, for errors) and the text of each non-blank line."""
    name = str(path)
    for number, line in enumerate(read_text(path).split("\n"), start=1):
        if line := line.strip():
            yield f"{name}, line {number}", line


def read_yaml(path: Path) -> Any:
    """Read every value as text, so that a class called `no` is not False."""
    check_size(path, MAX_YAML_BYTES)
    try:
        return yaml.load(read_text(path), yaml.BaseLoader)
    except RecursionError:
        raise IadError(f"{path} is nested deeper than the limit of about 400.") from None
    except yaml.YAMLError as error:
        raise IadError(f"{path} is not valid YAML: {' '.join(str(error).split())}.") from None


def numbers(texts: Sequence[str], place: object, shown: Sequence[str] = ()) -> list[float]:
    """Parse finite numbers. An error names the `place` and quotes `shown`, or else `texts`."""
    try:
        values = list(map(float, texts))
        if all(map(isfinite, values)):
            return values
    except ValueError:
        pass
    raise IadError(f"{place}: expected finite numbers, found '{' '.join(shown or texts)[:80]}'.")
