"""Decoding users' JSON against a schema, with errors that name the place."""

import re
from collections.abc import Hashable, Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import msgspec

from iad_cli.core.errors import IadError
from iad_cli.datasets.source import open_text, read_text

T = TypeVar("T")


def is_json_list(path: Path) -> bool:
    with open_text(path) as stream:
        return stream.read(4096).lstrip().startswith("[")


def read_json(path: Path, schema: type[T], what: str) -> T:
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
def _decoder(schema: Any) -> msgspec.json.Decoder:
    return msgspec.json.Decoder(schema, strict=False)


def decode_items(
    items: Iterable[msgspec.Raw], schema: type[T], what: str, start: int = 1
) -> Iterator[tuple[str, T]]:
    """Yield the place and the value of each item."""
    decode = _decoder(cast(Hashable, schema)).decode
    for number, item in enumerate(items, start=start):
        try:
            yield f"{what} {number}", decode(item)
        except msgspec.DecodeError as error:
            raise IadError(f"{what} {number}: {error}.") from None
