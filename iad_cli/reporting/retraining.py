"""A retraining run's files, and the summary table of such runs."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from iad_cli.agents.table import PROB
from iad_cli.core.errors import some_of
from iad_cli.reporting import paper
from iad_cli.reporting.groups import Group, group, latest_parts, latest_rows
from iad_cli.reporting.runs import AUDITS
from iad_cli.reporting.sheet import Sheet
from iad_cli.reporting.store import RESULTS, RETRAINING, Stored, read_table, write_files

SCORES, QUALITY = "map.csv", "quality.csv"
DRAW_EACH, HORIZONTAL = "X", "V-hor"
"""The paper's names for drawing everything, and for its horizontal schedule."""
ONE_TRUE, ALL_TRUE = "one true box a pair", "all true boxes"
DIALOG_SHARES = ("X", "V", "VX", "VV", "other")
RESULT_COLUMNS = {
    "method": str,
    "seed": int,
    "alpha": float,
    **dict.fromkeys(("batch", "episodes", "annotated"), int),
    **dict.fromkeys(("seconds", "seconds_per_box", "drawn_fraction", "mean_iou"), float),
    **dict.fromkeys(DIALOG_SHARES, float),
}
SCORE_COLUMNS = {"boxes": str, "seed": int, "test_set": str, "test_images": int, "map": float}
_QUALITY_COLUMNS = {
    "method": str,
    "seed": int,
    **dict.fromkeys(("verified_iou", "unasked_fraction", "precision"), float),
}
_SHOWN = {
    "settings": ("Settings", ""),
    "method": ("Method", ""),
    "seconds_per_box": ("Seconds a box", ".2f"),
    "hours": ("Hours", ".2f"),
    "drawn_fraction": ("Drawn", ".1%"),
    "verified_iou": ("IoU if verified", ".1%"),
    "map": ("mAP", ".3f"),
    "map_over_one_true": ("Of one true box", ".1%"),
    "map_over_all_true": ("Of all true boxes", ".1%"),
}
_FAULTS = {"unasked_fraction": ("Auto-accepted", ".1%"), "precision": ("Precision", ".1%")}
"""Columns that are shown only if some box was auto-accepted or wrong."""


@dataclass(frozen=True)
class RetrainRun:
    folder: Path
    settings: dict[str, Any]
    inputs: str
    dataset: str
    detector: str
    results: pd.DataFrame
    quality: pd.DataFrame | None
    scores: pd.DataFrame | None
    """The mAP of a detector trained on each set of boxes."""


def write_retrain_run(run: RetrainRun, audits: pd.DataFrame | None) -> None:
    record = {key: getattr(run, key) for key in ("settings", "inputs", "dataset", "detector")}
    tables = {RESULTS: run.results, QUALITY: run.quality, SCORES: run.scores, AUDITS: audits}
    write_files(run.folder, RETRAINING, record, tables)


def read_retrain_run(stored: Stored) -> RetrainRun:
    folder = stored.folder
    quality = stored.optional_table(QUALITY, _QUALITY_COLUMNS)
    scores = stored.optional_table(SCORES, SCORE_COLUMNS)
    results = read_table(folder / RESULTS, RESULT_COLUMNS)
    settings, inputs, dataset = stored.get("settings", "inputs", "dataset")
    detector = stored.record.get("detector") or settings["detector"]["name"]
    return RetrainRun(folder, settings, inputs, dataset, detector, results, quality, scores)


@dataclass(frozen=True)
class Pooled:
    """Runs with equal settings. If a method was repeated at a seed, the latest run counts."""

    title: str
    results: pd.DataFrame
    quality: pd.DataFrame
    scores: pd.DataFrame
    is_the_papers: bool


def pool_runs(runs: Sequence[RetrainRun]) -> list[Pooled]:
    places = [(run.dataset, run.detector) for run in runs]
    ignored = "scenario", "detector.name", "retrain.methods", "retrain.map"
    return list(map(_pool, group(runs, places, ignored)))


def _pool(alike: Group[RetrainRun]) -> Pooled:
    s = alike.runs[0].settings
    stated = alike.place[0], s["alpha"], s["verify_seconds"], s["draw_seconds"]
    return Pooled(
        ", ".join([*alike.place, *alike.phrases]),
        pd.concat(latest_parts((run.results for run in alike.runs), ["method", "seed"])),
        latest_rows(
            [run.quality for run in alike.runs], ["method", "seed"], list(_QUALITY_COLUMNS)
        ),
        latest_rows([run.scores for run in alike.runs], ["boxes", "seed"], list(SCORE_COLUMNS)),
        stated == paper.RETRAINING_SETTING,
    )


def summarise(groups: Sequence[Pooled], missing: Sequence[str]) -> Sheet:
    rows = [row for g in groups for row in _rows(g, g.title if len(groups) > 1 else "")]
    notes = [
        f"{g.title}: {g.results.groupby(['method', 'seed']).annotated.sum().max():,} pairs,"
        f" simulated annotator, mean over the seeds {some_of(sorted(set(g.results.seed)), 10)}."
        + _map_note(g.scores)
        for g in groups
    ]
    if any(row["method"] == HORIZONTAL for row in rows):
        notes.append(
            "V-hor draws only the pairs that its rounds leave open; its time includes them."
        )
    if any(pooled.is_the_papers for pooled in groups):
        notes.append(f"The paper is “{paper.TITLE}”, with its own detectors.")
    has_faults = any(row.get("unasked_fraction") or row.get("precision", 1) < 1 for row in rows)
    shown = _SHOWN | (_FAULTS if has_faults else {})
    return Sheet(pd.DataFrame(rows, columns=list(shown)), shown, [*notes, *missing])


def _rows(pooled: Pooled, settings: str) -> list[dict[str, Any]]:
    """Return a row for each method. Without quality.csv, drawn boxes count with an IoU of 1."""
    maps = pooled.scores.groupby("boxes")["map"].mean()
    quality = pooled.quality.drop(columns="seed").groupby("method").mean().to_dict("index")
    rows = []
    for method, batches in pooled.results.groupby("method", sort=False):
        boxes, drawn = batches.annotated.sum(), (batches.annotated * batches.drawn_fraction).sum()
        verified, overlap = round(boxes - drawn), (batches.annotated * batches.mean_iou).sum()
        row = {
            "settings": settings,
            "method": method,
            "seconds_per_box": batches.seconds.sum() / boxes,
            "hours": batches.seconds.sum() / 3600 / batches.seed.nunique(),
            "drawn_fraction": drawn / boxes,
            "verified_iou": (overlap - drawn) / verified if verified else None,
            **quality.get(method, {}),
        }
        if (score := maps.get(ONE_TRUE if method == DRAW_EACH else method)) is not None:
            row["map"] = score
            row["map_over_one_true"] = score / maps[ONE_TRUE] if maps[ONE_TRUE] else None
            row["map_over_all_true"] = score / maps[ALL_TRUE] if maps[ALL_TRUE] else None
        rows.append(row)
        if method == PROB and pooled.is_the_papers:
            rows.append({"settings": settings, "method": "in the paper", **paper.RETRAINING})
    return rows


def _map_note(scores: pd.DataFrame) -> str:
    if scores.empty:
        return ""
    first, whole = scores.iloc[0], scores["map"][scores.boxes == ALL_TRUE].mean()
    return (
        f" The mAP is that of a detector trained on the method's boxes, on {first.test_images:,}"
        f" images of {first.test_set}; trained on all true boxes, it has {whole:.3f}."
    )
