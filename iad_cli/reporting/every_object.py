"""An every-object run's files, and the table that sums such runs up."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from iad_cli.core.errors import some_of
from iad_cli.core.spreadsheet import to_csv
from iad_cli.reporting.groups import Group, group, latest_rows
from iad_cli.reporting.retraining import SCORE_COLUMNS, SCORES
from iad_cli.reporting.runs import AUDITS
from iad_cli.reporting.sheet import Sheet
from iad_cli.reporting.store import EVERY_OBJECT, RESULTS, Stored, read_table, write_files

DRAW_ALL, PRE_LABEL, BEST_CUT, IAD, AUTO, BOUND = METHODS = (
    *("draw-all", "pre-label", "pre-label best"),
    *("IAD", "IAD-Auto", "lower bound"),
)
TRUE_BOXES = "true boxes"
BATCHES = "batches.csv"
_STEPS = dict.fromkeys(("verifications", "relabelled", "drawn", "unasked"), int)
RESULT_COLUMNS = {
    **dict.fromkeys(("dataset", "method"), str),
    **dict.fromkeys(("seed", "images", "objects"), int),
    **dict.fromkeys(("alpha", "seconds", "seconds_per_object", "precision", "recall"), float),
    **_STEPS,
}
BATCH_COLUMNS = {
    "method": str,
    **dict.fromkeys(("seed", "batch", "images", "objects", "rejected"), int),
    "seconds": float,
    **_STEPS,
}
AUDIT_COLUMNS = {
    **dict.fromkeys(("batch", "selected", "audited", "yes"), int),
    **{"bound": float, "unasked": int, "precision": float},
}
_SHOWN = {
    "settings": ("Settings", ""),
    "method": ("Method", ""),
    "seconds_per_object": ("Seconds an object", ".2f"),
    "share_of_drawing": ("Of draw-all", ".1%"),
    "hours": ("Hours", ".2f"),
    "verifications_per_object": ("Checks an object", ".2f"),
    "relabelled_fraction": ("Relabelled", ".1%"),
    "drawn_fraction": ("Drawn", ".1%"),
    "unasked_fraction": ("Auto-accepted", ".1%"),
    "precision": ("Precision", ".1%"),
    "recall": ("Recall", ".1%"),
    "map": ("mAP", ".3f"),
    "map_over_true": ("Of true boxes", ".1%"),
}


@dataclass(frozen=True)
class ImageRun:
    folder: Path
    settings: dict[str, Any]
    inputs: str
    best_threshold: float | None
    results: pd.DataFrame
    batches: pd.DataFrame
    audits: pd.DataFrame | None
    scores: pd.DataFrame | None
    """The mAP of a detector trained on each set of boxes."""


def write_image_run(run: ImageRun) -> None:
    record = {"settings": run.settings, "inputs": run.inputs, "best_threshold": run.best_threshold}
    tables = {RESULTS: run.results, BATCHES: run.batches, AUDITS: run.audits, SCORES: run.scores}
    texts = {name: None if table is None else to_csv(table) for name, table in tables.items()}
    write_files(run.folder, EVERY_OBJECT, record, texts)


def read_image_run(stored: Stored) -> ImageRun:
    folder = stored.folder
    audits, scores = (
        read_table(folder / name, columns) if (folder / name).exists() else None
        for name, columns in ((AUDITS, AUDIT_COLUMNS), (SCORES, SCORE_COLUMNS))
    )
    results = read_table(folder / RESULTS, RESULT_COLUMNS)
    batches = read_table(folder / BATCHES, BATCH_COLUMNS)
    settings, inputs, threshold = stored.get("settings", "inputs", "best_threshold")
    return ImageRun(folder, settings, inputs, threshold, results, batches, audits, scores)


@dataclass(frozen=True)
class PooledImageRuns:
    """Runs with equal settings. Where a method was repeated at a seed, the latest counts."""

    title: str
    runs: list[ImageRun]
    results: pd.DataFrame
    batches: pd.DataFrame
    scores: pd.DataFrame


def pool_image_runs(runs: Sequence[ImageRun]) -> list[PooledImageRuns]:
    places = [(run.results.dataset[0], run.settings["detector"]["kind"]) for run in runs]
    return sorted(map(_pool, group(runs, places, ("methods",))), key=lambda pooled: pooled.title)


def _pool(alike: Group[ImageRun]) -> PooledImageRuns:
    runs, (dataset, detector) = alike.runs, alike.place
    title = [dataset, *[f"detector={detector}"] * (detector != "fewshot")]
    title += [phrase for phrase in alike.phrases if not phrase.endswith("=unset")]
    return PooledImageRuns(
        ", ".join(title),
        runs,
        latest_rows([run.results for run in runs], ["method", "seed"]),
        latest_rows([run.batches for run in runs], ["method", "seed", "batch"]),
        latest_rows([run.scores for run in runs], ["boxes", "seed"], list(SCORE_COLUMNS)),
    )


def ordered(methods: Iterable[str]) -> list[str]:
    """Return methods in the table's order: ours, and then those of plug-ins."""
    given = dict.fromkeys(methods)
    return [method for method in dict.fromkeys([*METHODS, *given]) if method in given]


