"""A plan's files: plan.json, its table and its plot."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from iad_cli.dialogs.forecast import LEVEL
from iad_cli.dialogs.plans import AGENTS
from iad_cli.reporting.canvas import BLUE, GREEN, GREY, save, style
from iad_cli.reporting.sheet import Sheet
from iad_cli.storage.files import write_json

FORMAT_VERSION = 1
FEW_IMAGES = 100


@dataclass(frozen=True)
class Recommendation:
    alpha: float
    strategy: str
    best_fixed: str
    hours_saved: float
    """Over the best fixed strategy."""
    hours_saved_low: float
    hours_saved_high: float


@dataclass(frozen=True)
class JobPlan:
    settings: dict[str, Any]
    pilot: dict[str, Any]
    rows: pd.DataFrame
    """One for each alpha and strategy."""
    recommendation: Recommendation

    @property
    def advice(self) -> str:
        chosen = self.recommendation
        rows = self.rows[self.rows.alpha == chosen.alpha].set_index("strategy")
        row = rows.loc[chosen.strategy]
        cost = "" if np.isnan(row.cost) else f", a cost of {row.cost:,.0f}"
        text = (
            f"At alpha {chosen.alpha:g}, use {chosen.strategy}: {row.hours:,.1f} hours"
            f" ({row.hours_low:,.1f} to {row.hours_high:,.1f}){cost}, for boxes of mean IoU"
            f" {row.mean_iou:.2f}. Drawing them all takes {rows.hours['D']:,.1f} hours."
        )
        if chosen.strategy == chosen.best_fixed:
            return text
        doubt = ", which is within this pilot's error" if chosen.hours_saved_low <= 0 else ""
        return (
            f"{text} It saves {chosen.hours_saved:,.1f} hours ({chosen.hours_saved_low:z,.1f} to"
            f" {chosen.hours_saved_high:,.1f}) over the simpler {chosen.best_fixed}{doubt}."
        )


def write_plan(plan: JobPlan, folder: Path) -> Sheet:
    content = {
        "kind": "plan",
        "format_version": FORMAT_VERSION,
        "pilot": plan.pilot,
        "level": LEVEL,
        "recommendation": {**asdict(plan.recommendation), "text": plan.advice},
        "estimates": plan.rows.replace({np.nan: None}).to_dict("records"),
        "settings": plan.settings,
    }
    write_json(folder / "plan.json", content)
    sheet = _sheet(plan)
    sheet.write(folder / "plan")
    _plot(plan, folder / "plan.png")
    return sheet


def _sheet(plan: JobPlan) -> Sheet:
    shown = {
        "strategy": ("Strategy", ""),
        "alpha": ("alpha", "g"),
        "hours": ("Hours", ",.1f"),
        "hours_low": ("from", ",.1f"),
        "hours_high": ("to", ",.1f"),
        "cost": ("Cost", ",.0f"),
        "cost_low": ("from", ",.0f"),
        "cost_high": ("to", ",.0f"),
        "drawn_fraction": ("Drawn", ".0%"),
        "mean_iou": ("Mean IoU", ".2f"),
    }
    if (plan.rows.precision < 1).any():
        shown["precision"] = "Precision", ".1%"
    pilot, s = plan.pilot, plan.settings
    notes = [
        f"{s['plan']['pairs']:,} boxes, judged by {pilot['images']:,} images of {pilot['dataset']}"
        f" with the proposals of {pilot['detector']} and a simulated annotator.",
        f"The {LEVEL:.0%} intervals hold if the pilot is a random sample of the job, and if"
        f" verifying takes {s['verify_seconds']:g} s and drawing {s['draw_seconds']:g} s.",
    ]
    if pilot["images"] < FEW_IMAGES:
        notes.append(f"With under {FEW_IMAGES} images, the intervals can be too narrow.")
    return Sheet(plan.rows, shown, [*notes, plan.advice])


@style
def _plot(plan: JobPlan, path: Path) -> None:
    parts, chosen, job = plan.rows.groupby("alpha"), plan.recommendation, plan.settings["plan"]
    figure = Figure(figsize=(1.5 + 3 * len(parts), 3.8), layout="constrained")
    panels = figure.subplots(1, len(parts), sharex=True, sharey=True, squeeze=False)[0]
    for axes, (alpha, rows) in zip(panels, parts, strict=True):
        best = rows.strategy[rows.hours.idxmin()]
        colours = [GREEN if s == best else BLUE if s in AGENTS else GREY for s in rows.strategy]
        axes.barh(rows.strategy, rows.hours, color=colours)
        axes.hlines(rows.strategy, rows.hours_low, rows.hours_high, color="black", lw=1)
        for row in rows.itertuples():
            axes.annotate(f" {row.hours:,.1f}", (row.hours_high, row.strategy), va="center", size=8)
        axes.set(xlabel=f"hours at alpha {alpha:g}", xlim=(0, 1.25 * plan.rows.hours_high.max()))
        if rate := job["hourly_rate"]:
            scales = (lambda x, r=rate: x * r), (lambda x, r=rate: x / r)
            axes.secondary_xaxis("top", functions=scales).set_xlabel("cost")
    panels[0].invert_yaxis()
    figure.suptitle(f"{job['pairs']:,} boxes: at alpha {chosen.alpha:g}, use {chosen.strategy}")
    figure.supxlabel(f"Green: the fastest. Lines: {LEVEL:.0%} intervals.", size=8)
    save(figure, path)
