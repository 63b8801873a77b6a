"""Grouping runs into the columns of Table 1: equal settings share one, and seeds are pooled."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from iad_cli.dialogs.plans import BOUND, FIXED, STRATEGY_SETS
from iad_cli.reporting.paper import paper_seconds
from iad_cli.reporting.runs import Run

_STATED = ["dataset", "detector", "verify_seconds", "draw_seconds", "alpha"]
"""The columns of results.csv that place a run."""

_NO_EFFECT = ("cache_dir", "dataset.images", "shard")
_NOT_A_COLUMN = (*_NO_EFFECT, *_STATED[2:], "scenario", "seed", "strategies", "detector.name")
_PATHS = {"dataset.path", "detector.path", "detector.names"}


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
    """Return the fastest strategies, equal to the two decimals shown. The bound is none."""
    shown = {s: round(t, 2) for s, t in seconds.items() if s != BOUND and s in (among or seconds)}
    return [strategy for strategy, time in shown.items() if time == min(shown.values())]


def gap_closed(seconds: dict[str, float], agent: str) -> float | None:
    """Return the share of the way from the best fixed strategy to the bound that `agent` goes."""
    fixed = [seconds[strategy] for strategy in FIXED if strategy in seconds]
    if not fixed or agent not in seconds or seconds.get(BOUND, min(fixed)) >= min(fixed):
        return None
    return (min(fixed) - seconds[agent]) / (min(fixed) - seconds[BOUND])


def group_runs(runs: Sequence[Run]) -> list[Column]:
    """Return the columns in the paper's order: slow drawing, weak detector and high alpha first."""
    stated = [tuple(run.results.iloc[0][_STATED]) for run in runs]
    flat = [flatten(run.settings, _NOT_A_COLUMN) for run in runs]
    spelling: dict[tuple[str, str], str] = {}
    for run, own in zip(runs, flat, strict=True):  # the same files, by whatever path
        own |= {
            key: spelling.setdefault((run.inputs, key), own[key]) for key in own.keys() & _PATHS
        }
    others = _varying(flat, stated)
    groups = defaultdict(list)
    for run, place, settings in zip(runs, stated, others, strict=True):
        groups[place, tuple(settings.items())].append(run)

    columns = []
    for (place, settings_items), group in groups.items():
        # Equal settings on files that changed in between are different experiments.
        versions = dict.fromkeys(run.inputs for run in group)
        for inputs in versions:
            told = {**dict(settings_items), **({"inputs": inputs[:8]} if len(versions) > 1 else {})}
            same = [run for run in group if run.inputs == inputs]
            columns.append(Column(**dict(zip(_STATED, place, strict=True)), others=told, runs=same))
    return sorted(
        columns,
        key=lambda c: (
            (c.dataset, -c.draw_seconds, c.verify_seconds, c.detector != "weak", c.detector),
            (-c.alpha, list(c.others.items())),
        ),
    )


def _varying(settings: list[dict[str, str]], stated: list[tuple[Any, ...]]) -> list[dict[str, str]]:
    """Keep the keys that vary: a dataset's among its own runs, and a detector's among its own."""

    def scope(key: str, place: tuple[Any, ...]) -> tuple[Any, ...]:
        return key, place[: {"dataset": 1, "detector": 2}.get(key.partition(".")[0], 0)]

    values = defaultdict(set)
    for own, place in zip(settings, stated, strict=True):
        for key, value in own.items():
            values[scope(key, place)].add(value)
    return [
        {key: own[key] for key in sorted(own) if len(values[scope(key, place)]) > 1}
        for own, place in zip(settings, stated, strict=True)
    ]


def flatten(settings: dict[str, Any], without: tuple[str, ...]) -> dict[str, str]:
    """Return dotted keys and their values as text, less the keys that start as in `without`."""
    flat = {}
    for key, value in settings.items():
        inner = value if isinstance(value, dict) else {"": value}
        for name, leaf in inner.items():
            flat[f"{key}.{name}".rstrip(".")] = "unset" if leaf is None else str(leaf)
    return {key: value for key, value in flat.items() if not key.startswith(without)}


def strategies_of(columns: Sequence[Column]) -> list[str]:
    """Return the table's rows, in the paper's order."""
    present = dict.fromkeys(strategy for column in columns for strategy in column.seconds)
    known = [strategy for strategy in STRATEGY_SETS["all"] if strategy in present]
    return known + [strategy for strategy in present if strategy not in known]


def outline(settings: dict[str, Any]) -> dict[str, str]:
    """Return the settings by which a run answers a planned job, wherever it was run."""
    return flatten(settings, _NO_EFFECT)
