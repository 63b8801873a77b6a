"""An every-object job's figures: its pace and its steps as it goes on, and example images."""

from collections.abc import Sequence
from contextlib import suppress
from math import ceil
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Rectangle

from iad_cli.core.arrays import Ints
from iad_cli.core.errors import IadError
from iad_cli.core.records import Dataset
from iad_cli.datasets.images.files import locate_images
from iad_cli.datasets.images.reading import read_image
from iad_cli.engine.annotations import KEPT, SOURCES, Rows
from iad_cli.reporting.canvas import BLUE, GREEN, GREY, PALETTE, RED, make_panels, save, style
from iad_cli.reporting.every_object import AUTO, IAD, METHODS, PooledImageRuns, ordered

EXAMPLES = "examples.jpg"
MAX_ROWS, PICTURES, MAX_NAMED = 12, 6, 12
PINK, ORANGE, SKY = PALETTE[3:6]
_METHOD_COLOURS = dict(zip(METHODS, (GREY, RED, ORANGE, BLUE, PINK, GREEN), strict=True))
_STEP_COLOURS = {
    "unasked": PINK,
    "verified": GREEN,
    "relabelled": ORANGE,
    "drawn": SKY,
    "rejected": RED,
}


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
        _plot_mix(mix, shown, methods[shown])
    save(figure, path)


def _plot_mix(axes: Axes, method: str, batches: pd.DataFrame) -> None:
    steps = batches.assign(verified=batches.verifications - batches.rejected - batches.relabelled)
    shares = steps[list(_STEP_COLOURS)].div(batches.objects.replace(0, np.nan), axis=0).fillna(0)
    bottoms = shares.cumsum(axis=1) - shares
    for name, colour in _STEP_COLOURS.items():
        if shares[name].any():
            axes.bar(shares.index, shares[name], bottom=bottoms[name], color=colour, label=name)
    ends = batches.images.cumsum().iloc[:: -ceil(len(batches) / 7)]
    axes.set_xticks(ends.index, [f"{count:,.0f}" for count in ends])
    axes.set(xlabel="images finished", ylabel=f"{method}'s boxes an object, in each batch")
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), reverse=True)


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
    keys = [Patch(ec=c, fill=False, lw=2, label=name) for name, c in _STEP_COLOURS.items()]
    figure.legend(handles=keys, loc="outside lower center", ncols=len(keys))
    figure.suptitle(f"{method} on {dataset.name} (simulated annotator)", size=10)
    save(figure, path)


def _draw_steps(axes: Axes, steps: Rows, classes: Sequence[str]) -> None:
    is_named = len(classes) > 1 and len(steps) <= MAX_NAMED
    for (x0, y0, x1, y1), label, code in steps[["box", "label", "source"]].tolist():
        source = SOURCES[code] if SOURCES[code] in KEPT else ""
        colour = _STEP_COLOURS.get(source or "rejected", ORANGE)
        line = "-" if source else ":"
        axes.add_patch(
            Rectangle((x0, y0), x1 - x0, y1 - y0, fill=False, ec=colour, lw=1.5, ls=line)
        )
        if is_named and source:
            back = {"facecolor": colour, "linewidth": 0, "pad": 0.5}
            axes.text(x0, y1, classes[label], size=5, va="top", bbox=back, clip_on=True)
