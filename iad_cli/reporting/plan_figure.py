"""A plan's plot of hours for each alpha and strategy."""

from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from iad_cli.reporting.canvas import GREEN, colour_of, save, style
from iad_cli.simulation.forecast import LEVEL


@style
def plot_plan(estimates: pd.DataFrame, rate: float | None, title: str, path: Path) -> None:
    """Plot the hours. With an hourly `rate`, a second axis gives the cost."""
    parts = estimates.groupby("alpha")
    figure = Figure(figsize=(max(1.5 + 3 * len(parts), 6), 3.8), layout="constrained")
    panels = figure.subplots(1, len(parts), sharex=True, sharey=True, squeeze=False)[0]
    for axes, (alpha, rows) in zip(panels, parts, strict=True):
        best = rows.strategy[rows.hours.idxmin()]
        colours = [GREEN if s == best else colour_of(s) for s in rows.strategy]
        axes.barh(rows.strategy, rows.hours, color=colours)
        axes.hlines(rows.strategy, rows.hours_low, rows.hours_high, color="black", lw=1)
        for row in rows.itertuples():
            axes.annotate(f" {row.hours:,.1f}", (row.hours_high, row.strategy), va="center", size=8)
        axes.set(xlabel=f"hours at alpha {alpha:g}", xlim=(0, 1.25 * estimates.hours_high.max()))
        if rate:
            scales = (lambda x, r=rate: x * r), (lambda x, r=rate: x / r)
            axes.secondary_xaxis("top", functions=scales).set_xlabel("cost")
    panels[0].invert_yaxis()
    figure.suptitle(title)
    figure.supxlabel(f"Green: the fastest. Lines: {LEVEL:.0%} intervals.", size=8)
    save(figure, path)
