"""Count IAD-Auto's false certificates over seeded audits of the shipped strong proposals.

    .venv/bin/python -m scripts.trials.auto

The badly calibrated models are simulated: their training boxes are all taken for correct, or
their ranking is blurred as well, or they select a set whose precision falls just short.
"""

import numpy as np

from iad_cli.agents.auto import RISK, design_audit
from iad_cli.agents.trainer import ThresholdAgent
from iad_cli.config import load_settings
from iad_cli.engine.dialogs.state import DialogState
from iad_cli.experiments.table.experiment import Experiment

PRECISION, TRIALS = 0.95, 250
MODELS = "as trained", "overconfident", "overconfident and blurred", "just short"


def main() -> None:
    experiment = Experiment(load_settings(["scenario=strong_fast", "strategies=[IAD-Plus]"]))
    task, folds = experiment.task, []
    for fitted in experiment.trained["IAD-Plus"].folds:
        assert isinstance(fitted.strategy, ThresholdAgent)
        first, probability = fitted.strategy.candidates(DialogState.start(task.series))
        folds.append((probability, task.annotator.margin[first] >= 0))

    print("model, trials, certificates, false ones")
    for number, model in enumerate(MODELS):
        given = false = 0
        for seed in range(TRIALS):
            generator, fold = np.random.default_rng([number, seed]), seed % task.folds
            (probability, yes), known = folds[fold], task.learns_from(fold)
            labels = yes[known] | (model != "as trained")
            if model == "overconfident and blurred":
                probability = probability + generator.normal(0, 0.3, len(probability))
            job = np.flatnonzero(~known)
            if model == "just short":
                job = job[np.argsort(-probability[job])]
                running = yes[job].cumsum() / np.arange(1, len(job) + 1)
                job = job[: np.flatnonzero(running >= PRECISION)[-1] + 2]
                probability = np.ones(len(probability))
            rules = PRECISION, RISK, generator
            found = design_audit(job, probability[job], probability[known], labels, *rules).run(
                yes.take
            )
            if len(found.auto_accepted):
                given, false = given + 1, false + (yes[found.auto_accepted].mean() < PRECISION)
        print(model, TRIALS, given, false, sep=", ", flush=True)


if __name__ == "__main__":
    main()
