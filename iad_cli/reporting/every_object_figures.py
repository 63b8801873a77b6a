"""An every-object job's figures: its pace, where its seconds go, its lead, and examples."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from itertools import cycle
from math import ceil
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Rectangle

from iad_cli.core.arrays import Floats, Ints
from iad_cli.core.errors import IadError
from iad_cli.core.records import Dataset
from iad_cli.datasets.images.files import locate_images
from iad_cli.datasets.images.reading import read_image
from iad_cli.engine.annotations import KEPT, SOURCES, Rows
from iad_cli.reporting.canvas import BLUE, GREEN, GREY, PALETTE, RED, make_panels, save, style
from iad_cli.reporting.every_object import (
    ACTIONS,
    AUTO,
    EDITOR,
    IAD,
    METHODS,
    OTHER,
    REPLAYED,
    PooledImageRuns,
    ordered,
)

EXAMPLES = "examples.jpg"
MAX_ROWS, PICTURES, MAX_NAMED = 12, 6, 12
PINK, ORANGE, SKY = PALETTE[3:6]
_ACTION_COLOURS = dict(
    zip([*ACTIONS.values(), OTHER], (GREY, BLUE, GREEN, PINK, ORANGE, SKY, "black"), strict=True)
)
_METHOD_COLOURS = dict(zip(METHODS, (GREY, SKY, ORANGE, RED, BLUE, PINK, GREEN), strict=True))
_BOX_STYLES = {
    "auto-accepted": (PINK, "unasked"),
    "accepted": (GREEN, "verified", "reviewed"),
    "corrected": (ORANGE, "relabelled", "mended"),
    "existing": (GREY, "existing"),
    "clicked": (BLUE, "clicked"),
    "drawn": (SKY, "drawn"),
    "rejected": (RED, "rejected", "deleted"),
}
"""Each colour of the examples, with the sources that have it."""
_SOURCE_COLOURS = {source: colour for colour, *own in _BOX_STYLES.values() for source in own}


@style
def plot_progress(groups: Sequence[PooledImageRuns], path: Path) -> None:
    """Give each group a row of two panels, with its seeds pooled."""
    groups = groups[:MAX_ROWS]
    figure = Figure(figsize=(10.5, 3.3 * len(groups)), layout="constrained")
    parts = figure.subfigures(len(groups), squeeze=False)[:, 0]
    for part, pooled in zip(parts, groups, strict=True):
        part.suptitle(f"{pooled.title} (simulated annotator)", size=10)
        pace, mix = part.subplots(1, 2)
        methods = {
            method: rows.groupby("batch").sum(numeric_only=True) / rows.seed.nunique()
            for method in ordered(pooled.batches.method)
            if len(rows := pooled.batches[pooled.batches.method == method])
        }
        for method, batches in methods.items():
            seconds = batches.seconds / batches.objects
            colour = _METHOD_COLOURS.get(method, "black")
            pace.plot(batches.images.cumsum(), seconds, "o-", ms=3, color=colour, label=method)
        pace.set(xlabel="images finished", ylabel="seconds an object, in each batch")
        pace.set(xscale="log", ylim=(0, None))
        pace.xaxis.set_major_formatter("{x:,.0f}")
        pace.xaxis.set_minor_formatter("")
        pace.legend(loc="upper left", bbox_to_anchor=(1, 1))
        shown = next(method for method in (AUTO, IAD, *reversed(methods)) if method in methods)
        _plot_actions(mix, shown, methods[shown], pooled)
    save(figure, path)


def _plot_actions(axes: Axes, method: str, batches: pd.DataFrame, pooled: PooledImageRuns) -> None:
    seconds = pooled.seconds_by_action(batches).fillna(0).clip(lower=0)
    bottoms = seconds.cumsum(axis=1) - seconds
    for name, colour in _ACTION_COLOURS.items():
        if seconds[name].any():
            axes.bar(seconds.index, seconds[name], bottom=bottoms[name], color=colour, label=name)
    ends = batches.images.cumsum().iloc[:: -ceil(len(batches) / 7)]
    axes.set_xticks(ends.index, [f"{count:,.0f}" for count in ends])
    axes.set(xlabel="images finished", ylabel="seconds an object, in each batch")
    if axes.containers:
        axes.legend(title=method, loc="upper left", bbox_to_anchor=(1, 1), reverse=True)


@style
def plot_glance(groups: Sequence[PooledImageRuns], path: Path) -> None:
    """Plot IAD's lead for each set of runs that differ only in `glance_seconds`, if any do."""
    curves = defaultdict[str, dict[float, Floats]](dict)
    for pooled in sorted(groups, key=lambda pooled: REPLAYED not in pooled.phrases):
        rest = (p for p in pooled.phrases if p != REPLAYED and not p.startswith("glance_seconds="))
        if not np.isnan(lead := pooled.lead(IAD)).any():
            curves[", ".join(rest)][pooled.times.glance_seconds] = 100 * lead
    path.unlink(missing_ok=True)  # an earlier report's
    if not (shown := {name: curve for name, curve in curves.items() if len(curve) > 1}):
        return
    figure = Figure(figsize=(7, 3.8), layout="constrained")
    axes = figure.add_subplot(
        title=f"{IAD}'s lead over {EDITOR}, with 95% intervals (simulated annotator)"
    )
    for (name, curve), colour in zip(sorted(shown.items()), cycle(PALETTE)):
        glances = sorted(curve)
        lead, low, high = np.transpose([curve[glance] for glance in glances])
        axes.plot(glances, lead, "o-", ms=3, color=colour, label=name)
        axes.fill_between(glances, low, high, color=colour, alpha=0.15, lw=0)
    axes.axhline(0, color=GREY, lw=1)
    axes.set(xlabel="glance_seconds", ylabel="time saved, in % of the editor's")
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
    save(figure, path)


