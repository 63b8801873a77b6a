"""The tables that sum every-object runs up: each method's time and lead, and where it goes."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from iad_cli.core.errors import some_of
from iad_cli.reporting.every_object import (
    ACTIONS,
    DRAW_ALL,
    OTHER,
    TRUE_BOXES,
    PooledImageRuns,
    ordered,
)
from iad_cli.reporting.sheet import Sheet

_SHOWN = {
    "settings": ("Settings", ""),
    "method": ("Method", ""),
    "seconds_per_object": ("Seconds an object", ".2f"),
    "share_of_drawing": ("Of draw-all", ".1%"),
    "hours": ("Hours", ".2f"),
    "lead": ("Lead over editor", ".1%"),
    "lead_low": ("From", ".1%"),
    "lead_high": ("To", ".1%"),
    "drawn_fraction": ("Drawn", ".1%"),
    "unasked_fraction": ("Auto-accepted", ".1%"),
    "unseen_fraction": ("Unseen images", ".1%"),
    "precision": ("Precision", ".1%"),
    "recall": ("Recall", ".1%"),
    "map": ("mAP", ".3f"),
    "map_over_true": ("Of true boxes", ".1%"),
}


def summarise(groups: Sequence[PooledImageRuns], missing: Sequence[str]) -> Sheet:
    rows = [row for g in groups for row in _rows(g, g.title if len(groups) > 1 else "")]
    table = pd.DataFrame(rows)
    if not table.unasked_fraction.any() and (table[["precision", "recall"]] == 1).all(axis=None):
        shown = {
            k: v for k, v in _SHOWN.items() if k not in ("unasked_fraction", "precision", "recall")
        }
    else:
        shown = _SHOWN
    leads = "A lead is a share of the editor's time. Its 95% interval comes from resampling images."
    return Sheet(
        table, shown, [*map(_tell, groups), *[leads] * int(table.lead.notna().any()), *missing]
    )


def summarise_seconds(groups: Sequence[PooledImageRuns]) -> Sheet:
    parts = []
    for pooled in groups:
        means = pooled.results.groupby("method").mean(numeric_only=True)
        seconds = pooled.seconds_by_action(means.reindex(ordered(means.index)))
        parts.append(seconds.reset_index().assign(settings=pooled.title if len(groups) > 1 else ""))
    shown = {name: _SHOWN[name] for name in ("settings", "method")}
    shown |= {name: (name.capitalize(), ".2f") for name in (*ACTIONS.values(), OTHER)}
    note = (
        "Seconds an object, with a simulated annotator. Clicking is picking and deleting boxes,"
        " moving edges, and extreme points. Other is searching, switching, and a person's pace."
    )
    return Sheet(pd.concat(parts)[list(shown)], shown, [note])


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
            "unseen_fraction": mean.unseen / mean.images if means.unseen.any() else None,
            "precision": mean.precision,
            "recall": mean.recall,
            "map": maps.get(method),
            "map_over_true": maps[method] / maps[TRUE_BOXES]
            if method in maps and maps[TRUE_BOXES]
            else None,
            **dict(zip(("lead", "lead_low", "lead_high"), pooled.lead(method), strict=True)),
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
    for name, key in (("pre-labelling", "best_threshold"), ("the editor", "editor_threshold")):
        if cuts := sorted({getattr(run, key) for run in pooled.runs} - {None}):
            span = " to ".join(map(str, sorted({cuts[0], cuts[-1]})))
            text += f" The best threshold for {name} was {span}."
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
