"""Plug-in formats, defined by functions that read and write a DataFrame."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pandas as pd

from iad_cli.core.errors import IadError
from iad_cli.core.records import Dataset
from iad_cli.datasets.formats.frames import listing_from_frame, to_export_frame
from iad_cli.datasets.formats.interface import Format, Provenance, Reader
from iad_cli.datasets.listing import Listing
from iad_cli.datasets.source import check_size

_WriteFrame = Callable[[pd.DataFrame, Path], object]


@dataclass(frozen=True)
class TableFormat:
    """A file format with one row per box. Register it under an `iad.formats` entry point.

    The rows have the columns image, class, x0, y0, x1 and y1, in pixels. They may also have the
    image's width and height, difficult and crowd. With a column score, the file can serve as
    detections. A row with neither a class nor a box stands for an image without objects.
    """

    suffix: str
    """Suffix such as `.parquet`. Selects this format, unless a built-in format uses it too."""
    read: Callable[[Path], pd.DataFrame]
    """Function that returns the rows of one file."""
    write: _WriteFrame | None = None
    """Function that writes rows to one new file. Needed only for export.

    The rows have every column but score. Those of a campaign also have source, annotator,
    seconds and complete.
    """

    def __post_init__(self) -> None:
        if not (isinstance(self.suffix, str) and re.fullmatch(r"(\.[^./\\\s]+)+", self.suffix)):
            raise TypeError(f"suffix must be one such as '.parquet', not {self.suffix!r}.")
        if not callable(self.read) or not (self.write is None or callable(self.write)):
            raise TypeError("read must be a function, and write a function or None.")


def adopt_table_format(plug_in: object) -> Format:
    """Convert the object that an entry point names to a `Format`."""
    if not isinstance(plug_in, TableFormat):
        raise TypeError("it must be an instance of iad_cli.extend.TableFormat.")
    read = partial(_read, plug_in)
    return Format(
        plug_in.suffix.lower(),
        truth=Reader(lambda request: read(request.path, scored=False)),
        detections=Reader(lambda request: read(request.path, scored=True)),
        write=partial(_write, plug_in.write) if plug_in.write else None,
    )


def _read(plug_in: TableFormat, path: Path, scored: bool) -> Listing:
    check_size(path)
    with _short_errors(f"Cannot read {path}"):
        frame = plug_in.read(path)
    return listing_from_frame(frame, str(path), scored)


def _write(write: _WriteFrame, dataset: Dataset, path: Path, provenance: Provenance | None) -> None:
    frame = to_export_frame(dataset, provenance)
    for flag in ("difficult", "crowd"):
        frame[flag] = frame[flag].to_numpy(bool, na_value=False)
    path.parent.mkdir(parents=True, exist_ok=True)
    with _short_errors(f"Cannot write {path}"):
        write(frame, path)
    if not path.exists():
        raise IadError(f"Cannot write {path}: the format's plug-in wrote no such file.")


@contextmanager
def _short_errors(failure: str) -> Iterator[None]:
    try:
        yield
    except IadError:
        raise
    except Exception as error:  # Another package's code can raise anything.
        raise IadError(f"{failure}: {type(error).__name__}: {error}") from error
