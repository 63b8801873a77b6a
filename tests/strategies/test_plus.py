from dataclasses import replace

import numpy as np
import pytest

from iad_cli.dialogs.plans import PLUS, Costs, Plan
from iad_cli.dialogs.shortlist import LENGTH, plan_afresh
from iad_cli.strategies.agent import Agent
from iad_cli.strategies.plus import fit_plus, recall, rehearse
from iad_cli.strategies.settings import PlusSettings
from iad_cli.strategies.training_set import TrainingSet
from tests.generated import series_of

COSTS = Costs(1.8, 7)
LEFT, ALSO_LEFT, RIGHT = [0.1, 0.1, 0.4, 0.9], [0.1, 0.1, 0.42, 0.9], [0.6, 0.1, 0.9, 0.9]


def series(boxes, count, shift=0):
    scores = [0.9 + shift - 0.1 * rank for rank in range(len(boxes))]
    return replace(series_of([scores] * count), boxes=np.tile(boxes, (count, 1)))


def asked(data, boxes, shift=0):
    generator, settings = np.random.default_rng(0), PlusSettings(steps=300)
    (model,) = fit_plus([rehearse(data, generator, settings.softness)], [generator], 1, settings)
    one = series(boxes, 1, shift)
    plan = Agent(PLUS, model, ["cat"], 0.7, 1, COSTS).plan(one)
    return plan.rows(one)[: plan.verifications[0]].tolist()


@pytest.mark.parametrize("shift", [0, -5])
def test_it_asks_first_about_the_box_that_is_usually_right_whatever_the_scores_scale(shift):
    data = TrainingSet(
        series([LEFT, RIGHT], 200, shift), np.tile([False, True], 200), np.arange(200)
    )
    assert asked(data, [LEFT, RIGHT], shift)[0] == 1


def test_a_rejection_counts_against_boxes_that_overlap_it():
    left, right = np.random.default_rng(0).random((2, 2000)) < [[0.7], [0.45]]
    boxes, answers = [LEFT, ALSO_LEFT, RIGHT], np.column_stack([left, left, right]).ravel()
    first, *rest = asked(TrainingSet(series(boxes, 2000), answers, np.arange(2000)), boxes)
    assert first in (0, 1)
    assert rest == [2]


def test_only_the_shortlist_is_asked_and_every_entry_keeps_a_place():
    long = series_of([[], [0.5] * 15, [0.5], []])
    plan = plan_afresh(long, lambda clues, _: np.ones(len(clues)), COSTS)
    assert plan.verifications.tolist() == [0, LENGTH, 1, 0]
    assert plan.order.tolist() == list(range(16))


def test_it_recalls_each_question_with_its_answer_and_the_rejections_before_it():
    three = series([LEFT, RIGHT], 3)
    plan = Plan(np.array([2, 2, 0]), np.array([1, 0, 2, 3, 4, 5]))
    lessons = recall(three, plan, np.array([2, 1, 0]), np.array([True, False, False]))
    assert lessons.clues[:, 0] == pytest.approx([0.8, 0.9, 0.9])
    assert lessons.clues[:, -1].tolist() == [0, 0, 1]
    assert lessons.targets.tolist() == [False, False, True]


def test_with_nothing_to_learn_from_it_gives_even_odds():
    empty = TrainingSet(series_of([]), np.zeros(0, bool), np.zeros(0, int))
    assert asked(empty, [LEFT]) == [0]
