"""The simulate-dialogs stage: every strategy, scored on the folds that it was not trained on."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from iad_cli.agents.table import FIXED, PROB, STRATEGIES, Method, Role
from iad_cli.core.arrays import Floats
from iad_cli.core.progress import track
from iad_cli.core.randomness import Stream
from iad_cli.core.records import Pairs
from iad_cli.experiments.table.diagnostics import (
    calibration_table,
    count_decisions,
    learning_curves,
)
from iad_cli.experiments.table.scoring import play_folds
from iad_cli.experiments.table.task import CrossValidation
from iad_cli.experiments.table.train import Trained
from iad_cli.reporting.episodes import EpisodeWriter
from iad_cli.reporting.runs import COMPARISON_COLUMNS, EPISODES, audit_row
from iad_cli.simulation.comparison import paired_interval
from iad_cli.storage.cache import Cache


@dataclass(frozen=True)
class Simulated:
    """A run's tables. `scores` has a row for each fold and strategy."""

    scores: pd.DataFrame
    comparisons: pd.DataFrame
    calibration: pd.DataFrame | None = None
    curves: pd.DataFrame | None = None
    audits: pd.DataFrame | None = None
    episodes: bytes | None = None
    """The content of episodes.parquet."""


def simulate_dialogs(
    task: CrossValidation,
    methods: Sequence[Method],
    trained: Mapping[str, Trained],
    listed: Pairs | None,
    cache: Cache | None,
) -> Simulated:
    """Score the methods. If `listed` gives the pairs' names, also keep every episode."""
    if cache is None:
        return _simulate(task, methods, trained, listed)

    def build(folder: Path) -> None:
        for name, table in vars(_simulate(task, methods, trained, listed)).items():
            if isinstance(table, bytes):
                (folder / EPISODES).write_bytes(table)
            elif table is not None:
                table.to_parquet(folder / f"{name}.parquet")

    keys = [(m.name, m.precision, trained[m.name].key if m.learns else None) for m in methods]
    inputs = [task.key, asdict(task.annotator.costs), asdict(task.model), keys, listed is None]
    entry = cache.fetch("simulate-dialogs", inputs, task.about, build, task.model)
    files = [file for file in entry.glob("*.parquet") if file.name != EPISODES]
    episodes = None if listed is None else (entry / EPISODES).read_bytes()
    return Simulated(**{file.stem: pd.read_parquet(file) for file in files}, episodes=episodes)


def best_fixed(
    task: CrossValidation, methods: Sequence[Method], seconds: dict[str, Floats]
) -> Method:
    """Return the fastest fixed strategy among `methods`, or of all five if they include none.

    `seconds` holds each method's time for every pair. Strategies that run here are added to it.
    """
    fixed = [method for method in methods if method.role is Role.FIXED]
    if not fixed:
        fixed = [Method(name, STRATEGIES[name].part, Role.FIXED) for name in FIXED]
        seconds |= {method.name: task.episodes(task.play(method.part)).seconds for method in fixed}
    return min(fixed, key=lambda method: seconds[method.name].mean())


def _simulate(
    task: CrossValidation,
    methods: Sequence[Method],
    trained: Mapping[str, Trained],
    listed: Pairs | None,
) -> Simulated:
    scored = [np.flatnonzero(~task.learns_from(fold)) for fold in range(task.folds)]
    writer = None if listed is None else EpisodeWriter(listed)
    rows, audits, decisions = [], [], []
    seconds: dict[str, Floats] = {}
    for method in track(methods, "Simulating dialogs"):
        seconds[method.name] = np.zeros(len(task.fold))
        for fold, played in enumerate(play_folds(method, task, trained.get(method.name))):
            episodes = played.episodes.take(scored[fold])
            rows.append({"fold": fold, "strategy": method.name, **task.score(episodes)})
            seconds[method.name][scored[fold]] += episodes.seconds / (task.folds - 1)
            if writer:
                writer.add(fold, method.name, scored[fold], episodes)
            if played.certificate:
                found = audit_row(played.certificate, played.episodes, task.annotator.alpha)
                audits.append({"fold": fold, **found})
            if method.name == PROB and method.agent_name:
                agent = trained[PROB].folds[fold].strategy
                decisions.append(count_decisions(task, fold, agent, played.transcript))

    baseline = best_fixed(task, methods, seconds)
    agents = [method.name for method in methods if method.role in (Role.AGENT, Role.AUTO_ACCEPT)]
    checking = {m.name: trained[m.name] for m in methods if m.learns and not m.precision}
    return Simulated(
        scores=pd.DataFrame(rows).sort_values("fold", kind="stable", ignore_index=True),
        comparisons=_compare(task, agents, baseline.name, seconds),
        calibration=calibration_table(np.sum(decisions, axis=0)) if decisions else None,
        curves=learning_curves(task, checking, baseline),
        audits=pd.DataFrame(audits) if audits else None,
        episodes=writer.close() if writer else None,
    )


def _compare(
    task: CrossValidation, agents: list[str], baseline: str, seconds: Mapping[str, Floats]
) -> pd.DataFrame:
    """Compare each agent with the baseline. A pair's time is its mean over the scoring folds."""
    rows = []
    if agents:
        differences = np.array([seconds[name] - seconds[baseline] for name in agents])
        intervals = paired_interval(differences, task.image, Stream.INTERVALS.generator(task.seed))
        rows = [[name, baseline, *ends] for name, ends in zip(agents, intervals, strict=True)]
    return pd.DataFrame(rows, columns=list(COMPARISON_COLUMNS))
