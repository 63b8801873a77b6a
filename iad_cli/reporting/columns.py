"""The columns of Table 1: runs with equal settings share one, and their seeds are pooled."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from iad_cli.dialogs.plans import AUTO, BOUND, BOUNDS, FIXED, STRATEGIES
from iad_cli.reporting.groups import group
from iad_cli.reporting.paper import paper_seconds
from iad_cli.reporting.runs import Run

_STATED = ["dataset", "detector", "verify_seconds", "draw_seconds", "alpha"]
"""The columns of results.csv that place a run."""

_NOT_A_COLUMN = (*_STATED[2:], "scenario", "strategies", "detector.name")


@dataclass(frozen=True)
class Column:
    dataset: str
    detector: str
    verify_seconds: float
    draw_seconds: float
    alpha: float
    others: dict[str, str]
    """The other settings that vary between the report's runs."""
    runs: list[Run]

    @cached_property
    def results(self) -> pd.DataFrame:
        """Return all seeds' rows. Where a run was repeated, the latest counts."""
        folds = pd.concat([run.results for run in self.runs])
        return folds.drop_duplicates(["seed", "fold", "strategy"], keep="last")

    @cached_property
    def seconds(self) -> dict[str, float]:
        return self.mean("seconds_per_box")

    @cached_property
    def deviation(self) -> dict[str, float]:
        return self.results.groupby("strategy").seconds_per_box.std(ddof=0).to_dict()

    @cached_property
    def paper(self) -> dict[str, float]:
        return paper_seconds(*(getattr(self, name) for name in _STATED))

    @property
    def calibrations(self) -> list[pd.DataFrame]:
        """Return one for each seed that has IAD-Prob."""
        having = [run for run in self.runs if run.calibration is not None]
        return list({run.results.seed.iloc[0]: run.calibration for run in having}.values())

    @property
    def missing_seeds(self) -> dict[str, list[int]]:
        """Return, for each strategy that lacks some of the column's seeds, those seeds."""
        seeds = self.results.groupby("strategy", sort=False).seed.agg(set)
        lacking = {name: set(self.results.seed) - own for name, own in seeds.items()}
        return {name: sorted(own) for name, own in lacking.items() if own}

    def mean(self, measure: str) -> dict[str, float]:
        """Return each strategy's mean over the folds."""
        return self.results.groupby("strategy", sort=False)[measure].mean().to_dict()

    @property
    def first_acceptance(self) -> tuple[float | None, float | None]:
        """Return the share of pairs whose first proposal is accepted: ours, and the paper's."""
        drawn, seconds = self.mean("drawn_fraction").get("V1D"), self.paper.get("V1D")
        return (
            None if drawn is None else 1 - drawn,
            None if seconds is None else 1 - (seconds - self.verify_seconds) / self.draw_seconds,
        )


def fastest(seconds: dict[str, float], among: Sequence[str] | None = None) -> list[str]:
    """Return the fastest strategies, equal to the two decimals shown.

    The bounds do not compete, nor does IAD-Auto, which does not check every box.
    """
    rivals = set(among or seconds) - {*BOUNDS, AUTO}
    shown = {s: round(t, 2) for s, t in seconds.items() if s in rivals}
    return [strategy for strategy, time in shown.items() if time == min(shown.values())]


def gap_closed(seconds: dict[str, float], agent: str) -> float | None:
    """Return the share of the way from the best fixed strategy to the bound that `agent` goes."""
    fixed = [seconds[strategy] for strategy in FIXED if strategy in seconds]
    if not fixed or agent not in seconds or seconds.get(BOUND, min(fixed)) >= min(fixed):
        return None
    return (min(fixed) - seconds[agent]) / (min(fixed) - seconds[BOUND])


def group_runs(runs: Sequence[Run]) -> list[Column]:
    """Return the columns in the paper's order: slow drawing, weak detector and high alpha first."""
    places = [tuple(run.results.iloc[0][_STATED]) for run in runs]
    columns = [
        Column(**dict(zip(_STATED, own.place, strict=True)), others=own.others, runs=own.runs)
        for own in group(runs, places, _NOT_A_COLUMN)
    ]
    return sorted(
        columns,
        key=lambda c: (
            (c.dataset, -c.draw_seconds, c.verify_seconds, c.detector != "weak", c.detector),
            (-c.alpha, list(c.others.items())),
        ),
    )


def strategies_of(columns: Sequence[Column]) -> list[str]:
    """Return the table's rows, in the paper's order."""
    present = dict.fromkeys(strategy for column in columns for strategy in column.seconds)
    known = [strategy for strategy in STRATEGIES if strategy in present]
    return known + [strategy for strategy in present if strategy not in known]
