"""A retraining run's files, and the table that sums such runs up."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from iad_cli.core.errors import some_of
from iad_cli.core.spreadsheet import to_csv
from iad_cli.dialogs.plans import PROB
from iad_cli.reporting import paper
from iad_cli.reporting.groups import Group, group
from iad_cli.reporting.sheet import Sheet
from iad_cli.reporting.store import RESULTS, RETRAINING, Stored, read_table, write_files

SCORES = "map.csv"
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
_SCORE_COLUMNS = {"boxes": str, "seed": int, "test_set": str, "test_images": int, "map": float}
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


@dataclass(frozen=True)
class RetrainRun:
    folder: Path
    settings: dict[str, Any]
    inputs: str
    dataset: str
    results: pd.DataFrame
    scores: pd.DataFrame | None
    """The mAP of a detector trained on each set of boxes."""


def write_retrain_run(run: RetrainRun) -> None:
    record = {"settings": run.settings, "inputs": run.inputs, "dataset": run.dataset}
    scores = None if run.scores is None else to_csv(run.scores)
    write_files(run.folder, RETRAINING, record, {RESULTS: to_csv(run.results), SCORES: scores})


def read_retrain_run(stored: Stored) -> RetrainRun:
    file = stored.folder / SCORES
    scores = read_table(file, _SCORE_COLUMNS) if file.exists() else None
    results = read_table(stored.folder / RESULTS, RESULT_COLUMNS)
    settings, inputs, dataset = stored.get("settings", "inputs", "dataset")
    return RetrainRun(stored.folder, settings, inputs, dataset, results, scores)


@dataclass(frozen=True)
class Pooled:
    """Runs with equal settings. Where a method was repeated at a seed, the latest counts."""

    title: str
    results: pd.DataFrame
    scores: pd.DataFrame
    is_the_papers: bool


def pool_runs(runs: Sequence[RetrainRun]) -> list[Pooled]:
    places = [(run.dataset, run.settings["detector"]["name"]) for run in runs]
    groups = group(runs, places, ("scenario", "detector.name", "retrain.methods", "retrain.map"))
    return [_pool(own) for own in groups]


def _pool(own: Group[RetrainRun]) -> Pooled:
    latest = {
        key: rows
        for r in own.runs
        for key, rows in r.results.groupby(["method", "seed"], sort=False)
    }
    scores = [run.scores for run in own.runs if run.scores is not None]
    joined = pd.concat(scores) if scores else pd.DataFrame(columns=list(_SCORE_COLUMNS))
    s = own.runs[0].settings
    stated = own.place[0], s["alpha"], s["verify_seconds"], s["draw_seconds"]
    return Pooled(
        ", ".join([*own.place, *own.phrases]),
        pd.concat(latest.values()),
        joined.drop_duplicates(["boxes", "seed"], keep="last"),
        stated == paper.RETRAINING_SETTING,
    )


def summarise(groups: Sequence[Pooled], missing: Sequence[str]) -> Sheet:
    rows = [row for own in groups for row in _rows(own, own.title if len(groups) > 1 else "")]
    notes = [
        f"{own.title}: {own.results.groupby(['method', 'seed']).annotated.sum().max():,} pairs,"
        f" simulated annotator, mean over the seeds {some_of(sorted(set(own.results.seed)), 10)}."
        + _tell_scores(own.scores)
        for own in groups
    ]
    if any(row["method"] == "V-hor" for row in rows):
        notes.append(
            "V-hor draws only the pairs that its rounds leave open; its time includes them."
        )
    if any(own.is_the_papers for own in groups):
        notes.append(f"The paper is “{paper.TITLE}”, with its own detectors.")
    return Sheet(pd.DataFrame(rows, columns=list(_SHOWN)), _SHOWN, [*notes, *missing])


def _rows(own: Pooled, settings: str) -> list[dict[str, Any]]:
    maps = own.scores.groupby("boxes")["map"].mean()
    rows = []
    for method, batches in own.results.groupby("method", sort=False):
        boxes, drawn = batches.annotated.sum(), (batches.annotated * batches.drawn_fraction).sum()
        verified, overlap = round(boxes - drawn), (batches.annotated * batches.mean_iou).sum()
        row = {
            "settings": settings,
            "method": method,
            "seconds_per_box": batches.seconds.sum() / boxes,
            "hours": batches.seconds.sum() / 3600 / batches.seed.nunique(),
            "drawn_fraction": drawn / boxes,
            "verified_iou": (overlap - drawn) / verified if verified else None,
        }
        if (score := maps.get(ONE_TRUE if method == "X" else method)) is not None:
            row["map"] = score
            row["map_over_one_true"] = score / maps[ONE_TRUE] if maps[ONE_TRUE] else None
            row["map_over_all_true"] = score / maps[ALL_TRUE] if maps[ALL_TRUE] else None
        rows.append(row)
        if method == PROB and own.is_the_papers:
            rows.append({"settings": settings, "method": "in the paper", **paper.RETRAINING})
    return rows


def _tell_scores(scores: pd.DataFrame) -> str:
    if scores.empty:
        return ""
    first, whole = scores.iloc[0], scores["map"][scores.boxes == ALL_TRUE].mean()
    return (
        f" The mAP is that of a detector trained on the method's boxes, on {first.test_images:,}"
        f" images of {first.test_set}; trained on all true boxes, it has {whole:.3f}."
    )
