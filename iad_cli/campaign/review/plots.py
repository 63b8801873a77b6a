"""The status page's plots, as lines for an SVG."""

from dataclasses import dataclass

import numpy as np

from iad_cli.core.arrays import Floats
from iad_cli.engine.job import Job, Status

WIDTH, HEIGHT = 360, 150
POINTS, PACES = 200, 40


@dataclass(frozen=True)
class Plot:
    """The `points` fill `WIDTH` by `HEIGHT`. Both axes start at 0, and end at these texts.

    A `second` line is dashed.
    """

    title: str
    points: str
    x_end: str
    y_end: str
    second: str = ""


def plot_progress(job: Job) -> list[Plot]:
    """Return the finished items against the hours of work, and the time that each has taken.

    The first falls where work was opened again. In the second, an item counts each time.
    """
    summary, unit = job.state.summary, job.unit
    if len(summary.timeline) < 2:
        return []

    def sample(points: int) -> Floats:
        """Return (2, K) seconds and finished items, from the start until now."""
        places = np.unique(np.linspace(0, len(summary.timeline) - 1, points).astype(int))
        now = summary.time.total, job.state.annotations.finished_count
        return np.array([(0, 0), *(summary.timeline[place] for place in places), now]).T

    seconds, done = sample(POINTS)
    total, hours = max(job.progress().total, done.max()), seconds[-1] / 3600
    progress = _line(seconds, done, total), f"{hours:,.2f} hours of work", f"{total:,.0f}"
    ever = np.diff(done, prepend=0).clip(min=0).cumsum()
    done = np.unique(np.linspace(0, ever[-1], PACES + 1).round())
    pace = np.diff(np.interp(done, *_firsts(ever, seconds))) / np.diff(done)
    steps = _line(done.repeat(2)[1:-1], pace.repeat(2), pace.max())
    return [
        Plot(f"Finished {unit}", *progress),
        Plot(
            f"Seconds for each of the {unit}",
            steps,
            f"{done[-1]:,.0f} {unit}",
            f"{pace.max():,.1f}",
        ),
    ]


def plot_detector(scores: list[Status]) -> list[Plot]:
    """Return the detector's precision and recall on each batch, before it had learnt from it."""
    if len(scores) < 2:
        return []
    hours, precision, recall = np.array([list(each.values()) for each in scores]).T
    title, ends = "Detector's precision, recall (dashed)", f"{hours[-1]:,.2f} hours of work"
    return [Plot(title, _line(hours, precision, 1), ends, "100%", _line(hours, recall, 1))]


def _firsts(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    values, first = np.unique(x, return_index=True)
    return values, y[first]


def _line(x: Floats, y: Floats, top: float) -> str:
    x, y = x / (x[-1] or 1) * WIDTH, HEIGHT - y / (top or 1) * HEIGHT
    return " ".join(f"{a:.1f},{b:.1f}" for a, b in zip(x, y, strict=True))
