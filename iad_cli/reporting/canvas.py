"""The colours, style and saving that all figures share."""

import warnings
from collections.abc import Sequence
from math import ceil
from pathlib import Path

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure

from iad_cli.agents.table import Role
from iad_cli.simulation.bounds import describe
from iad_cli.storage.files import atomic

GREY, BLUE, GREEN, RED = "#9aa3ab", "#0072b2", "#009e73", "#d55e00"
PALETTE = (BLUE, RED, GREEN, "#cc79a7", "#e69f00", "#56b4e9", "#000000", GREY)
"""A palette that is safe for colour-blind readers."""

MAX_PANELS, MAX_ROWS = 24, 8

style = rc_context(
    {
        "font.size": 9,
        "axes.titlesize": 9,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "legend.frameon": False,
        "text.parse_math": False,  # a $ in a name stays a $
    }
)


def colour_of(strategy: str) -> str:
    role = describe(strategy).role
    return GREY if role in (Role.FIXED, Role.BASELINE) else GREEN if role is Role.BOUND else BLUE


def make_panels(titles: Sequence[str], height: float) -> tuple[Figure, list[Axes]]:
    """Return a figure with a panel for each of the first `MAX_PANELS` titles."""
    titles = titles[:MAX_PANELS]
    across = 2 if len(titles) == 4 else min(len(titles), 3)
    down = ceil(len(titles) / across)
    figure = Figure(figsize=(max(3.6 * across, 5), height * down), layout="constrained")
    places = enumerate(titles, start=1)
    return figure, [figure.add_subplot(down, across, n, title=title) for n, title in places]


def make_rows(titles: Sequence[str], width: float, height: float) -> tuple[Figure, list[SubFigure]]:
    """Return a figure with a row for each of the first `MAX_ROWS` titles."""
    titles = titles[:MAX_ROWS]
    figure = Figure(figsize=(width, height * len(titles)), layout="constrained")
    rows = list(figure.subfigures(len(titles), squeeze=False)[:, 0])
    for row, title in zip(rows, titles, strict=True):
        row.suptitle(f"{title} (simulated annotator)", size=10)
    return figure, rows


def save(figure: Figure, path: Path) -> None:
    with atomic(path) as partial, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure.savefig(partial, format=path.suffix[1:], dpi=110)
