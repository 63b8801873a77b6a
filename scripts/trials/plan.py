"""Count how often a plan's intervals hold the true total, over random pilots of VOC 2007 trainval.

    .venv/bin/python -m scripts.trials.plan [overrides]

The job is all images outside the pilot, annotated with the agents that the pilot has trained.
A pilot takes a core some seconds. Each is cached, so a killed run goes on where it was.
"""

import sys
from dataclasses import replace

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from iad_cli.config import load_settings
from iad_cli.experiments.detect import Detection
from iad_cli.experiments.plan import Pilot, PlanSettings
from iad_cli.experiments.table.experiment import Experiment
from iad_cli.experiments.table.task import CrossValidation

PILOTS, IMAGES = 200, 300


def try_pilot(
    detection: Detection, task: CrossValidation, settings: PlanSettings, seed: int
) -> pd.DataFrame:
    image = task.image
    in_pilot = np.isin(image, np.random.default_rng(seed).permutation(np.unique(image))[:IMAGES])
    job = np.flatnonzero(~in_pilot)
    settings = replace(settings, seed=seed, plan=replace(settings.plan, pairs=len(job)))
    pilot = Pilot(detection.take(np.flatnonzero(in_pilot)), settings)
    true = {}
    for method in pilot.methods:
        strategy = pilot.trained[method.name].folds[-1].strategy if method.learns else method.part
        true[method.name] = task.episodes(task.play(strategy, job)).seconds.sum() / 3600

    rows = [
        (
            row["strategy"],
            row["hours"],
            row["hours_low"],
            row["hours_high"],
            true[str(row["strategy"])],
        )
        for row in pilot.rows()
    ]
    advice = pilot.recommend()
    rows.append(
        ("the advice", advice.hours, advice.hours_low, advice.hours_high, true[advice.strategy])
    )
    if advice.strategy != advice.best_fixed:
        saving = advice.hours_saved, advice.hours_saved_low, advice.hours_saved_high
        rows.append(("its saving", *saving, true[advice.best_fixed] - true[advice.strategy]))
    return pd.DataFrame(rows, columns=["of", "estimate", "low", "high", "true"])


def main(overrides: list[str]) -> None:
    settings = load_settings([*overrides, "plan.pairs=1"], "plan")
    whole = Experiment(settings)
    pilots = (delayed(try_pilot)(whole.detection, whole.task, settings, s) for s in range(PILOTS))
    trials = pd.concat(Parallel(n_jobs=-1, verbose=5)(pilots), ignore_index=True)
    trials["held"] = trials["true"].between(trials.low - 1e-9, trials.high + 1e-9)
    trials["width"] = trials.high - trials.low
    groups = trials.groupby("of", sort=False)
    print(groups[["true", "estimate", "held", "width"]].mean().round(3).assign(n=groups.size()))


if __name__ == "__main__":
    main(sys.argv[1:])
