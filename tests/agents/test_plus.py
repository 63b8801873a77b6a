from dataclasses import replace

import numpy as np
import pytest

from iad_cli.agents.fixed import VerifyAtMost
from iad_cli.agents.plus import (
    Examples,
    PlusAgent,
    PlusTrainer,
    asked_examples,
    rollout_examples,
)
from iad_cli.agents.shortlist import LENGTH
from iad_cli.engine.dialogs.answered import AnsweredProposals
from iad_cli.engine.dialogs.questions import Costs
from iad_cli.engine.dialogs.replay import proposals_to_verify, replay
from tests.generated import answered, fit, planned, series_of

COSTS = Costs(1.8, 7)
LEFT, ALSO_LEFT, RIGHT = [0.1, 0.1, 0.4, 0.9], [0.1, 0.1, 0.42, 0.9], [0.6, 0.1, 0.9, 0.9]


def series(boxes, count, shift=0):
    scores = [0.9 + shift - 0.1 * rank for rank in range(len(boxes))]
    return replace(series_of([scores] * count), boxes=np.tile(boxes, (count, 1)))


def asked(data, boxes, shift=0):
    (agent,) = fit(PlusTrainer(steps=300), [data], [np.random.default_rng(0)])
    return proposals_to_verify(agent, series(boxes, 1, shift)).tolist()


@pytest.mark.parametrize("shift", [0, -5])
def test_it_asks_first_about_the_box_that_is_usually_right_whatever_the_scores_scale(shift):
    data = answered(series([LEFT, RIGHT], 200, shift), np.tile([False, True], 200))
    assert asked(data, [LEFT, RIGHT], shift)[0] == 1


def test_a_rejection_counts_against_boxes_that_overlap_it():
    left, right = np.random.default_rng(0).random((2, 2000)) < [[0.7], [0.45]]
    boxes, answers = [LEFT, ALSO_LEFT, RIGHT], np.column_stack([left, left, right]).ravel()
    first, *rest = asked(answered(series(boxes, 2000), answers), boxes)
    assert first in (0, 1)
    assert rest == [2]


def test_only_the_shortlist_is_asked():
    sure = PlusAgent(lambda features, _: np.full((len(features), 1), 9.0), COSTS)
    assert planned(sure, series_of([[], [0.5] * 15, [0.5], []])) == [0, LENGTH, 1, 0]


def test_it_recalls_each_question_with_its_answer_and_the_rejections_before_it():
    two = series([LEFT, RIGHT], 2)
    transcript = replay(VerifyAtMost(2), two, np.array([False, True, True, False]), COSTS)
    held = AnsweredProposals.from_dialogs(two, np.arange(2), transcript, None)
    examples = Examples.join(asked_examples(held))
    assert examples.features[:, 0] == pytest.approx([0.9, 0.9, 0.8])
    assert examples.features[:, -1].tolist() == [0, 0, 1]
    assert examples.targets.tolist() == [0, 1, 1]


@pytest.mark.parametrize(("first_is_accepted", "scores"), [(False, [0.8]), (True, [])])
def test_only_a_drawn_box_tells_it_about_what_was_not_asked(first_is_accepted, scores):
    one = series([LEFT, ALSO_LEFT, RIGHT], 1)
    transcript = replay(VerifyAtMost(1), one, np.array([first_is_accepted, 0, 0], bool), COSTS)
    transcript.boxes[:] = ALSO_LEFT
    held = AnsweredProposals.from_dialogs(one, np.arange(1), transcript, 0.7)
    examples = Examples.join(rollout_examples(held, np.random.default_rng(0), 0.06))
    counted = examples.weights > 0
    assert examples.features[counted, 0] == pytest.approx(scores)
    assert (examples.features[counted, -1] == 1).all()  # it goes on after the rejection


def test_with_nothing_to_learn_from_it_gives_even_odds():
    assert asked(answered(series_of([]), np.zeros(0)), [LEFT]) == [0]
