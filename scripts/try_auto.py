"""Count IAD-Auto's false certificates over seeded audits of the shipped strong proposals.

    .venv/bin/python scripts/try_auto.py

The badly calibrated models are simulated: their training boxes are all taken for correct, or
their ranking is blurred as well, or they select a set whose precision falls just short.
"""

import numpy as np
from iad_cli.dialogs.annotator import pick
from iad_cli.dialogs.plans import PLUS

from iad_cli.config import load_settings
from iad_cli.experiments.table.experiment import Experiment
from iad_cli.strategies.auto import certify

PRECISION, TRIALS = 0.95, 250
MODELS = "as trained", "overconfident", "overconfident and blurred", "just short"


def main() -> None:
    experiment = Experiment(load_settings(["scenario=strong_fast"]))
    task, series, folds = experiment.task, experiment.task.series, []
    for agent in experiment.train(PLUS).agents:
        plan = agent.plan(series)
        assert plan.first_chance is not None
        first = pick(task.annotator.iou[plan.rows(series)], series.offsets[:-1])
        folds.append((plan.first_chance, first >= task.annotator.alpha))

    print("model, trials, certificates, false ones")
    for number, model in enumerate(MODELS):
        given = false = 0
        for seed in range(TRIALS):
            generator, fold = np.random.default_rng([number, seed]), seed % task.folds
            (chance, yes), known = folds[fold], task.learns_from(fold)
            lessons = yes[known] | (model != "as trained")
            if model == "overconfident and blurred":
                chance = chance + generator.normal(0, 0.3, len(chance))
            job = np.flatnonzero(~known)
            if model == "just short":
                job = job[np.argsort(-chance[job])]
                running = yes[job].cumsum() / np.arange(1, len(job) + 1)
                job = job[: np.flatnonzero(running >= PRECISION)[-1] + 2]
                chance = np.ones(len(chance))
            found = certify(
                chance[job], yes[job].take, chance[known], lessons, PRECISION, generator
            )
            if len(found.unasked):
                given, false = given + 1, false + (yes[job[found.unasked]].mean() < PRECISION)
        print(model, TRIALS, given, false, sep=", ", flush=True)


if __name__ == "__main__":
    main()
