"""A plan's files: plan.json, its table and its plot."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from iad_cli.reporting.sheet import Sheet
from iad_cli.simulation.forecast import LEVEL
from iad_cli.storage import versions
from iad_cli.storage.files import write_json

FEW_IMAGES = 100


@dataclass(frozen=True)
class Recommendation:
    """The recommended strategy. Its intervals allow for picking a winner, so they are wider."""

    alpha: float
    strategy: str
    best_fixed: str
    hours: float
    hours_low: float
    hours_high: float
    hours_saved: float
    """The saving against the best fixed strategy."""
    hours_saved_low: float
    hours_saved_high: float
    hours_drawing_all: float


@dataclass(frozen=True)
class JobPlan:
    settings: dict[str, Any]
    pilot: dict[str, Any]
    rows: pd.DataFrame
    """One row for each alpha and strategy."""
    recommendation: Recommendation
    job: str
    """The job's size, as in `1,000 boxes`."""
    assumptions: Sequence[str] = ()
    alternative: str = ""
    """What the job takes if images may go unseen."""

    @property
    def advice(self) -> str:
        if self.alternative:
            return f"For people to see every image: {self._choice} {self.alternative}"
        return self._choice

    @property
    def _choice(self) -> str:
        chosen = self.recommendation
        rows = self.rows[self.rows.alpha == chosen.alpha].set_index("strategy")
        row = rows.loc[chosen.strategy]
        cost = "" if np.isnan(row.cost) else f", a cost of {row.cost:,.0f}"
        text = (
            f"At alpha {chosen.alpha:g}, use {chosen.strategy}: {row.hours:,.1f} hours"
            f" ({chosen.hours_low:,.1f} to {chosen.hours_high:,.1f}){cost}, for boxes of mean IoU"
            f" {row.mean_iou:.2f}. Drawing them all takes {chosen.hours_drawing_all:,.1f} hours."
        )
        if chosen.strategy == chosen.best_fixed:
            return text
        if chosen.hours_saved <= 0:
            return f"{text} The simpler {chosen.best_fixed}, which was not listed, is no slower."
        caveat = ", which is within this pilot's error" if chosen.hours_saved_low <= 0 else ""
        return (
            f"{text} It saves {chosen.hours_saved:,.1f} hours ({chosen.hours_saved_low:z,.1f} to"
            f" {chosen.hours_saved_high:,.1f}) over the simpler {chosen.best_fixed}{caveat}."
        )


def write_plan(plan: JobPlan, folder: Path) -> Sheet:
    from iad_cli.reporting.plan_figure import plot_plan

    content = {
        "kind": "plan",
        "format_version": versions.PLAN.version,
        "pilot": plan.pilot,
        "level": LEVEL,
        "assumptions": list(plan.assumptions),
        "recommendation": {**asdict(plan.recommendation), "text": plan.advice},
        "estimates": plan.rows.replace({np.nan: None}).to_dict("records"),
        "settings": plan.settings,
    }
    write_json(folder / "plan.json", content)
    sheet = _sheet(plan)
    sheet.write(folder / "plan")
    chosen = plan.recommendation
    title = f"{plan.job}: at alpha {chosen.alpha:g}, use {chosen.strategy}"
    plot_plan(plan.rows, plan.settings["plan"]["hourly_rate"], title, folder / "plan.png")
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
        f"{plan.job}, estimated from {pilot['images']:,} images of {pilot['dataset']}"
        f" with the proposals of {pilot['detector']} and a simulated annotator.",
        f"The {LEVEL:.0%} intervals hold if the pilot is a random sample of the job, and if"
        f" verifying takes {s['verify_seconds']:g} s and drawing {s['draw_seconds']:g} s.",
        *plan.assumptions,
        "The pilot's winner may have been lucky. The advice's intervals allow for that.",
    ]
    if pilot["images"] < FEW_IMAGES:
        notes.append(f"With under {FEW_IMAGES} images, the intervals can be too narrow.")
    return Sheet(plan.rows, shown, [*notes, plan.advice])
