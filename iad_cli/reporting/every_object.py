"""An every-object run's files, and the pooling of such runs."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from iad_cli.core.arrays import Floats
from iad_cli.core.randomness import Stream
from iad_cli.core.spreadsheet import to_csv
from iad_cli.engine.times import Times
from iad_cli.reporting.groups import Group, group, latest_rows
from iad_cli.reporting.retraining import SCORE_COLUMNS, SCORES
from iad_cli.reporting.runs import AUDITS
from iad_cli.reporting.store import EVERY_OBJECT, RESULTS, Stored, read_table, write_files
from iad_cli.simulation.comparison import paired_interval

DRAW_ALL, PRE_LABEL, BEST_CUT, EDITOR, IAD, AUTO, BOUND = METHODS = (
    *("draw-all", "pre-label", "pre-label best", "editor"),
    *("IAD", "IAD-Auto", "lower bound"),
)
TRUE_BOXES, REPLAYED = "true boxes", "replayed"
ACTIONS = {
    "scans": "finishing",
    "reviewed": "glancing",
    "verifications": "verifying",
    "relabelled": "relabelling",
    "clicks": "clicking",
    "drawn": "drawing",
}
OTHER = "other"
"""The time for searching and for switching, and what a person's pace adds."""
BATCHES, IMAGES, CERTIFICATE = "batches.csv", "images.csv", "certificate.json"
_FIRST = dict.fromkeys(("verifications", "relabelled", "drawn", "unasked"), int)
_LATER = dict.fromkeys(("reviewed", "clicks", "unseen"), int)
"""These columns come last, and are read as 0 from the files of a release that lacked them."""
COUNTS = *_FIRST, *_LATER
RESULT_COLUMNS = {
    **{"dataset": str, "method": str, "seed": int, "alpha": float, "images": int, "objects": int},
    **{"seconds": float, "seconds_per_object": float, **_FIRST},
    **{"precision": float, "recall": float, **_LATER},
}
BATCH_COLUMNS = {
    "method": str,
    **dict.fromkeys(("seed", "batch", "images", "objects"), int),
    **{"seconds": float, **_FIRST, "rejected": int, **_LATER},
}
_EARLIER_SETTINGS = {
    **{"questions": ["verify", "draw"], "glance_seconds": 0.7, "click_seconds": 1.75},
    **{"size_seconds": 0.0, "crowding_seconds": 0.0, "error_seconds": 7.0},
}
"""What holds for a run that lacks these keys."""
_RECORD = "settings", "inputs", "best_threshold"
IMAGE_COLUMNS = {"method": str, "seed": int, "image": str, "seconds": float}
AUDIT_COLUMNS = {
    **dict.fromkeys(("batch", "selected", "audited", "yes"), int),
    **{"bound": float, "unasked": int, "precision": float},
}


@dataclass(frozen=True)
class ImageRun:
    folder: Path
    settings: dict[str, Any]
    inputs: str
    best_threshold: float | None
    editor_threshold: float | None
    results: pd.DataFrame
    batches: pd.DataFrame
    images: pd.DataFrame | None
    audits: pd.DataFrame | None
    scores: pd.DataFrame | None
    """The mAP of a detector trained on each set of boxes."""


def write_image_run(run: ImageRun) -> None:
    record = {name: getattr(run, name) for name in (*_RECORD, "editor_threshold")}
    tables = {RESULTS: run.results, BATCHES: run.batches, IMAGES: run.images}
    tables |= {AUDITS: run.audits, SCORES: run.scores}
    texts = {name: None if table is None else to_csv(table) for name, table in tables.items()}
    write_files(run.folder, EVERY_OBJECT, record, texts)


def read_image_run(stored: Stored) -> ImageRun:
    folder, zeros = stored.folder, dict.fromkeys(_LATER, 0)
    settings, inputs, threshold = stored.get(*_RECORD)
    return ImageRun(
        folder,
        _EARLIER_SETTINGS | settings,
        inputs,
        threshold,
        stored.record.get("editor_threshold"),
        read_table(folder / RESULTS, RESULT_COLUMNS, zeros),
        read_table(folder / BATCHES, BATCH_COLUMNS, zeros),
        stored.optional_table(IMAGES, IMAGE_COLUMNS),
        stored.optional_table(AUDITS, AUDIT_COLUMNS),
        stored.optional_table(SCORES, SCORE_COLUMNS),
    )


