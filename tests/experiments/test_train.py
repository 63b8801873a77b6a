"""No truth of the scoring folds reaches an agent, but through the answers that it pays for."""

from dataclasses import replace

import numpy as np
import pytest

from iad_cli.core.arrays import owners
from iad_cli.experiments.table import train
from iad_cli.experiments.table.scoring import play_folds
from tests.generated import experiment


def seeing(task, iou):
    """Return the task with an annotator to whom the proposals seem to have this `iou`."""
    judgements = replace(task.annotator.judgements, iou=iou)
    return replace(task, key="tampered", annotator=replace(task.annotator, judgements=judgements))


def weights(trained):
    models = (fitted.strategy.model.to_tensors() for fitted in trained.folds)
    return [[array.tobytes() for array in model.values()] for model in models]


@pytest.mark.parametrize(
    ("strategy", "overrides"),
    [
        ("IAD-Prob", ["prob.units=[4,8]"]),
        ("IAD-Prob", ["prob.classifier=logistic"]),
        ("IAD-Prob", ["prob.classifier=forest"]),
        ("IAD-Plus", ["plus.steps=30"]),
        ("IAD-RL", ["rl.max_iterations=60", "rl.patience=10", "rl.updates=5"]),
    ],
)
def test_the_scoring_folds_truth_does_not_change_an_agent(case, strategy, overrides):
    settings = [*case, "folds=10", f"strategies=[{strategy}]", *overrides]
    honest, tampered = experiment(*settings), experiment(*settings)
    task = honest.task
    scored, iou = task.fold[owners(task.series.offsets)] != 4, task.annotator.judgements.iou
    tampered.task = seeing(task, np.where(scored, np.random.default_rng(0).random(len(iou)), iou))
    both = (weights(run.trained[strategy]) for run in (honest, tampered))
    assert [a == b for a, b in zip(*both, strict=True)] == [fold == 4 for fold in range(10)]


def test_of_the_scoring_folds_only_paid_answers_change_what_iad_plus_asks(case):
    run = experiment(*case, "plus.steps=50", "strategies=[IAD-Plus]")
    task, truth = run.task, run.task.annotator.judgements.iou

    def asked_with(iou):
        played = play_folds(run.methods[0], seeing(task, iou), run.trained["IAD-Plus"])
        transcript = next(played).transcript
        return transcript.proposal[transcript.shown]

    asked = asked_with(truth)
    paid, scored = np.isin(np.arange(len(truth)), asked), task.fold[owners(task.series.offsets)] > 0
    answers_only = np.where(scored, (truth >= 0.7) == paid, truth)
    assert asked_with(answers_only).tolist() == asked.tolist()

    # Turning the first part's answers round changes the first questions of the later parts.
    flipped = asked_with(np.where(scored & paid, truth < 0.7, truth))
    firsts = [set(np.intersect1d(rows, task.series.offsets)) for rows in (asked, flipped)]
    assert firsts[0] != firsts[1]


def test_scenarios_share_a_classifier_but_not_its_threshold(case):
    slow, fast = (
        experiment(*case, "strategies=[IAD-Prob]", f"draw_seconds={time}").trained["IAD-Prob"]
        for time in (25.5, 7)
    )
    assert slow.key == fast.key
    assert [run.folds[0].strategy.costs.draw_seconds for run in (slow, fast)] == [25.5, 7]


def test_a_second_process_trains_the_same_agents(case, tmp_path, monkeypatch):
    alone = experiment(*case).trained
    monkeypatch.setattr(train, "PARALLEL_PROPOSALS", range(10**6))
    together = experiment(*case, f"cache_dir={tmp_path / 'empty'}").trained
    assert list(map(weights, together.values())) == list(map(weights, alone.values()))
