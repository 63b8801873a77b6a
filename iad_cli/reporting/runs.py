"""The files of a run of dialogs."""

from dataclasses import astuple, dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from iad_cli.engine.audit import Certificate
from iad_cli.reporting.store import DIALOGS, RESULTS, Stored, read_json, read_table, write_files
from iad_cli.simulation.episodes import Episodes
from iad_cli.storage.files import json_text

CALIBRATION, EXAMPLES, AUDITS = "calibration.csv", "examples.json", "auto_accept.csv"
COMPARISONS, CURVES = "comparisons.csv", "learning_curves.csv"
EPISODES, FOLDS = "episodes.parquet", "folds.csv"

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
COMPARISON_COLUMNS = {
    "strategy": str,
    "baseline": str,
    **dict.fromkeys(("difference", "low", "high"), float),
}
_CALIBRATION_COLUMNS = {"bin": int, "proposals": int, "predicted": float, "accepted": float}
CURVE_COLUMNS = {
    **{"strategy": str, "fold": int, "step": int, "seconds_per_box": float},
    **{"baseline": str, "baseline_seconds": float},
}
_EXAMPLE_FIELDS = ("image", "size", "label", "planned", "boxes", "drawn", "seconds")


@dataclass(frozen=True)
class Example:
    """One dialog, for the figure of examples."""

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
    """The parts of a run that a report reads."""

    folder: Path
    settings: dict[str, Any]
    inputs: str
    """A digest of the data and the detector."""
    proposals: str
    """A description of where the proposals came from."""
    results: pd.DataFrame
    comparisons: pd.DataFrame | None = None
    calibration: pd.DataFrame | None = None
    curves: pd.DataFrame | None = None
    examples: list[Example] = field(default_factory=list)


def audit_row(certificate: Certificate, episodes: Episodes, alpha: float) -> dict[str, float]:
    """Return an audit's row of auto_accept.csv, with the auto-accepted boxes' true precision."""
    correct = episodes.iou[certificate.auto_accepted] >= alpha
    return {
        "selected": len(certificate.audited) + len(certificate.unseen),
        "audited": len(certificate.audited),
        "yes": certificate.yes,
        "bound": certificate.bound,
        "unasked": len(correct),
        "precision": correct.mean() if len(correct) else float("nan"),
    }


def write_run(
    run: Run, folds: pd.DataFrame, episodes: bytes | None, audits: pd.DataFrame | None
) -> None:
    record = {"settings": run.settings, "inputs": run.inputs, "proposals": run.proposals}
    listed = [dict(zip(_EXAMPLE_FIELDS, astuple(example), strict=True)) for example in run.examples]
    files = {
        RESULTS: run.results,
        COMPARISONS: run.comparisons,
        FOLDS: folds,
        CALIBRATION: run.calibration,
        CURVES: run.curves,
        AUDITS: audits,
        EPISODES: episodes,
        EXAMPLES: json_text(listed) if listed else None,
    }
    write_files(run.folder, DIALOGS, record, files)


def read_run(stored: Stored) -> Run:
    folder = stored.folder
    settings, inputs, proposals = stored.get("settings", "inputs", "proposals")
    results = read_table(folder / RESULTS, RESULT_COLUMNS, defaults={"precision": 1.0})
    comparisons = stored.optional_table(COMPARISONS, COMPARISON_COLUMNS)
    calibration = stored.optional_table(CALIBRATION, _CALIBRATION_COLUMNS)
    curves = stored.optional_table(CURVES, CURVE_COLUMNS)
    listed = read_json(folder / EXAMPLES) if (folder / EXAMPLES).exists() else []
    examples = [Example(*(example[name] for name in _EXAMPLE_FIELDS)) for example in listed]
    tables = results, comparisons, calibration, curves
    return Run(folder, settings, inputs, proposals, *tables, examples)
