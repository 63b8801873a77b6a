import numpy as np
import pytest
from scipy.special import expit

from iad_cli.agents.fixed import Adjust, VerifyAtMost
from iad_cli.core.boxes import iou
from iad_cli.core.records import Proposals
from iad_cli.engine.dialogs.loop import hold_dialogs
from iad_cli.engine.dialogs.questions import ACCEPT, VERIFY, Costs
from iad_cli.engine.dialogs.state import DialogState
from iad_cli.jobs.pairs.learner import planning_costs
from iad_cli.simulation.annotator import UNIT_SQUARE, Drawings, Judgements, SimulatedAnnotator
from iad_cli.simulation.annotator_models import AnnotatorModel
from iad_cli.simulation.bounds import AnyOrderOracle
from iad_cli.simulation.episodes import Episodes
from tests.generated import answered, series_of

COSTS, V1D = Costs(2, 7), VerifyAtMost(1)


def play(strategy, overlaps, labels=None, **settings):
    """Each of the `overlaps` is a proposal's true IoU."""
    series, model = series_of(overlaps, labels), AnnotatorModel(**settings)
    true, generator = np.array([iou for pair in overlaps for iou in pair]), np.random.default_rng(0)
    proposals = Proposals(series.offsets, series.boxes, true)
    judgements = Judgements.sample(model, proposals, true, series, generator)
    drawings = Drawings.sample(model, np.tile(UNIT_SQUARE, (len(overlaps), 1)), generator)
    annotator = SimulatedAnnotator(series, judgements, drawings, 0.7, COSTS, model.adjust_seconds)
    transcript = hold_dialogs(strategy, DialogState.start(series), annotator)

    def true_iou(ends):
        return np.where(ends.drawn, iou(ends.boxes, UNIT_SQUARE), true[ends.proposal])

    return Episodes.of(transcript, series.labels, model, true_iou)


def test_answers_are_uncertain_near_alpha_and_the_delivered_iou_is_the_true_one():
    played = play(V1D, [[0.65]] * 5000, uncertainty=0.05)
    assert 1 - played.drawn.mean() == pytest.approx(expit(-1), abs=0.02)
    assert set(played.iou[~played.drawn]) == {0.65}


def test_times_vary_about_their_mean_and_drawn_boxes_are_loose():
    played = play(V1D, [[0.1]] * 5000, time_spread=0.5, draw_error=0.02)
    assert played.seconds.mean() == pytest.approx(9, abs=0.15)
    assert played.seconds.std() > 3
    # To first order, each of four edges loses its mean absolute error.
    assert played.iou.mean() == pytest.approx(1 - 4 * 0.02 * np.sqrt(2 / np.pi), abs=0.004)


def test_a_drawn_box_can_be_put_the_right_way_round_and_inside_its_image():
    drawings = Drawings(np.ones(1), np.array([[9.0, -2, 3, 12]])).inside(np.array([[10.0, 10]]))
    assert drawings.boxes.tolist() == [[3, 0, 9, 10]]


@pytest.mark.parametrize(
    ("order", "extra"), [("image", [0, 110, 100, 110]), ("class", [0, 120, 10, 10])]
)
def test_switching_is_paid_within_and_between_dialogs(order, extra):
    switching = {"action_switch_seconds": 10, "class_switch_seconds": 100, "order": order}
    # The dialogs are V, VD, D, V; by class they are V, D, VD, V.
    played = play(V1D, [[0.9], [0.1], [], [0.9]], [0, 1, 0, 1], **switching)
    assert (played.seconds - [2, 9, 7, 2]).tolist() == extra


def test_an_unasked_box_costs_nothing_and_may_be_wrong():
    class TrustTheSecond:
        def choose(self, state):
            questions = state.verify_or_draw(True)
            return type(questions)(
                state.open, np.array([VERIFY, ACCEPT, VERIFY]), questions.proposal
            )

    played = play(TrustTheSecond(), [[0.9], [0.1], [0.9]], [0, 1, 0], class_switch_seconds=5)
    assert (played.seconds.tolist(), played.iou.tolist()) == ([2, 0, 2], [0.9, 0.1, 0.9])
    assert (played.auto_accepted.tolist(), played.verifications.sum()) == ([False, True, False], 2)


def test_adjusting_has_its_own_time_and_no_switching():
    played = play(Adjust(), [[0.9], [0.1, 0.9], []], adjust_seconds=3, action_switch_seconds=10)
    assert played.seconds.tolist() == [2, 5, 7]


def test_the_oracle_asks_an_acceptable_box_at_once():
    overlaps = [[0.1, 0.2, 0.8], [0.1], []]
    oracle = AnyOrderOracle(series := series_of(overlaps), series.scores > 0.7, COSTS)
    assert play(oracle, overlaps).seconds.tolist() == [2, 7, 7]


def test_switching_makes_the_rarer_action_dearer():
    series = series_of([[1]] * 10)
    assert planning_costs(answered(series, np.arange(10) > 0), COSTS, 1) == Costs(2.2, 9)
    assert planning_costs(answered(series, np.zeros(10)), COSTS, 1) == Costs(4, 7)
