"""Opening users' files, with errors that name the file and the place."""

import io
from collections.abc import Iterator, Sequence
from math import isfinite
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import iterparse

from iad_cli.core.errors import IadError
from iad_cli.core.limits import MAX_FILE_BYTES, MAX_NESTING


def existing(key: str, value: str, valid: str) -> Path:
    """Return the path that a setting names, if it exists."""
    path = Path(value).expanduser()
    if not value or not path.exists():
        raise IadError(f"{key}={value} does not exist. It must be {valid}.")
    return path


def files_under(folder: Path, suffix: str) -> list[Path]:
    """List the files of one kind at any depth, leaving out hidden ones such as macOS's `._x`."""
    depth = len(folder.parts)
    return sorted(
        file
        for file in folder.rglob("*")
        if file.suffix.lower() == suffix
        and not any(part.startswith(".") for part in file.parts[depth:])
    )


def check_size(path: Path) -> None:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise IadError(f"{path} is larger than the limit of {MAX_FILE_BYTES // 2**30} GiB a file.")


def read_text(path: Path) -> str:
    check_size(path)
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise IadError(f"{path} is not UTF-8 (at byte {error.start}). Save it as UTF-8.") from None


def read_lines(path: Path) -> Iterator[tuple[str, str]]:
    """Yield the place and the text of each line that is not blank."""
    name = str(path)
    for number, line in enumerate(io.StringIO(read_text(path)), start=1):
        if line := line.strip():
            yield f"{name}, line {number}", line


def read_xml(path: Path) -> Element:
    """Parse XML, in the encoding that it declares, without expanding entities."""
    check_size(path)
    depth = 0
    try:
        with path.open("rb") as stream:
            events = iterparse(stream, events=("start", "end"))
            for event, _ in events:
                depth += 1 if event == "start" else -1
                if depth > MAX_NESTING:
                    raise IadError(f"{path} is nested deeper than the limit of {MAX_NESTING}.")
    except DefusedXmlException:
        raise IadError(f"{path} declares XML entities, which are not read. Remove them.") from None
    except (ParseError, LookupError, ValueError) as error:
        raise IadError(f"{path} is not valid XML: {error}.") from None
    return events.root


def numbers(texts: Sequence[str], place: object) -> list[float]:
    """Parse finite numbers."""
    try:
        values = list(map(float, texts))
        if all(map(isfinite, values)):
            return values
    except ValueError:
        pass
    raise IadError(f"{place}: expected finite numbers, found '{' '.join(texts)[:80]}'.")
