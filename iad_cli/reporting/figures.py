"""The figures that go with Table 1."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import cycle
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.patches import Rectangle
from matplotlib.ticker import PercentFormatter

from iad_cli.core.errors import IadError
from iad_cli.datasets.images.reading import read_image
from iad_cli.reporting.canvas import (
    BLUE,
    GREEN,
    GREY,
    PALETTE,
    RED,
    colour_of,
    make_panels,
    save,
    style,
)
from iad_cli.reporting.columns import Column, strategies_of
from iad_cli.reporting.runs import Example


@style
def plot_seconds(columns: Sequence[Column], titles: Sequence[str], path: Path) -> None:
    """Plot seconds a box for each strategy, a panel a column, with the paper's as marks."""
    strategies = strategies_of(columns)
    colours = list(map(colour_of, strategies))
    figure, panels = make_panels(titles, height=3)
    for axes, column in zip(panels, columns, strict=False):
        seconds, deviation, paper = (
            np.array([values.get(strategy, np.nan) for strategy in strategies])
            for values in (column.seconds, column.deviation, column.paper)
        )
        bars = axes.barh(strategies, np.nan_to_num(seconds), xerr=deviation, color=colours)
        axes.bar_label(
            bars, ["" if np.isnan(t) else f"{t:.2f}" for t in seconds], padding=2, size=8
        )
        if column.paper:
            # The paper's marks sit on the bars' lower edges, clear of the labels.
            axes.plot(paper, np.arange(len(paper)) + 0.4, "^", color=RED, ms=4)
        axes.set(xlabel="seconds a box", xlim=(0, 1.2 * np.nanmax([*seconds, *paper])))
        axes.invert_yaxis()
    if any(column.paper for column in columns):
        figure.supxlabel("▲ the paper's figure, with its own detectors", color=RED, size=9)
    save(figure, path)


@style
def plot_calibration(columns: Sequence[Column], titles: Sequence[str], path: Path) -> None:
    """Plot how often proposals were accepted against IAD-Prob's probability for them."""
    figure, panels = make_panels(titles, height=3.3)
    for axes, column in zip(panels, columns, strict=False):
        bins = pd.concat(column.calibrations)
        sums = bins[["predicted", "accepted"]].mul(bins.proposals, axis=0).groupby(bins.bin).sum()
        count = bins.groupby("bin").proposals.sum()
        points = sums.predicted / count, sums.accepted / count
        axes.plot([0, 1], [0, 1], color=GREY, lw=1, label="perfect")
        axes.axvline(column.verify_seconds / column.draw_seconds, c=RED, ls=":", label="threshold")
        axes.plot(*points, color=BLUE, lw=1)
        axes.scatter(*points, s=8 + 300 * count / count.sum(), color=BLUE, clip_on=False)
        axes.set(xlim=(0, 1), ylim=(0, 1), xlabel="predicted probability", ylabel="share accepted")
        axes.legend(loc="lower right")
    figure.supxlabel("IAD-Prob's decisions on its scoring folds; area shows their number", size=8)
    save(figure, path)


@style
def plot_learning_curves(columns: Sequence[Column], titles: Sequence[str], path: Path) -> None:
    """Plot each agent's seconds against the best fixed strategy's, during training."""
    figure, panels = make_panels(titles, height=3.2)
    curves = [column.pooled("curves", ["strategy", "fold", "step"]) for column in columns]
    colours = dict(zip(pd.concat(curves).strategy.unique(), cycle(PALETTE)))
    for axes, rows in zip(panels, curves, strict=False):
        rows = rows.assign(ratio=rows.seconds_per_box / rows.baseline_seconds)
        axes.axhline(1, color=GREY, lw=1, label=rows.baseline.iloc[-1])
        for strategy, points in rows.groupby("strategy", sort=False):
            ratio, colour = points.groupby("step").ratio, colours[strategy]
            middle = ratio.mean()
            axes.plot(middle.index, middle, "o-", ms=3, color=colour, label=strategy)
            axes.fill_between(
                middle.index, ratio.min(), ratio.max(), color=colour, alpha=0.15, lw=0
            )
        axes.set(xscale="log", xlabel="training steps", ylabel="time, against the best fixed")
        axes.set_ylim(top=min(axes.get_ylim()[1], max(1.4, rows.ratio.min() + 0.4)))
        axes.xaxis.set_major_formatter("{x:,.0f}")
        axes.minorticks_off()
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        axes.legend(loc="upper right")
    figure.supxlabel("The mean and range over folds, on scored pairs", size=8)
    save(figure, path)


@style
def picture_dialogs(examples: Sequence[Example], title: str, path: Path) -> bool:
    """Show each dialog's verified proposals on its image. Return whether any image was found."""
    shown = []
    for example in examples:
        with suppress(IadError):  # the report may be made on another machine than the run
            shown.append((example, read_image(Path(example.image), np.array(example.size))))
    if not shown:
        return False
    figure, panels = make_panels([_caption(example) for example, _ in shown], height=3.1)
    for axes, (example, image) in zip(panels, shown, strict=True):
        image.thumbnail((800, 800))
        axes.imshow(image, extent=(0, example.size[0], example.size[1], 0))
        axes.set_axis_off()
        for step, (x0, y0, x1, y1) in enumerate(example.boxes, start=1):
            colour = GREEN if step == len(example.boxes) and not example.drawn else RED
            axes.add_patch(Rectangle((x0, y0), x1 - x0, y1 - y0, fill=False, ec=colour, lw=2))
            # Each step's number takes another corner, as a dialog's boxes often share one.
            x, y, ha, va = [(x0, y0, "left", "top"), (x1, y0, "right", "top")][(step - 1) % 2]
            if step > 2:
                y, va = y1, "bottom"
            box = {"facecolor": colour, "linewidth": 0, "pad": 2}
            axes.text(x, y, str(step), color="white", weight="bold", ha=ha, va=va, bbox=box)
    figure.suptitle(title, size=10)
    save(figure, path)
    return True


def _caption(example: Example) -> str:
    steps = [f"{step}: no" for step in range(1, len(example.boxes) + example.drawn)]
    steps.append("draw" if example.drawn else f"{len(example.boxes)}: yes")
    plan = f"V{example.planned}D" if example.planned else "D"
    return f"{example.label}, planned as {plan}\n{', '.join(steps)} ({example.seconds:.1f} s)"
