"""Decoding of users' JSON against a schema, with errors that name the place."""

import re
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from mmap import ACCESS_READ, mmap
from pathlib import Path
from types import GenericAlias
from typing import Any, TypeVar

import msgspec

from iad_cli.core.errors import IadError
from iad_cli.core.progress import track
from iad_cli.datasets.source import HEAD, annotation_files, check_size, read_head, read_text

T = TypeVar("T")
Schemas = tuple[Any, Any]
"""A strict schema that is fast to decode, and a general one for the items that do not fit it."""

_BLOCK_ITEMS = 20_000
_BLOCK_BYTES = 400_000
"""Blocks are large enough to spread the cost of each step, and take only a few megabytes."""
_HALVED_BYTES = 200_000_000
"""Smallest list to read in two processes. Below it, the second costs more than it saves."""

DECODING_ERRORS = (msgspec.DecodeError, RecursionError, UnicodeDecodeError)
_KEY = re.compile(rb'"([\w ]{1,40})"\s*:')
_UP_TO_LAST_GAP = re.compile(rb".*\}\s*,(?=\s*\{)", re.DOTALL)


def is_json_list(path: Path) -> bool:
    """Check whether a JSON file starts as a list."""
    return read_head(path).lstrip().startswith("[")


def json_keys(path: Path) -> set[str]:
    """Return the keys, at any depth, near the start and the end of a JSON file."""
    head = read_head(path).encode()
    with path.open("rb") as stream:
        stream.seek(max(path.stat().st_size - HEAD, 0))
        return {key.decode() for key in _KEY.findall(head + stream.read(HEAD))}


def mentions_key(path: Path, key: str) -> bool:
    """Check whether a JSON file that is not empty has this `key` anywhere, without parsing it."""
    with path.open("rb") as stream, mmap(stream.fileno(), 0, access=ACCESS_READ) as content:
        return content.find(f'"{key}"'.encode()) >= 0


def files_of_format(
    path: Path, matches: Callable[[Path], bool], skipped: Counter[str]
) -> Iterator[Path]:
    """Yield the file at `path`, or those under it that match. The others count as `skipped`."""
    for file in track(annotation_files(path, ".json"), "Reading annotations"):
        if file == path or matches(file):
            yield file
        else:
            read_json(file, msgspec.Raw, "JSON")  # Report a broken file: it may be in this format.
            skipped["JSON files of another format"] += 1


def read_json(path: Path, schema: type[T], what: str) -> T:
    """Decode a file as `schema`. If it does not fit, the error says that it is not `what`."""
    content = read_text(path).encode()
    try:
        return msgspec.json.decode(content, type=schema, strict=False)
    except RecursionError:
        raise IadError(f"{path} is nested deeper than the limit of about 1,000.") from None
    except msgspec.ValidationError as error:
        raise IadError(f"{path} is not {what}: {error}.") from None
    except msgspec.DecodeError as error:
        stated = re.search(r"\(byte (\d+)\)", str(error))
        at = int(stated[1]) if stated else len(content)
        line = content.count(b"\n", 0, at) + 1
        near = " ".join(content[max(at - 30, 0) : at + 10].decode(errors="ignore").split())
        raise IadError(f"{path}, line {line}: {error}, near '{near}'.") from None


@cache
def _decoder(schema: Any, strict: bool = False) -> msgspec.json.Decoder:
    return msgspec.json.Decoder(schema, strict=strict)


def decode_item(item: msgspec.Raw, schema: Any, place: str) -> Any:
    """Decode one item as `schema`. An error names its `place`."""
    try:
        return _decoder(schema).decode(item)
    except msgspec.DecodeError as error:
        raise IadError(f"{place}: {error}.") from None


def decode_blocks(
    items: Sequence[msgspec.Raw], schemas: Schemas, what: str, skipped: int = 0
) -> Iterator[list[Any]]:
    """Decode the `items` after the first `skipped`, and yield them in blocks of one schema.

    A block with an invalid item is yielded item by item. The error calls that item `what` and
    gives its number.
    """
    for start in track(range(skipped, len(items), _BLOCK_ITEMS), "Reading boxes"):
        block = items[start : start + _BLOCK_ITEMS]
        try:
            yield _decode_list(b"[%b]" % b",".join(block), schemas)
        except msgspec.DecodeError:
            for number, item in enumerate(block, start=start + 1):
                yield [decode_item(item, schemas[1], f"{what} {number}")]


def stream_blocks(path: Path, schemas: Schemas, what: str, item: str) -> Iterator[list[Any]]:
    """Yield a file that is one JSON list as `decode_blocks` does, without holding all its text.

    The text is cut where one object seems to end and another to begin. A cut inside an item
    leaves a block that is not valid JSON. After such a cut, or a real error, the file is
    parsed whole. Errors say that it is not `what`, or name an `item` by its number.
    """
    count = 0
    try:
        for block in decode_part(path, range(path.stat().st_size), schemas):
            count += len(block)
            yield block
    except DECODING_ERRORS:
        items = read_json(path, list[msgspec.Raw], what)
        yield from decode_blocks(items, schemas, f"{path}, {item}", skipped=count)


def _decode_list(text: bytes, schemas: Schemas) -> list[Any]:
    fast, general = schemas
    try:
        return _decoder(GenericAlias(list, fast), strict=True).decode(text)
    except msgspec.ValidationError:
        return _decoder(GenericAlias(list, general)).decode(text)


def halve_list(path: Path) -> list[range] | None:
    """Return the byte ranges of a long JSON list's two halves, without the comma between them."""
    size = path.stat().st_size
    if size < _HALVED_BYTES:
        return None
    with path.open("rb") as stream:
        middle = stream.seek(size // 2)
        gap = _UP_TO_LAST_GAP.match(stream.read(_BLOCK_BYTES))
    return [range(middle + gap.end() - 1), range(middle + gap.end(), size)] if gap else None


def decode_part(path: Path, part: range, schemas: Schemas) -> Iterator[list[Any]]:
    """Yield the blocks in a byte range of a list. Bad input raises one of `DECODING_ERRORS`."""
    check_size(path)
    with path.open("rb") as stream:
        pending = [b"["] if stream.seek(part.start) else []
        for start in track(part[::_BLOCK_BYTES], "Reading boxes"):
            text = stream.read(min(_BLOCK_BYTES, part.stop - start))
            text = text if start else text.removeprefix(BOM_UTF8)
            if gap := _UP_TO_LAST_GAP.match(text):
                yield _decode_list(b"".join([*pending, text[: gap.end() - 1], b"]"]), schemas)
                pending = [b"[", text[gap.end() :]]
            else:
                pending.append(text)
        yield _decode_list(b"".join(pending) + b"]" * bool(stream.read(1)), schemas)
