"""The columns of Table 1: runs with equal settings share one, and their seeds are pooled."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import inf

import pandas as pd

from iad_cli.agents.table import FIRST_ONLY, FIXED, STRATEGIES, Role
from iad_cli.reporting.groups import group
from iad_cli.reporting.paper import paper_seconds
from iad_cli.reporting.runs import Run
from iad_cli.simulation.bounds import BOUNDS, LOWER_BOUND, describe

_STATED = ["dataset", "detector", "verify_seconds", "draw_seconds", "alpha"]
"""The columns of results.csv that decide a run's column in Table 1."""

_NOT_A_COLUMN = (*_STATED[2:], "scenario", "strategies", "detector.name")


@dataclass(frozen=True)
class Comparison:
    """A strategy's seconds a box minus the `baseline`'s, and the ends of its interval."""

    baseline: str
    difference: float
    low: float
    high: float

    @property
    def includes_zero(self) -> bool:
        return self.low <= 0 <= self.high

    def in_words(self, baseline_seconds: float | None) -> str:
        saves = self.difference <= 0
        low, high = (-self.high, -self.low) if saves else (self.low, self.high)
        share = f", or {abs(self.difference) / baseline_seconds:.1%}" if baseline_seconds else ""
        return (
            f"{'saves' if saves else 'loses'} {abs(self.difference):.2f} s a box ({low:z.2f} to"
            f" {high:z.2f}) against {self.baseline}{share}"
            + (": that is within the error." if self.includes_zero else ".")
        )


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
        """Return a calibration table for each seed that has IAD-Prob."""
        having = [run for run in self.runs if run.calibration is not None]
        return list({run.results.seed.iloc[0]: run.calibration for run in having}.values())

    @cached_property
    def comparisons(self) -> dict[str, Comparison]:
        """Return the comparisons, averaged over seeds. Seeds share images, so intervals stay wide.

        A comparison is left out if another run of the column has a faster fixed strategy.
        """
        rows = self.pooled("comparisons", ["strategy"])
        best = min((self.seconds[name] for name in FIXED if name in self.seconds), default=inf)
        found = {}
        for (strategy, baseline), seeds in rows.groupby(["strategy", "baseline"], sort=False):
            if self.seconds.get(baseline, -inf) <= best * 1.001:
                found[strategy] = Comparison(baseline, *seeds[["difference", "low", "high"]].mean())
        return found

    def pooled(self, table: str, keys: list[str]) -> pd.DataFrame:
        """Join one of the runs' tables. Of rows with the same seed and `keys`, the last counts."""
        tables = [(run.results.seed.iloc[0], getattr(run, table)) for run in self.runs]
        parts = [rows.assign(seed=seed) for seed, rows in tables if rows is not None and len(rows)]
        joined = pd.concat(parts) if parts else pd.DataFrame(columns=["seed", "baseline", *keys])
        return joined.drop_duplicates(["seed", *keys], keep="last")

    @property
    def missing_seeds(self) -> dict[str, list[int]]:
        """Return, for each strategy that lacks some of the column's seeds, those seeds."""
        seeds = self.results.groupby("strategy", sort=False).seed.agg(set)
        lacking = {name: set(self.results.seed) - had for name, had in seeds.items()}
        return {name: sorted(left) for name, left in lacking.items() if left}

    def mean(self, measure: str) -> dict[str, float]:
        """Return each strategy's mean over the folds."""
        return self.results.groupby("strategy", sort=False)[measure].mean().to_dict()

    @property
    def first_acceptance(self) -> tuple[float | None, float | None]:
        """Return the share of pairs whose first proposal is accepted: ours, and the paper's."""
        drawn, seconds = self.mean("drawn_fraction").get(FIRST_ONLY), self.paper.get(FIRST_ONLY)
        return (
            None if drawn is None else 1 - drawn,
            None if seconds is None else 1 - (seconds - self.verify_seconds) / self.draw_seconds,
        )


def fastest(seconds: dict[str, float], among: Sequence[str] | None = None) -> list[str]:
    """Return the fastest strategies, equal to the two decimals shown.

    The bounds do not compete, nor does IAD-Auto, which does not check every box.
    """
    rivals = {s for s in among or seconds if describe(s).role not in (Role.BOUND, Role.AUTO_ACCEPT)}
    shown = {s: round(t, 2) for s, t in seconds.items() if s in rivals}
    return [strategy for strategy, time in shown.items() if time == min(shown.values())]


def gap_closed(seconds: dict[str, float], agent: str, bound: str = LOWER_BOUND) -> float | None:
    """Return the share of the gap from the best fixed strategy to `bound` that `agent` closes."""
    fixed = [seconds[strategy] for strategy in FIXED if strategy in seconds]
    if not fixed or agent not in seconds or seconds.get(bound, min(fixed)) >= min(fixed):
        return None
    return (min(fixed) - seconds[agent]) / (min(fixed) - seconds[bound])


def group_runs(runs: Sequence[Run]) -> list[Column]:
    """Return the columns in the paper's order: slow drawing, weak detector and high alpha first."""
    places = [tuple(run.results.iloc[0][_STATED]) for run in runs]
    columns = [
        Column(**dict(zip(_STATED, g.place, strict=True)), others=g.others, runs=g.runs)
        for g in group(runs, places, _NOT_A_COLUMN)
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
    others = [strategy for strategy in present if not describe(strategy).part]
    return [name for name in (*STRATEGIES.built_in, *others, *BOUNDS) if name in present]