@dataclass(frozen=True)
class PooledImageRuns:
    """Runs with equal settings. Where a method was repeated at a seed, the latest counts."""

    phrases: list[str]
    """The dataset, and the settings that tell these runs from the report's others."""
    runs: list[ImageRun]
    results: pd.DataFrame
    batches: pd.DataFrame
    images: pd.DataFrame
    scores: pd.DataFrame

    @property
    def title(self) -> str:
        return ", ".join(self.phrases)

    @property
    def times(self) -> Times:
        given = self.runs[0].settings
        return Times(
            **{each.name: given[each.name] for each in fields(Times) if each.name in given}
        )

    def seconds_by_action(self, counts: pd.DataFrame) -> pd.DataFrame:
        """Return the seconds an object of each of `ACTIONS`, for rows of results or of batches."""
        counts = counts.assign(scans=counts.images - counts.unseen)
        parts = pd.DataFrame(
            {ACTIONS[k]: price * counts[k] for k, price in self.times.prices.items()}
        )
        parts[OTHER] = (counts.seconds - parts.sum(axis=1)).round(3) + 0.0  # not -0.0
        return parts[[*ACTIONS.values(), OTHER]].div(
            counts.objects.where(counts.objects > 0), axis=0
        )

    def lead(self, method: str) -> Floats:
        """Return the share of `editor`'s time that a method saves, and its interval's two ends.

        Images are paired, and each has its mean over the seeds at which both methods were run.
        """
        by_image = self.images.pivot(index=["image", "seed"], columns="method", values="seconds")
        if method == EDITOR or not {method, EDITOR} <= set(by_image):
            return np.full(3, np.nan)
        if (pairs := by_image[[EDITOR, method]].dropna()).empty:
            return np.full(3, np.nan)
        editor, own = pairs.to_numpy(float).T
        image, generator = pairs.index.codes[0], Stream.INTERVALS.generator(0)
        lead = 1 - own.sum() / editor.sum()
        errors = paired_interval(((1 - lead) * editor - own)[None], image, generator)[0]
        return np.asarray(lead + errors / editor.mean())  # the delta method, for a ratio


def pool_image_runs(runs: Sequence[ImageRun]) -> list[PooledImageRuns]:
    """Pool seeds. Each replays a run of its own, so only the fact of a replay is a setting."""
    runs = [
        replace(run, settings=run.settings | {"replay": bool(run.settings.get("replay")) or None})
        for run in runs
    ]
    places = [(run.results.dataset[0], run.settings["detector"]["kind"]) for run in runs]
    return sorted(map(_pool, group(runs, places, ("methods",))), key=lambda pooled: pooled.title)


def _pool(alike: Group[ImageRun]) -> PooledImageRuns:
    runs, (dataset, detector) = alike.runs, alike.place
    title = [dataset, *[f"detector={detector}"] * (detector != "fewshot")]
    title += [phrase for phrase in alike.phrases if not phrase.endswith("=unset")]
    return PooledImageRuns(
        [REPLAYED if phrase == "replay=True" else phrase for phrase in title],
        runs,
        latest_rows([run.results for run in runs], ["method", "seed"]),
        latest_rows([run.batches for run in runs], ["method", "seed", "batch"]),
        latest_rows([run.images for run in runs], ["method", "seed", "image"], list(IMAGE_COLUMNS)),
        latest_rows([run.scores for run in runs], ["boxes", "seed"], list(SCORE_COLUMNS)),
    )


def ordered(methods: Iterable[str]) -> list[str]:
    """Return methods in the table's order: ours, and then those of plug-ins."""
    given = dict.fromkeys(methods)
    return [method for method in dict.fromkeys([*METHODS, *given]) if method in given]
