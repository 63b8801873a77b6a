"""The files of a propagation run, and the pooling of runs that differ only in their seeds."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import nan
from pathlib import Path
from typing import Any

import pandas as pd

from iad_cli.reporting.groups import Group, group, latest_parts
from iad_cli.reporting.store import MASKS, Stored, read_table, write_files

PROPAGATION, AUDITED, CERTIFIED = "propagation", "propagation+audit", "certified"
VERIFY_EACH, TOP_SCORE, DRAW_EACH = "verify-each", "top-score", "draw-each"

_KEYS = {"method": str, "seed": int}
_METRICS = {"accepted": int, "quality": float, "sq": float, "precision": float}
_SINCE_2 = {"objects": float, "coverage": float, "lower_bound": float}
"""The columns that a run of format version 1 does not have."""
TABLES: dict[str, dict[str, type]] = {
    "results": {**_KEYS, "pool": int, "questions": int, "hours": float, **_METRICS, **_SINCE_2},
    "classes": {
        **_KEYS,
        **{"class": str, "pool": int, "questions": int},
        **_METRICS,
        **{"masks": int, "matched": int},
    },
    "curves": {**_KEYS, "step": int, "questions": int, "hours": float, **_METRICS},
    "coverage": {**_KEYS, "step": int, "questions": int, "coverage": float},
    "audit": {"seed": int, "questions": int, "yes": int, "confidence": float, "lower_bound": float},
    "grid": {"seed": int, "n_s": float, "k_a": float, "k_iou": float, "questions": int, **_METRICS},
}
"""The name and the columns of each CSV file."""


@dataclass(frozen=True)
class PropagationRun:
    settings: dict[str, Any]
    inputs: str
    pool: str
    tables: dict[str, pd.DataFrame]


def write_propagation_run(run: PropagationRun, folder: Path) -> None:
    tables = {
        f"{name}.csv": run.tables[name][list(columns)] if name in run.tables else None
        for name, columns in TABLES.items()
    }
    record = {"settings": run.settings, "inputs": run.inputs, "pool": run.pool}
    write_files(folder, MASKS, record, tables)


def read_propagation_run(stored: Stored) -> PropagationRun:
    files = {name: stored.folder / f"{name}.csv" for name in TABLES}
    blank = {"results": dict.fromkeys(_SINCE_2, nan)}
    tables = {
        name: read_table(file, TABLES[name], blank.get(name))
        for name, file in files.items()
        if file.exists()
    }
    settings, inputs, pool = stored.get("settings", "inputs", "pool")
    return PropagationRun(settings, inputs, pool, tables)


@dataclass(frozen=True)
class Seeds:
    """The pooled tables of runs with equal settings. Of a repeated seed, the latest counts."""

    title: str
    tables: dict[str, pd.DataFrame]
    """A table is empty if no run has it."""
    confidence: float


def pool_seeds(runs: Sequence[PropagationRun]) -> list[Seeds]:
    groups = group(runs, [(run.pool,) for run in runs], ("ablations", "grid", "pool"))
    return [
        Seeds(
            ", ".join([*alike.place, *alike.phrases]),
            _join(alike),
            alike.runs[0].settings["audit"]["confidence"],
        )
        for alike in groups
    ]


def _join(alike: Group[PropagationRun]) -> dict[str, pd.DataFrame]:
    tables = {}
    for name, columns in TABLES.items():
        keys = [key for key in _KEYS if key in columns]
        parts = latest_parts((run.tables[name] for run in alike.runs if name in run.tables), keys)
        tables[name] = pd.concat(parts or [pd.DataFrame(columns=[*columns])], ignore_index=True)
    return tables