@style
def picture_images(
    method: str, batches: Sequence[Ints], annotations: Sequence[Rows], dataset: Dataset, path: Path
) -> None:
    """Show the first image of some batches, from early to late, with every box of its dialog."""
    images, shown = dataset.images, []
    files, done = locate_images(images.names, images.folder), np.cumsum([0, *map(len, batches)])
    for number in np.unique(np.linspace(len(batches) // 5, len(batches) - 1, PICTURES).round()):
        image, rows = batches[int(number)][0], annotations[int(number)]
        with suppress(IadError):  # the run's notes name such images
            photo = read_image(files[image] or Path(), images.sizes[image])
            photo.thumbnail((800, 800))
            shown.append((done[int(number)], image, photo, rows[rows["item"] == image]))
    if not shown:
        return
    titles = [
        f"After {count:,} images: {steps['seconds'].sum():.0f} s" for count, *_, steps in shown
    ]
    figure, places = make_panels(titles, height=3.1)
    for axes, (_, image, photo, steps) in zip(places, shown, strict=True):
        axes.imshow(photo, extent=(0, images.sizes[image][0], images.sizes[image][1], 0))
        axes.set_axis_off()
        _draw_steps(axes, steps[steps["label"] >= 0], dataset.classes)
    keys = [Patch(ec=c, fill=False, lw=2, label=name) for name, (c, *_) in _BOX_STYLES.items()]
    figure.legend(handles=keys, loc="outside lower center", ncols=len(keys))
    figure.suptitle(f"{method} on {dataset.name} (simulated annotator)", size=10)
    save(figure, path)


def _draw_steps(axes: Axes, steps: Rows, classes: Sequence[str]) -> None:
    is_named = len(classes) > 1 and len(steps) <= MAX_NAMED
    for (x0, y0, x1, y1), label, code in steps[["box", "label", "source"]].tolist():
        colour, is_kept = _SOURCE_COLOURS[SOURCES[code]], SOURCES[code] in KEPT
        line = "-" if is_kept else ":"
        axes.add_patch(
            Rectangle((x0, y0), x1 - x0, y1 - y0, fill=False, ec=colour, lw=1.5, ls=line)
        )
        if is_named and is_kept:
            back = {"facecolor": colour, "linewidth": 0, "pad": 0.5}
            axes.text(x0, y1, classes[label], size=5, va="top", bbox=back, clip_on=True)
