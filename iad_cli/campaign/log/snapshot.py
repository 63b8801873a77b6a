"""A copy of the state at one entry of the log, so that opening need not read all of the log.

Its file is made again if it is lost, and is ignored if it is not of this log.
"""

from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import msgspec
import numpy as np

from iad_cli.campaign.log.store import Store
from iad_cli.core.errors import IadError
from iad_cli.engine.annotations import ROW, SOURCES, Rows
from iad_cli.storage import versions
from iad_cli.storage.tensors import read_tensors, write_tensors

FILE = "snapshot.safetensors"
EVERY = 5000
"""A snapshot is written once the log has gained this many entries."""
T = TypeVar("T")


def _layout(kind: type) -> dict[str, object]:
    """The schema is compared as text, since JSON would give its tuples back as lists."""
    schema = msgspec.json.encode(msgspec.json.schema(kind), order="sorted").decode()
    return {"columns": str(ROW), "sources": list(SOURCES), "state": schema}


def write_snapshot(folder: Path, store: Store, entry: int, state: object, rows: Rows) -> None:
    encoded = np.frombuffer(msgspec.msgpack.encode(state), np.uint8)
    place = {"entry": entry, "log": store.digest_at(entry)}
    header = versions.SNAPSHOT.stamp(place | _layout(type(state)))
    with suppress(IadError, OSError):  # the folder may be read-only, or its disk full
        write_tensors(folder / FILE, {"state": encoded, "rows": rows.view(np.uint8)}, header)


def read_snapshot(folder: Path, store: Store, kind: type[T]) -> tuple[T, Rows] | None:
    with suppress(IadError, OSError, KeyError, ValueError):
        arrays, header = read_tensors(folder / FILE)
        is_current = all(
            header[key] == own for key, own in versions.SNAPSHOT.stamp(_layout(kind)).items()
        )
        if is_current and header["log"] == store.digest_at(header["entry"]):
            return msgspec.msgpack.decode(arrays["state"].data, type=kind), arrays["rows"].view(ROW)
    return None
