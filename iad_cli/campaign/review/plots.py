"""The status page's plots, as lines for an SVG."""

from dataclasses import dataclass

import numpy as np

from iad_cli.core.arrays import Floats
from iad_cli.engine.job import Job

WIDTH, HEIGHT = 360, 150
POINTS, PACES = 200, 40


@dataclass(frozen=True)
class Plot:
    """The `points` fill `WIDTH` by `HEIGHT`. Both axes start at 0, and end at these texts."""

    title: str
    points: str
    x_end: str
    y_end: str


def plot_progress(job: Job) -> list[Plot]:
    """Return the finished items against the hours of work, and the time that each has taken."""
    timeline, unit = job.state.summary.timeline[: job.state.annotations.finished_count], job.unit
    if len(timeline) < 2:
        return []

    def sample(points: int) -> tuple[Floats, Floats]:
        done = np.unique(np.linspace(0, len(timeline), points + 1).astype(int))
        return done * 1.0, np.array([0, *(timeline[count - 1] for count in done[1:])])

    done, seconds = sample(POINTS)
    total, hours = max(job.progress().total, done[-1]), seconds[-1] / 3600
    progress = _line(seconds, done, total), f"{hours:,.2f} hours of work", f"{total:,.0f}"
    done, seconds = sample(PACES)
    pace = np.diff(seconds) / np.diff(done)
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


def _line(x: Floats, y: Floats, top: float) -> str:
    x, y = x / (x[-1] or 1) * WIDTH, HEIGHT - y / (top or 1) * HEIGHT
    return " ".join(f"{a:.1f},{b:.1f}" for a, b in zip(x, y, strict=True))
