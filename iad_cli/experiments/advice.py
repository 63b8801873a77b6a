"""A plan's estimates and recommendation, from the strategies' seconds on a pilot."""

from collections.abc import Callable, Mapping, Sequence
from itertools import product

import numpy as np

from iad_cli.core.arrays import Floats
from iad_cli.core.errors import IadError
from iad_cli.reporting.plan import Recommendation

MIN_IMAGES = 20

Hours = Callable[[list[Floats]], Floats]
"""A function from S rows of pilot seconds to the job's (S, 3) hours with their intervals."""


def check_pilot(images: int) -> None:
    if images < MIN_IMAGES:
        raise IadError(
            f"The pilot has {images} annotated images. A plan needs {MIN_IMAGES} at least,"
            " and a few hundred to be of much use."
        )


def estimate_row(
    alpha: float, strategy: str, hours: Floats, rate: float | None, figures: Mapping[str, object]
) -> dict[str, object]:
    """Return a row of the plan's table, given the strategy's (1, 3) `hours`."""
    hours = hours[0].clip(0)
    costs = hours * (np.nan if rate is None else rate)
    return {
        "alpha": alpha,
        "strategy": strategy,
        "seconds_per_box": figures["seconds_per_box"],
        **dict(zip(("hours", "hours_low", "hours_high"), hours, strict=True)),
        **dict(zip(("cost", "cost_low", "cost_high"), costs, strict=True)),
        **figures,
    }


def recommend(
    alpha: float,
    names: Sequence[str],
    seconds: Mapping[str, Floats],
    fixed: Sequence[str],
    baseline: str,
    drawing: Floats,
    hours: Hours,
) -> Recommendation:
    """Name the fastest of some strategies, and what it saves over the best `fixed` one.

    Both are picked on this pilot, so part of the lead is luck. The intervals are therefore
    simultaneous: they hold for all candidates at once.
    """
    best = min(names, key=lambda name: seconds[name].mean())
    if baseline in names and seconds[baseline].mean() <= seconds[best].mean():
        best = baseline
    total = hours([seconds[name] for name in names])[names.index(best)].clip(0)
    saved = np.zeros(3)
    if best != baseline:
        matches = list(
            product([name for name in names if name not in fixed or name == best], fixed)
        )
        leads = hours([seconds[slow] - seconds[fast] for fast, slow in matches])
        saved = leads[matches.index((best, baseline))]
    figures = np.r_[total, saved, hours([drawing])[0, 0]].tolist()
    return Recommendation(alpha, best, baseline, *figures)
