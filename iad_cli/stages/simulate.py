"""The simulate-dialogs stage: every strategy, scored on the folds that its agent never saw."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from iad_cli.agents.agent import Agent
from iad_cli.core.arrays import Bools, Ints, owners, ranks
from iad_cli.core.progress import track
from iad_cli.dialogs.annotator import Episodes
from iad_cli.dialogs.plans import BOUND, FIXED, PROB, fixed_plan
from iad_cli.stages.cache import Cache
from iad_cli.stages.task import Task
from iad_cli.stages.train import Trained

CALIBRATION_BINS = 10


@dataclass(frozen=True)
class Simulated:
    scores: pd.DataFrame
    """A row for each fold and strategy."""
    calibration: pd.DataFrame | None


def simulate_dialogs(
    task: Task, strategies: Sequence[str], trained: Mapping[str, Trained], cache: Cache
) -> Simulated:
    def build(folder: Path) -> None:
        rows = [
            {"fold": fold, "strategy": strategy, **_score(episodes, task.fold != fold)}
            for strategy in track(strategies, "Simulating dialogs")
            for fold, episodes in enumerate(_play(task, strategy, trained))
        ]
        scores = pd.DataFrame(rows).sort_values("fold", kind="stable", ignore_index=True)
        scores.to_parquet(folder / "scores.parquet")
        if PROB in trained:
            calibrate(task, trained[PROB].agents).to_parquet(folder / "calibration.parquet")

    keys = {strategy: agents.key for strategy, agents in trained.items()}
    inputs = [task.key, asdict(task.annotator.costs), strategies, keys]
    entry = cache.fetch("simulate-dialogs", inputs, task.about, build)
    calibration = pd.read_parquet(entry / "calibration.parquet") if PROB in trained else None
    return Simulated(pd.read_parquet(entry / "scores.parquet"), calibration)


def _play(task: Task, strategy: str, trained: Mapping[str, Trained]) -> Iterator[Episodes]:
    """Yield, for each fold, the dialogs of all pairs. Only an agent's differ between folds."""
    series, annotator = task.series, task.annotator
    if strategy in trained:
        return (annotator.follow(agent.plan(series), series) for agent in trained[strategy].agents)
    plan = annotator.best_plan(series) if strategy == BOUND else fixed_plan(series, FIXED[strategy])
    return iter([annotator.follow(plan, series)] * task.folds)


def _score(episodes: Episodes, scored: Bools) -> dict[str, float]:
    return {
        "episodes": scored.sum(),
        "seconds_per_box": episodes.seconds[scored].mean(),
        "verifications_per_box": episodes.verifications[scored].mean(),
        "drawn_fraction": episodes.drawn[scored].mean(),
        "mean_iou": episodes.iou[scored].mean(),
    }


def calibrate(task: Task, agents: Sequence[Agent]) -> pd.DataFrame:
    """Bin IAD-Prob's probabilities against the answers, on its scoring folds.

    Only the proposals that it decides on count: those that it verifies, and the one where it stops.
    """
    series = task.series
    pair, rank = owners(series.offsets), ranks(series.offsets)
    accepted = task.annotator.accepts(series)
    sums = np.zeros((3, CALIBRATION_BINS))
    for fold, agent in enumerate(agents):
        plan = agent.plan(series)
        episodes = task.annotator.follow(plan, series)
        decisions = np.where(task.fold != fold, episodes.verifications + episodes.drawn, 0)
        entries: Ints = np.flatnonzero(rank < decisions[pair])
        if plan.order is not None:
            entries = plan.order[entries]
        probability = agent.probability(series.features[entries], series.labels[pair[entries]])
        bins = np.minimum(probability * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(int)
        for total, weights in zip(sums, (None, probability, accepted[entries]), strict=True):
            total += np.bincount(bins, weights, CALIBRATION_BINS)
    (filled,) = sums[0].nonzero()
    count, predicted, observed = sums[:, filled]
    return pd.DataFrame(
        {
            "bin": filled,
            "proposals": count.astype(int),
            "predicted": predicted / count,
            "accepted": observed / count,
        }
    )
