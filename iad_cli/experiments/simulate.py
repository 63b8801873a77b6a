"""The simulate-dialogs stage: every strategy, scored on the folds that its agent never saw."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from iad_cli.core.arrays import Ints, owners, ranks
from iad_cli.core.progress import track
from iad_cli.dialogs.annotator import Episodes
from iad_cli.dialogs.plans import ADJUST, AGENTS, AUTO, BOUND, BOUNDS, FIXED, PLUS, PROB, fixed_plan
from iad_cli.experiments.auto_accept import accept_unasked
from iad_cli.experiments.learning import plan_while_learning
from iad_cli.experiments.settings import Settings
from iad_cli.experiments.task import Task
from iad_cli.experiments.train import Trained
from iad_cli.storage.cache import Cache
from iad_cli.strategies.agent import Agent

CALIBRATION_BINS = 10


@dataclass(frozen=True)
class Simulated:
    scores: pd.DataFrame
    """A row for each fold and strategy."""
    calibration: pd.DataFrame | None = None
    audits: pd.DataFrame | None = None


def simulate_dialogs(
    task: Task, settings: Settings, trained: Mapping[str, Trained], cache: Cache
) -> Simulated:
    def build(folder: Path) -> None:
        rows = []
        played: Iterable[Episodes]
        for strategy in track(settings.scored, "Simulating dialogs"):
            if strategy == AUTO and (precision := settings.auto_accept.precision):
                played, audits = accept_unasked(task, trained[PLUS].agents, precision)
                audits.to_parquet(folder / "audits.parquet")
            elif strategy == PLUS:
                plans = plan_while_learning(task, trained[PLUS].agents, settings.plus)
                played = (task.annotator.follow(plan, task.series) for plan in plans)
            else:
                played = play(task, strategy, trained)
            for fold, episodes in enumerate(played):
                rows.append({"fold": fold, "strategy": strategy, **_score(task, fold, episodes)})
        scores = pd.DataFrame(rows).sort_values("fold", kind="stable", ignore_index=True)
        scores.to_parquet(folder / "scores.parquet")
        if PROB in trained:
            calibrate(task, trained[PROB].agents).to_parquet(folder / "calibration.parquet")

    keys = {strategy: agents.key for strategy, agents in trained.items()}
    used = asdict(settings.costs), asdict(settings.annotator), asdict(settings.auto_accept)
    inputs = [task.key, *used, settings.scored, keys]
    entry = cache.fetch("simulate-dialogs", inputs, task.about, build)
    tables = {file.stem: pd.read_parquet(file) for file in entry.glob("*.parquet")}
    return Simulated(**tables)


def play(task: Task, strategy: str, trained: Mapping[str, Trained]) -> Iterator[Episodes]:
    """Yield, for each fold, the dialogs of all pairs. Only an agent's differ between folds."""
    series, annotator = task.series, task.annotator
    if strategy in AGENTS:
        return (annotator.follow(agent.plan(series), series) for agent in trained[strategy].agents)
    if strategy in BOUNDS:  # with no cost of switching, they remain bounds
        best = annotator.best_plan if strategy == BOUND else annotator.best_plan_in_any_order
        episodes = annotator.without_action_switching().follow(best(series), series)
    elif strategy == ADJUST:
        episodes = annotator.adjust(series)
    else:
        episodes = annotator.follow(fixed_plan(series, FIXED[strategy]), series)
    return iter([episodes] * task.folds)


def _score(task: Task, fold: int, episodes: Episodes) -> dict[str, float]:
    scored = ~task.learns_from(fold)
    return {
        "episodes": scored.sum(),
        "seconds_per_box": episodes.seconds[scored].mean(),
        "verifications_per_box": episodes.verifications[scored].mean(),
        "drawn_fraction": episodes.drawn[scored].mean(),
        "mean_iou": episodes.iou[scored].mean(),
        "precision": np.mean(episodes.iou[scored] >= task.annotator.alpha),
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
