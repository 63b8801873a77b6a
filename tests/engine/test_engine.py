"""The engine, from boxes to seconds, against a plain loop over episodes."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from iad_cli import IadError
from iad_cli.agents.fixed import VerifyAtMost
from iad_cli.core.records import Dataset, Images, Objects, Proposals
from iad_cli.engine.dialogs.loop import hold_dialogs
from iad_cli.engine.dialogs.questions import DRAW, VERIFY, Costs, Questions
from iad_cli.engine.dialogs.replay import proposals_to_verify, replay
from iad_cli.engine.dialogs.series import build_series
from iad_cli.engine.dialogs.state import DialogState
from iad_cli.simulation.annotator import Drawings, Judgements, SimulatedAnnotator, Truth
from iad_cli.simulation.annotator_models import AnnotatorModel
from iad_cli.simulation.bounds import LowerBound
from iad_cli.simulation.episodes import Episodes
from tests.generated import series_of

# A coarse grid makes equal scores, and IoUs that equal alpha, common.
box = st.tuples(*[st.integers(0, 2)] * 2, *[st.integers(3, 6)] * 2)
episode = st.tuples(
    st.lists(box, min_size=1, max_size=3), st.lists(st.tuples(st.integers(0, 3), box), max_size=7)
)


def plain_iou(a, b):
    pixels = [{(x, y) for x in range(c[0], c[2]) for y in range(c[1], c[3])} for c in (a, b)]
    return len(pixels[0] & pixels[1]) / len(pixels[0] | pixels[1])


def plain_episode(truth, found, most, alpha, costs):
    rejected = []
    for _, proposal in sorted(found, key=lambda scored: -scored[0]):
        if len(rejected) == most:
            break
        if any(plain_iou(proposal, earlier) > alpha for earlier in rejected):
            continue
        overlap = max(plain_iou(proposal, true) for true in truth)
        if overlap >= alpha:
            asked = len(rejected) + 1
            return asked, False, asked * costs.verify_seconds, overlap
        rejected.append(proposal)
    return len(rejected), True, len(rejected) * costs.verify_seconds + costs.draw_seconds, 1


@given(
    st.lists(episode, min_size=1, max_size=5),
    st.sampled_from([0.3, 0.5, 0.75, 1]),
    st.sampled_from([Costs(1.8, 7), Costs(1.8, 25.5), Costs(2, 3)]),
)
def test_the_engine_equals_a_plain_loop(episodes, alpha, costs):
    sizes = np.full((len(episodes), 2), 6.0)
    true = np.array([(i, *b) for i, (truth, _) in enumerate(episodes) for b in truth])
    rows = [(i, s, *b) for i, (_, found) in enumerate(episodes) for s, b in found]
    rows = np.array(rows, dtype=int).reshape(-1, 6)
    no = np.zeros(len(true), dtype=bool)
    objects = Objects(true[:, 0], no.astype(int), true[:, 1:], no, no)
    dataset = Dataset("made up", Images(["x"] * len(sizes), sizes), ["cat"], objects)
    proposals = Proposals.collect(sizes, rows[:, 0], rows[:, 2:], rows[:, 1].astype(float))
    series = build_series(proposals, sizes, dataset.pairs.label, alpha)
    truth, model, generator = Truth(dataset), AnnotatorModel(), np.random.default_rng(0)
    judgements = Judgements.sample(
        model, proposals, truth.proposal_iou(proposals), series, generator
    )
    drawings = Drawings.sample(model, truth.pick_objects(generator), generator)
    annotator = SimulatedAnnotator(series, judgements, drawings, alpha, costs)

    def play(strategy):
        transcript = hold_dialogs(strategy, DialogState.start(series), annotator)
        return Episodes.of(transcript, series.labels, model, lambda e: truth.iou(e.dialog, e.boxes))

    for most in (0, 1, 2, 3, np.inf):
        played = play(VerifyAtMost(most))
        columns = played.verifications, played.drawn, played.seconds, played.iou
        expected = [plain_episode(*boxes, most, alpha, costs) for boxes in episodes]
        np.testing.assert_allclose(np.array(columns).T, expected)

    bound = [min(plain_episode(*e, k, alpha, costs)[2] for k in range(8)) for e in episodes]
    assert play(LowerBound(series, annotator.margin >= 0, costs)).seconds == pytest.approx(bound)


class Rule:
    def __init__(self, choose):
        self.choose = choose


def test_a_strategy_can_change_the_order_and_sees_no_exhausted_dialog():
    series, seen = series_of([[3, 2, 1], [], [5]]), []

    def lowest_first(state):
        seen.append(state.open.tolist())
        return state.verify_or_draw(True, state.best_proposal(-series.scores))

    assert proposals_to_verify(Rule(lowest_first), series).tolist() == [2, 3, 1, 0]
    assert seen == [[0, 2], [0], [0]]


@pytest.mark.parametrize(
    ("choose", "message"),
    [
        (lambda state: None, "must return questions"),
        (lambda state: Questions.of(DRAW, state.open[:0]), "must return questions"),
        (lambda state: Questions.of(9, state.open, state.next_proposal), "unknown action 9"),
        (lambda state: state.verify_or_draw([True] * 3), "each of the 2 open dialogs"),
        (lambda state: state.verify_or_draw(True, state.next_proposal[::-1]), "another dialog's"),
        (lambda state: state.verify_or_draw(True, state.series.offsets[state.open]), "is rejected"),
    ],
)
def test_a_faulty_strategy_is_named_instead_of_looping(choose, message):
    with pytest.raises(IadError, match=message):
        proposals_to_verify(Rule(choose), series_of([[3, 2], [3, 2]]))


def test_a_resumed_dialog_rules_out_what_overlaps_its_rejections_under_a_new_detector():
    left, right = [0, 0, 10, 10.0], [20, 0, 30, 10.0]
    first = replay(VerifyAtMost(1), series_of([[1]]), np.array([False]), Costs(1, 1)).take([0])
    past = replace(first, boxes=np.array([left]))
    assert past.action.tolist() == [VERIFY]
    series = replace(series_of([[3, 2, 1]]), boxes=np.array([[0, 0, 10, 9], right, left]))
    state = DialogState.resume(series, np.array([0]), past, nms=0.7)
    assert state.rejected.tolist() == [True, False, True]
    assert (state.next_proposal.tolist(), state.verifications.tolist()) == ([1], [1])
