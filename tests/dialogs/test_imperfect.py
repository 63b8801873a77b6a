import numpy as np
import pytest
from scipy.special import expit

from iad_cli.dialogs.annotator import SimulatedAnnotator
from iad_cli.dialogs.imperfect import AnnotatorSettings, ImperfectAnnotator, costs_with_switching
from iad_cli.dialogs.plans import Costs, Plan, fixed_plan
from tests.generated import series_of

COSTS = Costs(2, 7)


def case(overlaps, labels=None, **settings):
    series = series_of(overlaps, labels)
    exact = SimulatedAnnotator(np.array([own for pair in overlaps for own in pair]), 0.7, COSTS)
    generator, model = np.random.default_rng(0), AnnotatorSettings(**settings)
    return ImperfectAnnotator.sample(exact, len(overlaps), model, generator), series, exact


@pytest.mark.parametrize("most", range(4))
def test_with_every_fault_at_zero_it_is_the_exact_annotator(most):
    generator = np.random.default_rng(most)
    overlaps = [generator.random(generator.integers(5)) for _ in range(200)] + [[0.7], []]
    annotator, series, exact = case(overlaps)
    ours, theirs = (own.follow(fixed_plan(series, most), series) for own in (annotator, exact))
    for name, column in vars(theirs).items():
        assert getattr(ours, name).tolist() == column.tolist()


def test_answers_are_uncertain_near_alpha_and_the_delivered_iou_is_the_true_one():
    annotator, series, _ = case([[0.65]] * 5000, uncertainty=0.05)
    played = annotator.follow(fixed_plan(series, 1), series)
    assert 1 - played.drawn.mean() == pytest.approx(expit(-1), abs=0.02)
    assert set(played.iou[~played.drawn]) == {0.65}


def test_times_vary_about_their_mean_and_drawn_boxes_are_loose():
    annotator, series, _ = case([[0.1]] * 5000, time_spread=0.5, draw_error=0.02)
    played = annotator.follow(fixed_plan(series, 1), series)
    assert played.seconds.mean() == pytest.approx(9, abs=0.15)
    assert played.seconds.std() > 3
    # To first order, each of four edges loses its mean absolute error.
    assert played.iou.mean() == pytest.approx(1 - 4 * 0.02 * np.sqrt(2 / np.pi), abs=0.004)


@pytest.mark.parametrize(
    ("order", "extra"), [("image", [0, 110, 100, 110]), ("class", [0, 120, 10, 10])]
)
def test_switching_is_paid_within_and_between_dialogs(order, extra):
    switching = {"action_switch_seconds": 10, "class_switch_seconds": 100, "order": order}
    annotator, series, exact = case([[0.9], [0.1], [], [0.9]], [0, 1, 0, 1], **switching)
    plan = fixed_plan(series, 1)  # V, VD, D, V; by class V, D, VD, V
    expected = exact.follow(plan, series).seconds + extra
    assert annotator.follow(plan, series).seconds.tolist() == expected.tolist()


def test_an_unasked_box_costs_nothing_and_may_be_wrong():
    annotator, series, _ = case([[0.9], [0.1], [0.9]], [0, 1, 0], class_switch_seconds=5)
    played = annotator.follow(Plan(np.ones(3, int), unasked=np.arange(3) == 1), series)
    assert (played.seconds.tolist(), played.iou.tolist()) == ([2, 0, 2], [0.9, 0.1, 0.9])


def test_adjusting_has_its_own_time_and_no_switching():
    annotator, series, _ = case([[0.9], [0.1], []], adjust_seconds=3, action_switch_seconds=10)
    assert annotator.adjust(series).seconds.tolist() == [2, 5, 7]


def test_the_oracle_asks_an_acceptable_box_at_once():
    _, series, exact = case([[0.1, 0.2, 0.8], [0.1], []])
    assert exact.follow(exact.best_plan_in_any_order(series), series).seconds.tolist() == [2, 7, 7]


def test_switching_makes_the_rarer_action_dearer():
    _, series, exact = case([[0.9]] * 9 + [[0.1]])
    assert costs_with_switching(exact, series, 1) == Costs(2.2, 9)
    _, series, exact = case([[0.1]] * 10)
    assert costs_with_switching(exact, series, 1) == Costs(4, 7)
