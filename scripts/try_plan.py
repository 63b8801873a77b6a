"""Count how often a plan's interval holds the true total, over random pilots of VOC 2007 trainval.

    .venv/bin/python scripts/try_plan.py [overrides]

The job is all images outside the pilot, annotated with the agents that the pilot has trained.
"""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from iad_cli.cli.config import load_settings
from iad_cli.core.progress import track
from iad_cli.stages.cache import Cache
from iad_cli.stages.experiment import Experiment
from iad_cli.stages.plan import Pilot
from iad_cli.stages.simulate import play

PILOTS, IMAGES = 200, 300


def main(overrides: list[str]) -> None:
    settings = load_settings([*overrides, "plan.pairs=1"], "plan")
    whole, rows = Experiment(settings), []
    image = whole.task.image
    for seed in track(range(PILOTS), "Pilots"):
        in_pilot = np.isin(
            image, np.random.default_rng(seed).permutation(np.unique(image))[:IMAGES]
        )
        own = replace(settings, seed=seed, plan=replace(settings.plan, pairs=int(sum(~in_pilot))))
        with tempfile.TemporaryDirectory() as cache:
            pilot = Pilot(whole.detection.take(np.flatnonzero(in_pilot)), own, Cache(Path(cache)))
        final = {name: replace(t, agents=t.agents[-1:]) for name, t in pilot.trained.items()}
        for row in pilot.rows():
            episodes = next(play(whole.task, str(row["strategy"]), final))
            rows.append({**row, "true": episodes.seconds[~in_pilot].sum() / 3600})

    trials = pd.DataFrame(rows)
    trials["held"] = trials["true"].between(trials.hours_low - 1e-9, trials.hours_high + 1e-9)
    trials["width"] = (trials.hours_high - trials.hours_low) / trials["true"]
    trials["bias"] = trials.hours / trials["true"] - 1
    print(trials.groupby("strategy", sort=False)[["true", "held", "width", "bias"]].mean().round(3))


if __name__ == "__main__":
    main(sys.argv[1:])
