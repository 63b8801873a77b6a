"""The paper's Figure 3: progress, the cost of each batch, and the mix of dialogs."""

from collections.abc import Sequence
from itertools import cycle
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from iad_cli.agents.table import PROB
from iad_cli.reporting.canvas import BLUE, GREEN, GREY, PALETTE, RED, make_rows, save, style
from iad_cli.reporting.retraining import DIALOG_SHARES, HORIZONTAL, Pooled

_DIALOG_COLOURS = (RED, BLUE, "#e69f00", GREEN, GREY)


@style
def plot_figure3(groups: Sequence[Pooled], path: Path) -> None:
    """Give each group a row of three panels, with its seeds averaged."""
    figure, rows = make_rows([pooled.title for pooled in groups], width=11.5, height=3.6)
    for part, pooled in zip(rows, groups, strict=False):
        progress, cost, mix = part.subplots(1, 3)
        methods = {
            method: results.groupby("batch").mean(numeric_only=True)
            for method, results in pooled.results.groupby("method", sort=False)
        }
        for (method, batches), colour in zip(methods.items(), cycle(PALETTE)):
            hours = np.append(0, batches.seconds.cumsum() / 3600)
            share = np.append(0, batches.annotated.cumsum() / batches.annotated.sum())
            progress.plot(hours, share, "o-", ms=3, color=colour, label=method, clip_on=False)
            cost.plot(batches.index, batches.seconds_per_box, "o-", ms=3, color=colour)
        progress.set(xlabel="hours", ylabel="pairs annotated", xlim=(0, None), ylim=(0, 1))
        progress.yaxis.set_major_formatter(PercentFormatter(1))
        progress.legend(loc="lower right")
        last = " (V-hor: round, and last the drawing)" * (HORIZONTAL in methods)
        cost.set(xlabel=f"batch{last}", ylabel="seconds a box", ylim=(0, None))
        cost.xaxis.set_major_locator(MaxNLocator(integer=True))
        shown = PROB if PROB in methods else next(iter(methods))
        _plot_mix(mix, shown, methods[shown])
    save(figure, path)


def _plot_mix(axes: Axes, method: str, batches: pd.DataFrame) -> None:
    shares = batches[list(DIALOG_SHARES)].fillna(0)
    bottoms = shares.cumsum(axis=1) - shares
    for name, colour in zip(DIALOG_SHARES, _DIALOG_COLOURS, strict=True):
        axes.bar(shares.index, shares[name], bottom=bottoms[name], color=colour, label=name)
    axes.set(xlabel="batch", ylabel=f"{method}'s dialogs", ylim=(0, 1))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), reverse=True, title="X: draw\nV: verify")
