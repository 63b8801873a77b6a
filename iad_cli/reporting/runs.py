"""A run's folder: writing it, finding it and reading it."""

import json
import platform
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd

from iad_cli.core.errors import IadError
from iad_cli.core.files import atomic, check_version, json_text, write_json
from iad_cli.core.spreadsheet import from_text, to_csv
from iad_cli.core.version import VERSION
from iad_cli.datasets.source import read_text

FORMAT_VERSION = 1
KIND = "dialogs"
RESULTS, RECORD, SWEEP = "results.csv", "run.json", "sweep.json"
CALIBRATION, EXAMPLES = "calibration.csv", "examples.json"

RESULT_COLUMNS = {
    "dataset": str,
    "detector": str,
    "scenario": str,
    "alpha": float,
    "verify_seconds": float,
    "draw_seconds": float,
    "seed": int,
    "fold": int,
    "strategy": str,
    "episodes": int,
    "seconds_per_box": float,
    "verifications_per_box": float,
    "drawn_fraction": float,
    "mean_iou": float,
}
_CALIBRATION_COLUMNS = {"bin": int, "proposals": int, "predicted": float, "accepted": float}
_LIBRARIES = ("numpy", "scikit-learn", "torch", "torchvision", "transformers", "hydra-core")


@dataclass(frozen=True)
class Example:
    """One dialog, to be pictured."""

    image: str
    size: list[float]
    label: str
    planned: int
    boxes: list[list[float]]
    """The proposals that were verified. Unless the box was drawn, the last was accepted."""
    drawn: bool
    seconds: float


@dataclass(frozen=True)
class Run:
    folder: Path
    settings: dict[str, Any]
    inputs: str
    """A digest of the data and the proposals."""
    proposals: str
    """Where the proposals came from, in words."""
    results: pd.DataFrame
    calibration: pd.DataFrame | None = None
    examples: list[Example] = field(default_factory=list)


def write_run(run: Run) -> None:
    """Write every file before any replaces an earlier run's, so that a fault mixes no runs."""
    record = {
        "kind": KIND,
        "format_version": FORMAT_VERSION,
        "settings": run.settings,
        "inputs": run.inputs,
        "proposals": run.proposals,
        "versions": {
            "iad": VERSION,
            "python": platform.python_version(),
            **{library: version(library) for library in _LIBRARIES},
        },
    }
    texts = {RESULTS: to_csv(run.results), RECORD: json_text(record)}
    if run.calibration is not None:
        texts[CALIBRATION] = to_csv(run.calibration)
    if run.examples:
        texts[EXAMPLES] = json_text([asdict(example) for example in run.examples])
    with ExitStack() as stack:
        for name, text in texts.items():
            stack.enter_context(atomic(run.folder / name)).write_bytes(text.encode())
    for name in {CALIBRATION, EXAMPLES} - set(texts):
        (run.folder / name).unlink(missing_ok=True)


def write_sweep(folder: Path, jobs: dict[str, dict[str, Any]]) -> None:
    """Record each job's overrides and settings beforehand, so that a report can miss them."""
    listed = [{"overrides": overrides, "settings": value} for overrides, value in jobs.items()]
    write_json(folder / SWEEP, {"kind": KIND, "format_version": FORMAT_VERSION, "jobs": listed})


def find_runs(folders: Sequence[Path]) -> list[Run]:
    """Read every dialog run under `folders`, oldest first."""
    for folder in folders:
        if not folder.is_dir():
            raise IadError(f"{folder} is not a folder. Name one that `iad run` has written to.")
    files = sorted(_find(folders, RESULTS), key=lambda file: file.stat().st_mtime_ns)
    runs = [run for file in files if (run := _read_run(file.parent))]
    if not runs:
        raise IadError(f"There is no {RESULTS} under {', '.join(map(str, folders))}.")
    return runs


def find_planned(folders: Sequence[Path]) -> list[tuple[str, dict[str, Any]]]:
    """Return the overrides and the settings of every job of every sweep under `folders`."""
    sweeps = [_read_record(file, "jobs") for file in _find(folders, SWEEP)]
    return [(job["overrides"], job["settings"]) for s in sweeps if s for job in s["jobs"]]


def _find(folders: Iterable[Path], name: str) -> list[Path]:
    return sorted({file.resolve() for folder in folders for file in folder.rglob(name)})


def _read_run(folder: Path) -> Run | None:
    record: dict[str, Any] | None = {"settings": {}, "inputs": "", "proposals": ""}
    if (folder / RECORD).exists():
        record = _read_record(folder / RECORD, "settings", "inputs", "proposals")
    if record is None:
        return None
    calibration, examples = None, []
    if (folder / CALIBRATION).exists():
        calibration = _read_table(folder / CALIBRATION, _CALIBRATION_COLUMNS)
    if (folder / EXAMPLES).exists():
        examples = [Example(**fields) for fields in _read_json(folder / EXAMPLES)]
    results = _read_table(folder / RESULTS, RESULT_COLUMNS)
    if results.empty:
        raise IadError(f"{folder / RESULTS} has no rows.")
    stated = record["settings"], record["inputs"], record["proposals"]
    return Run(folder, *stated, results, calibration, examples)


def _read_record(file: Path, *keys: str) -> dict[str, Any] | None:
    """Return a dialog run's or sweep's record, or None if it is of another kind."""
    record = _read_json(file)
    if not isinstance(record, dict) or record.get("kind") != KIND:
        return None
    check_version(file, record.get("format_version"), FORMAT_VERSION)
    if lacking := [key for key in keys if key not in record]:
        raise IadError(f"{file} is damaged: it lacks {', '.join(lacking)}.")
    return record


def _read_json(file: Path) -> Any:
    try:
        return json.loads(read_text(file))
    except ValueError as error:
        raise IadError(f"{file} is damaged: {error}.") from None


def _read_table(file: Path, columns: dict[str, type]) -> pd.DataFrame:
    try:
        table = pd.read_csv(file, usecols=list(columns), dtype=columns, keep_default_na=False)
    except ValueError as error:
        raise IadError(f"{file} is not as iad wrote it: {str(error).strip()}.") from None
    texts = [name for name, kind in columns.items() if kind is str]
    return table.assign(**{name: table[name].map(from_text) for name in texts})
