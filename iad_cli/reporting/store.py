"""The files that all kinds of run have: run.json, sweep.json and CSV tables."""

import json
import platform
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from iad_cli.core.errors import IadError
from iad_cli.core.spreadsheet import from_text, to_csv
from iad_cli.core.version import VERSION
from iad_cli.datasets.source import read_text
from iad_cli.storage import versions
from iad_cli.storage.files import atomic, json_text, write_json

KINDS = DIALOGS, RETRAINING, MASKS, EVERY_OBJECT = tuple(versions.RUNS)
RESULTS, RECORD, SWEEP = "results.csv", "run.json", "sweep.json"

Content: TypeAlias = pd.DataFrame | str | bytes

_LIBRARIES = ("numpy", "scikit-learn", "torch", "torchvision", "transformers", "hydra-core")


@dataclass(frozen=True)
class Stored:
    """A stored run: its folder, and the record from its run.json."""

    folder: Path
    record: dict[str, Any]

    def get(self, *keys: str) -> list[Any]:
        return _values(self.folder / RECORD, self.record, keys)

    def optional_table(self, name: str, columns: Mapping[str, type]) -> pd.DataFrame | None:
        file = self.folder / name
        return read_table(file, columns) if file.exists() else None


@dataclass(frozen=True)
class PlannedRun:
    """One of the runs that a sweep plans."""

    kind: str
    overrides: str
    settings: dict[str, Any]


def write_files(
    folder: Path, kind: str, record: dict[str, Any], texts: Mapping[str, Content | None]
) -> None:
    """Write all files before replacing any old one, so that a failure never mixes two runs.

    A frame is written as CSV. None means that this run has no such file.
    """
    libraries = {library: version(library) for library in _LIBRARIES}
    releases = {"iad": VERSION, "python": platform.python_version(), **libraries}
    whole = {"kind": kind, **versions.RUNS[kind].stamp(record), "versions": releases}
    with ExitStack() as stack:
        for name, content in {**texts, RECORD: json_text(whole)}.items():
            if content is not None:
                stack.enter_context(atomic(folder / name)).write_bytes(_encode(content))
    for name in (name for name, content in texts.items() if content is None):
        (folder / name).unlink(missing_ok=True)


def _encode(content: Content) -> bytes:
    text = to_csv(content) if isinstance(content, pd.DataFrame) else content
    return text.encode() if isinstance(text, str) else text


def write_sweep(folder: Path, kind: str, jobs: dict[str, dict[str, Any]]) -> None:
    """Record each job's overrides and settings first, so that a report can list missing jobs."""
    listed = [{"overrides": overrides, "settings": value} for overrides, value in jobs.items()]
    write_json(folder / SWEEP, {"kind": kind, **versions.SWEEP.stamp({"jobs": listed})})


def find_stored(folders: Sequence[Path]) -> list[Stored]:
    """Find every run under `folders`, oldest first. Without run.json, the kind is dialogs."""
    for folder in folders:
        if not folder.is_dir():
            raise IadError(f"{folder} is not a folder. Name one that `iad run` has written to.")
    lone = {"kind": DIALOGS, "settings": {}, "inputs": "", "proposals": ""}
    found = []
    for file in sorted(_find(folders, RESULTS), key=lambda file: file.stat().st_mtime_ns):
        beside = file.with_name(RECORD)
        if record := _read_record(beside) if beside.exists() else lone:
            found.append(Stored(file.parent, record))
    if not found:
        raise IadError(f"There is no {RESULTS} under {', '.join(map(str, folders))}.")
    return found


def find_planned(folders: Sequence[Path]) -> list[PlannedRun]:
    """Return every job of every sweep under `folders`."""
    return [
        PlannedRun(sweep["kind"], job["overrides"], job["settings"])
        for file in _find(folders, SWEEP)
        if (sweep := _read_record(file))
        for job in _values(file, sweep, ["jobs"])[0]
    ]


def read_json(file: Path) -> Any:
    try:
        return json.loads(read_text(file))
    except ValueError as error:
        raise IadError(f"{file} is damaged: {error}.") from None


def read_table(
    file: Path, columns: Mapping[str, type], defaults: Mapping[str, float] | None = None
) -> pd.DataFrame:
    """Read the `columns` of a CSV file. A column that has a default may be missing."""
    blank = {name: [""] for name, kind in columns.items() if kind is float}
    try:
        table = pd.read_csv(
            file,
            usecols=columns.__contains__,
            dtype=columns,
            keep_default_na=False,
            na_values=blank,
        )
    except ValueError as error:
        raise IadError(f"{file} is not as iad wrote it: {str(error).strip()}.") from None
    table = table.assign(**{k: value for k, value in (defaults or {}).items() if k not in table})
    if lacking := [name for name in columns if name not in table]:
        raise IadError(f"{file} is not as iad wrote it: it lacks {', '.join(lacking)}.")
    if table.empty and file.name == RESULTS:
        raise IadError(f"{file} has no rows.")
    texts = [name for name, kind in columns.items() if kind is str]
    return table.assign(**{name: table[name].map(from_text) for name in texts})


def _find(folders: Iterable[Path], name: str) -> list[Path]:
    return sorted({file.resolve() for folder in folders for file in folder.rglob(name)})


def _read_record(file: Path) -> dict[str, Any] | None:
    """Return a run's or a sweep's record, or None if iad did not write it."""
    record = read_json(file)
    if not isinstance(record, dict) or record.get("kind") not in KINDS:
        return None
    stored = versions.SWEEP if file.name == SWEEP else versions.RUNS[record["kind"]]
    return stored.upgrade(file, record)


def _values(file: Path, record: dict[str, Any], keys: Sequence[str]) -> list[Any]:
    if lacking := [key for key in keys if key not in record]:
        raise IadError(f"{file} is damaged: it lacks {', '.join(lacking)}.")
    return [record[key] for key in keys]
