"""How the agents learn, and how well IAD-Prob's probabilities are calibrated."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from iad_cli.agents.networks.models import probability
from iad_cli.agents.table import Method
from iad_cli.agents.trainer import Agent
from iad_cli.core.arrays import Floats, Ints
from iad_cli.core.randomness import Stream
from iad_cli.engine.dialogs.loop import Strategy
from iad_cli.engine.dialogs.questions import NO_PROPOSAL, Transcript
from iad_cli.experiments.table.task import CrossValidation
from iad_cli.experiments.table.train import Trained
from iad_cli.reporting.runs import CURVE_COLUMNS

CALIBRATION_BINS = 10
CURVE_PAIRS = 1000


def learning_curves(
    task: CrossValidation, trained: Mapping[str, Trained], baseline: Method
) -> pd.DataFrame | None:
    """Time each agent's snapshots and the `baseline` on a sample of the fold's scored pairs.

    The curves are only reported. No model is selected by them.
    """

    def seconds(strategy: Strategy, pairs: Ints) -> float:
        return float(task.episodes(task.play(strategy, pairs)).seconds[pairs].mean())

    rows = []
    for fold in range(task.folds if trained else 0):
        scored = np.flatnonzero(~task.learns_from(fold))
        pairs = np.sort(Stream.CURVES.generator(task.seed, fold).permutation(scored)[:CURVE_PAIRS])
        reference = baseline.name, seconds(baseline.part, pairs)
        for name, agents in trained.items():
            for step, snapshot in agents.folds[fold].snapshots.items():
                rows.append((name, fold, step, seconds(snapshot, pairs), *reference))
    return pd.DataFrame(rows, columns=list(CURVE_COLUMNS)) if rows else None


def count_decisions(
    task: CrossValidation, fold: int, agent: Strategy, transcript: Transcript
) -> Floats:
    """Return (3, bins): the count, summed probability and acceptances of an agent's decisions.

    The decisions are on scored pairs: each verified proposal, and the one where the agent draws.
    """
    assert isinstance(agent, Agent)
    decided = (transcript.proposal != NO_PROPOSAL) & ~task.learns_from(fold)[transcript.dialog]
    proposal, labels = transcript.proposal[decided], task.series.labels[transcript.dialog[decided]]
    p_yes = probability(agent.model, task.series.features[proposal], labels)
    bins = np.minimum(p_yes * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(int)
    accepted = task.annotator.judgements.iou[proposal] >= task.annotator.alpha
    return np.array([np.bincount(bins, w, CALIBRATION_BINS) for w in (None, p_yes, accepted)])


def calibration_table(sums: Floats) -> pd.DataFrame:
    """Turn the sum of the folds' `count_decisions` into the rows of calibration.csv."""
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