def summarise(groups: Sequence[PooledImageRuns], missing: Sequence[str]) -> Sheet:
    rows = [row for g in groups for row in _rows(g, g.title if len(groups) > 1 else "")]
    table = pd.DataFrame(rows, columns=list(_SHOWN))
    if not table.unasked_fraction.any() and (table[["precision", "recall"]] == 1).all(axis=None):
        shown = {
            k: v for k, v in _SHOWN.items() if k not in ("unasked_fraction", "precision", "recall")
        }
    else:
        shown = _SHOWN
    return Sheet(table, shown, [*map(_tell, groups), *missing])


def _rows(pooled: PooledImageRuns, settings: str) -> list[dict[str, Any]]:
    means = pooled.results.groupby("method").mean(numeric_only=True)
    maps = pooled.scores.groupby("boxes")["map"].mean()
    return [
        {
            "settings": settings,
            "method": method,
            "seconds_per_object": mean.seconds_per_object,
            "share_of_drawing": mean.seconds / means.seconds.get(DRAW_ALL, float("nan")),
            "hours": mean.seconds / 3600,
            "verifications_per_object": mean.verifications / mean.objects,
            **{f"{n}_fraction": mean[n] / mean.objects for n in ("relabelled", "drawn", "unasked")},
            "precision": mean.precision,
            "recall": mean.recall,
            "map": maps.get(method),
            "map_over_true": maps[method] / maps[TRUE_BOXES]
            if method in maps and maps[TRUE_BOXES]
            else None,
        }
        for method, mean in means.reindex(ordered(means.index)).iterrows()
    ]


def _tell(pooled: PooledImageRuns) -> str:
    first, seeds = pooled.results.iloc[0], sorted(set(pooled.results.seed))
    seeding = f"mean over the seeds {some_of(seeds, 10)}" if len(seeds) > 1 else f"seed {seeds[0]}"
    text = (
        f"{pooled.title}: {first.objects:,} objects in {first.images:,} images at alpha"
        f" {first.alpha:g}, simulated annotator, {seeding}."
    )
    if cuts := sorted({run.best_threshold for run in pooled.runs if run.best_threshold}):
        text += f" The best threshold was {' to '.join(map(str, sorted({cuts[0], cuts[-1]})))}."
    if audited := [run for run in pooled.runs if run.audits is not None]:
        audits = pd.concat([run.audits for run in audited])
        precision = audited[0].settings["auto_accept"]["precision"]
        text += (
            f" {(audits.unasked > 0).sum()} of {len(audits)} audits certified a precision of"
            f" {precision:g} for their auto-accepted boxes."
            if len(audits)
            else f" No batch had enough confident boxes for an audit at {precision:g} to gain."
        )
    if len(scores := pooled.scores):
        whole = scores["map"][scores.boxes == TRUE_BOXES].mean()
        text += (
            f" The mAP is on {scores.test_images.iloc[0]:,} images of {scores.test_set.iloc[0]};"
            f" trained on the true boxes, the detector has {whole:.3f}."
        )
    return text
