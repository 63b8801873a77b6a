"""Time the default run, with nothing cached, beside the plain way to do the same experiment.

    .venv/bin/python scripts/bench_run.py

The baseline is a loop over episodes, scikit-learn's grid search over the same networks (on all
cores), and one Q-network at a time. It is spared start-up, reading, building the series and the
report, which our time includes. The grid search is timed twice: with scikit-learn's default
training, and with its early stopping, which is much quicker.
"""

import tempfile
import time
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import product

import numpy as np
import pandas as pd
from iad_cli.dialogs.plans import BOUND, FIXED, PROB, RL
from iad_cli.strategies.agent import VERIFY
from iad_cli.strategies.classifiers import with_one_hot
from iad_cli.strategies.models import Network, Scaler
from iad_cli.strategies.q_learning import fit_q_networks
from iad_cli.strategies.settings import ProbSettings
from iad_cli.strategies.training_set import TrainingSet
from measure import machine, time_iad
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.neural_network import MLPClassifier

from iad_cli.config import load_settings
from iad_cli.experiments.table.experiment import Experiment
from iad_cli.experiments.table.task import Stream, Task

Rule = Callable[[int, int], bool]
"""From a pair and a position in its series to whether to verify."""

spent: dict[str, float] = defaultdict(float)


@contextmanager
def timed(part: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    spent[part] += time.perf_counter() - start


def grid_search(data: TrainingSet, classes: int, settings: ProbSettings, early: bool) -> Network:
    series, scaler = data.series, Scaler.fit(data.series.features)
    shapes = [(units,) * layers for layers, units in product(settings.layers, settings.units)]
    search = GridSearchCV(
        MLPClassifier(early_stopping=early, random_state=0),
        {"hidden_layer_sizes": shapes},
        scoring="neg_log_loss",
        cv=GroupKFold(settings.cv_folds),
        n_jobs=-1,
    )
    inputs = with_one_hot(scaler(series.features), series.entry_labels, classes)
    best = search.fit(
        inputs, data.accepted, groups=data.image.repeat(series.lengths)
    ).best_estimator_
    first, class_weights = np.split(best.coefs_[0], [series.features.shape[1]])
    return Network(scaler, class_weights, [first, *best.coefs_[1:]], best.intercepts_)


def episode_loop(task: Task, fold: int, classifier: Network, q: Network) -> dict[str, float]:
    series, costs = task.series, task.annotator.costs
    answers = [
        own.tolist() for own in np.split(task.annotator.accepts(series), series.offsets[1:-1])
    ]

    def ask(network: Network, pair: int, step: int) -> np.ndarray:
        return network(series.features[[series.offsets[pair] + step]], series.labels[[pair]])[0]

    def at_most(most: int) -> Rule:
        return lambda _, step: step < most

    def play(pair: int, verify: Rule) -> float:
        seconds = 0.0
        for step, accepted in enumerate(answers[pair]):
            if not verify(pair, step):
                break
            seconds += costs.verify_seconds
            if accepted:
                return seconds
        return seconds + costs.draw_seconds

    rules: dict[str, Rule] = {
        **{name: at_most(most) for name, most in FIXED.items()},
        PROB: lambda *at: 1 / (1 + np.exp(-ask(classifier, *at)[0])) > costs.threshold,
        RL: lambda *at: bool(ask(q, *at).argmax() == VERIFY),
        BOUND: lambda pair, _: any(answers[pair][: int(1 / costs.threshold)]),
    }
    scored = np.flatnonzero(task.fold != fold).tolist()
    return {name: float(np.mean([play(p, rule) for p in scored])) for name, rule in rules.items()}


def baseline(experiment: Experiment) -> pd.Series:
    task, settings, rows = experiment.task, experiment.settings, []
    classes, generators = len(task.classes), task.generators(Stream.RL)
    for fold, data in enumerate(task.training_sets()):
        with timed("grid search"):
            classifier = grid_search(data, classes, settings.prob, early=False)
        with timed("early stopping"):
            grid_search(data, classes, settings.prob, early=True)
        with timed("Q-networks"):
            (q,) = fit_q_networks(
                [data], [generators[fold]], classes, [settings.costs], settings.rl
            )
        with timed("episode loop"):
            rows.append(episode_loop(task, fold, classifier, q))
    return pd.DataFrame(rows).mean()


def main() -> None:
    warnings.simplefilter("ignore", ConvergenceWarning)
    print(machine())
    print(f"iad --help: {time_iad('--help')[0]:.2f} s")
    with tempfile.TemporaryDirectory() as folder:
        seconds, memory = time_iad("run", f"cache_dir={folder}/cache", f"hydra.run.dir={folder}")
        print(f"iad run: {seconds:.1f} s, {memory:.2f} GB", flush=True)
        every = "strategies=all", f"cache_dir={folder}/all/cache", f"hydra.run.dir={folder}/all"
        longer, _ = time_iad("run", *every)
        print(f"strategies=all: {longer:.1f} s, {longer / seconds:.2f} times as long", flush=True)
        ours = pd.read_csv(f"{folder}/results.csv").groupby("strategy").seconds_per_box.mean()
        theirs = baseline(Experiment(load_settings([f"cache_dir={folder}/cache"])))
    print(", ".join(f"{part}: {time:.0f} s" for part, time in spent.items()))
    for search in ("grid search", "early stopping"):
        total = spent[search] + spent["Q-networks"] + spent["episode loop"]
        print(f"baseline with {search}: {total:.0f} s, {total / seconds:.1f} times as long")
    print(pd.DataFrame({"seconds a box": ours, "the baseline's": theirs}).round(3))


if __name__ == "__main__":
    main()
