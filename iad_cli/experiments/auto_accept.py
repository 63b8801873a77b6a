"""IAD-Auto in the experiment: each fold's scored pairs are one job, with one audit."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from iad_cli.dialogs.annotator import Episodes, pick
from iad_cli.experiments.task import Stream, Task
from iad_cli.strategies.agent import Agent
from iad_cli.strategies.auto import certify


def accept_unasked(
    task: Task, agents: Sequence[Agent], precision: float
) -> tuple[list[Episodes], pd.DataFrame]:
    """Return each fold's dialogs, and a row on its audit. The `agents` are IAD-Plus's."""
    series, annotator, played, rows = task.series, task.annotator, [], []
    for fold, generator in enumerate(task.generators(Stream.AUDIT)):
        plan = agents[fold].plan(series)
        assert plan.first_chance is not None
        yes = pick(annotator.iou[plan.rows(series)], series.offsets[:-1]) >= annotator.alpha
        known = (series.lengths > 0) & task.learns_from(fold)
        job = np.flatnonzero((series.lengths > 0) & ~known)
        chance, lessons = plan.first_chance[job], (plan.first_chance[known], yes[known])
        found = certify(chance, yes[job].take, *lessons, precision, generator)

        # An audit's question is the first of that pair's dialog, and is paid for there.
        audited, unasked = (
            np.isin(np.arange(len(yes)), job[own]) for own in (found.audited, found.unasked)
        )
        plan = replace(plan, verifications=np.maximum(plan.verifications, audited), unasked=unasked)
        played.append(annotator.follow(plan, series))
        correct = played[-1].iou[unasked] >= annotator.alpha
        rows.append(
            {
                "fold": fold,
                "selected": found.selected,
                "audited": len(found.audited),
                "yes": found.yes,
                "bound": found.bound,
                "unasked": len(correct),
                "precision": correct.mean() if len(correct) else np.nan,
            }
        )
    return played, pd.DataFrame(rows)
