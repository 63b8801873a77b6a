from dataclasses import replace

import numpy as np
import pytest

from iad_cli.core.arrays import owners
from iad_cli.dialogs.plans import PLUS, PROB, RL
from tests.generated import experiment


@pytest.mark.parametrize(
    ("strategy", "overrides"),
    [
        (PROB, ["prob.units=[4,8]"]),
        (PROB, ["prob.classifier=logistic"]),
        (PROB, ["prob.classifier=forest"]),
        (PLUS, ["plus.steps=30"]),
        (RL, ["rl.max_iterations=60", "rl.patience=10", "rl.updates=5"]),
    ],
)
def test_the_scoring_folds_truth_does_not_change_an_agent(case, strategy, overrides):
    honest, tampered = (experiment(*case, "folds=10", *overrides) for _ in range(2))
    task = honest.task
    scored = task.fold[owners(honest.detection.table.proposals.offsets)] != 4
    iou = np.where(scored, np.random.default_rng(0).random(len(scored)), task.annotator.iou)
    tampered.task = replace(task, key="tampered", annotator=replace(task.annotator, iou=iou))

    def weights(run):
        models = (agent.model.to_tensors() for agent in run.train(strategy).agents)
        return [[array.tobytes() for array in model.values()] for model in models]

    same = [a == b for a, b in zip(weights(honest), weights(tampered), strict=True)]
    assert same == [fold == 4 for fold in range(10)]


def test_scenarios_share_a_classifier_but_not_its_threshold(case):
    slow, fast = (experiment(*case, f"draw_seconds={time}").train(PROB) for time in (25.5, 7))
    assert slow.key == fast.key
    assert (slow.agents[0].costs.draw_seconds, fast.agents[0].costs.draw_seconds) == (25.5, 7)
