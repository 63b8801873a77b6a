"""The curves of propagation and its baselines, and the supplement's Figure 1."""

from collections.abc import Sequence
from math import ceil
from pathlib import Path
from textwrap import fill

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from iad_cli.reporting.canvas import MAX_ROWS, PALETTE, RED, make_rows, save, style
from iad_cli.reporting.propagation_runs import CERTIFIED, TOP_SCORE, Seeds

TARGET_SQ = 0.85


@style
def plot_curves(groups: Sequence[Seeds], path: Path) -> None:
    """Plot a row of four panels for each group."""
    figure, parts = make_rows([group.title for group in groups], width=13, height=3.5)
    panels = [("questions", "accepted"), ("questions", "quality")]
    panels += [("accepted", "sq"), ("accepted", "precision")]
    words = {"accepted": "masks accepted", "sq": "SQ"}
    for part, group in zip(parts, groups, strict=False):
        curves = group.tables["curves"]
        for axes, (x, y) in zip(part.subplots(1, 4), panels, strict=True):
            methods = curves.groupby("method", sort=False)
            for (method, rows), colour in zip(methods, PALETTE, strict=False):
                if (method, x) != (TOP_SCORE, "questions"):
                    _plot_band(axes, rows, x, y, method, colour)
            axes.set(xlabel=words.get(x, x), ylabel=words.get(y, y), xlim=(0, None))
            if x == "questions" and curves.questions.any():
                _add_hours(axes, curves)
        if len(curves):
            axes.legend(loc="lower left")
    save(figure, path)


@style
def plot_coverage(groups: Sequence[Seeds], path: Path) -> None:
    """Give each group a panel. A dot marks where `certified` stops by itself."""
    groups = groups[:MAX_ROWS]
    across, down = min(len(groups), 2), ceil(len(groups) / 2)
    figure = Figure(figsize=(6.5 * across, 4 * down), layout="constrained")
    for place, group in enumerate(groups, 1):
        axes = figure.add_subplot(down, across, place)
        methods = group.tables["coverage"].groupby("method")
        for (method, rows), colour in zip(methods, PALETTE, strict=False):
            _plot_band(axes, rows, "questions", "coverage", method, colour)
        stops = group.tables["results"].loc[lambda rows: rows.method == CERTIFIED]
        stop = stops.questions.mean(), stops.coverage.mean()
        axes.plot(*stop, "o", color=PALETTE[0], label="where it stops by itself")
        axes.set(xlabel="questions", ylabel="objects with a correct mask")
        axes.set(xlim=(0, None), ylim=(0, 1))
        axes.yaxis.set_major_formatter("{x:.0%}")
        axes.set_title(fill(f"{group.title} (simulated annotator)", 70), size=10)
        axes.legend(loc="lower right")
    save(figure, path)


def _plot_band(axes: Axes, rows: pd.DataFrame, x: str, y: str, label: str, colour: str) -> None:
    """Plot the mean over the seeds, with a band from the lowest seed to the highest."""
    steps = rows.groupby("step")
    along, values = steps[x].mean(), steps[y]
    axes.plot(along, values.mean(), color=colour, label=label)
    axes.fill_between(along, values.min(), values.max(), fc=colour, alpha=0.2)


def _add_hours(axes: Axes, curves: pd.DataFrame) -> None:
    each, start = np.polyfit(curves.questions, curves.hours, 1)
    scales = (lambda questions: start + questions * each), (lambda hours: (hours - start) / each)
    axes.secondary_xaxis("top", functions=scales).set_xlabel("hours")


@style
def plot_grid(title: str, grid: pd.DataFrame, path: Path) -> None:
    """Give each sample size a column, with SQ above and the number of masks below."""
    means = grid.groupby(["n_s", "k_a", "k_iou"]).mean()
    sizes = means.index.unique("n_s")
    figure = Figure(figsize=(3.4 * len(sizes), 6.2), layout="constrained")
    figure.suptitle(
        f"{title} (simulated annotator). Grey: SQ below {TARGET_SQ}."
        " Ringed: the most masks at that SQ or more.",
        size=10,
    )
    for column, n_s in zip(figure.subplots(2, len(sizes), squeeze=False).T, sizes, strict=True):
        table = means.loc[n_s]
        good = table[table.sq >= TARGET_SQ]
        for axes, name, spec in zip(column, ("sq", "accepted"), (".3f", ".0f"), strict=True):
            cells = table[name].unstack()
            shown = cells.where(table.sq.unstack() >= TARGET_SQ)
            low, high = TARGET_SQ if name == "sq" else 0, means[name].max()
            axes.set_facecolor("#e4e4e4")
            axes.imshow(shown, "Blues", vmin=low, vmax=low + 1.8 * abs(high - low), aspect="auto")
            for (row, place), value in np.ndenumerate(cells):
                text = "" if np.isnan(value) else format(value, spec)
                axes.text(place, row, text, ha="center", va="center", size=7.5)
            if len(good):
                k_a, k_iou = good.accepted.idxmax()
                at = cells.columns.get_loc(k_iou), cells.index.get_loc(k_a)
                axes.plot(*at, "o", ms=29, mfc="none", mec=RED, mew=1.5)
            axes.set_xticks(range(cells.shape[1]), cells.columns)
            axes.set_yticks(range(len(cells)), cells.index)
            what, size = "SQ" if name == "sq" else "Masks", f"{n_s:g}".replace("inf", "∞")
            axes.set(xlabel="K_iou", ylabel="K_a", title=f"{what}, N_s = {size}")
    save(figure, path)
