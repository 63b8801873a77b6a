"""Count how often a plan's interval holds the true total, over random pilots of VOC 2007 trainval.

    .venv/bin/python scripts/try_plan.py [overrides]

The job is all images outside the pilot, annotated with the agents that the pilot has trained.
A pilot takes a core about half a minute. Each is cached, so a killed run goes on where it was.
"""

import sys
from dataclasses import replace

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from iad_cli.config import load_settings
from iad_cli.experiments.detect import Detection
from iad_cli.experiments.plan import Pilot
from iad_cli.experiments.settings import PlanSettings
from iad_cli.experiments.table.experiment import Experiment
from iad_cli.experiments.table.simulate import play
from iad_cli.experiments.table.task import Task
from iad_cli.storage.cache import Cache, cache_root

PILOTS, IMAGES = 200, 300


def try_pilot(detection: Detection, task: Task, settings: PlanSettings, seed: int) -> pd.DataFrame:
    image = task.image
    in_pilot = np.isin(image, np.random.default_rng(seed).permutation(np.unique(image))[:IMAGES])
    own = replace(settings, seed=seed, plan=replace(settings.plan, pairs=int(sum(~in_pilot))))
    cache = Cache(cache_root(settings.cache_dir))
    pilot = Pilot(detection.take(np.flatnonzero(in_pilot)), own, cache)
    final = {name: replace(t, agents=t.agents[-1:]) for name, t in pilot.trained.items()}
    rows = pd.DataFrame(pilot.rows())
    jobs = (next(play(task, strategy, final)) for strategy in rows.strategy)
    return rows.assign(true=[episodes.seconds[~in_pilot].sum() / 3600 for episodes in jobs])


def main(overrides: list[str]) -> None:
    settings = load_settings([*overrides, "plan.pairs=1"], "plan")
    whole = Experiment(settings)
    pilots = (delayed(try_pilot)(whole.detection, whole.task, settings, s) for s in range(PILOTS))
    trials = pd.concat(Parallel(n_jobs=-1, verbose=5)(pilots), ignore_index=True)
    trials["held"] = trials["true"].between(trials.hours_low - 1e-9, trials.hours_high + 1e-9)
    trials["width"] = (trials.hours_high - trials.hours_low) / trials["true"]
    trials["bias"] = trials.hours / trials["true"] - 1
    print(trials.groupby("strategy", sort=False)[["true", "held", "width", "bias"]].mean().round(3))


if __name__ == "__main__":
    main(sys.argv[1:])
