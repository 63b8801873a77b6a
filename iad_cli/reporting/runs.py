"""The files of a run of dialogs."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from iad_cli.core.spreadsheet import to_csv
from iad_cli.reporting.store import DIALOGS, RESULTS, Stored, read_json, read_table, write_files
from iad_cli.storage.files import json_text

CALIBRATION, EXAMPLES, AUDITS = "calibration.csv", "examples.json", "auto_accept.csv"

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
    "precision": float,
}
_CALIBRATION_COLUMNS = {"bin": int, "proposals": int, "predicted": float, "accepted": float}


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
    audits: pd.DataFrame | None = None
    """IAD-Auto's. The report does not read them back."""


def write_run(run: Run) -> None:
    record = {"settings": run.settings, "inputs": run.inputs, "proposals": run.proposals}
    texts = {
        RESULTS: to_csv(run.results),
        CALIBRATION: None if run.calibration is None else to_csv(run.calibration),
        AUDITS: None if run.audits is None else to_csv(run.audits),
        EXAMPLES: json_text(list(map(asdict, run.examples))) if run.examples else None,
    }
    write_files(run.folder, DIALOGS, record, texts)


def read_run(stored: Stored) -> Run:
    folder, calibration, examples = stored.folder, None, []
    settings, inputs, proposals = stored.get("settings", "inputs", "proposals")
    if (folder / CALIBRATION).exists():
        calibration = read_table(folder / CALIBRATION, _CALIBRATION_COLUMNS)
    if (folder / EXAMPLES).exists():
        examples = [Example(**fields) for fields in read_json(folder / EXAMPLES)]
    results = read_table(folder / RESULTS, RESULT_COLUMNS, defaults={"precision": 1.0})
    return Run(folder, settings, inputs, proposals, results, calibration, examples)
