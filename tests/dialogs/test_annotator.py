"""The array simulator, from boxes to seconds, against a plain loop over episodes."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from iad_cli.core.records import Dataset, Images, Objects, Proposals
from iad_cli.dialogs.annotator import SimulatedAnnotator, measure_iou
from iad_cli.dialogs.plans import FIXED, Costs, Plan, fixed_plan
from iad_cli.dialogs.series import build_series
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
def test_the_array_simulator_equals_a_plain_loop(episodes, alpha, costs):
    sizes = np.full((len(episodes), 2), 6.0)
    true = np.array([(i, *b) for i, (truth, _) in enumerate(episodes) for b in truth])
    rows = [(i, s, *b) for i, (_, found) in enumerate(episodes) for s, b in found]
    rows = np.array(rows, dtype=int).reshape(-1, 6)
    no = np.zeros(len(true), dtype=bool)
    objects = Objects(true[:, 0], no.astype(int), true[:, 1:], no, no)
    dataset = Dataset("made up", Images(["x"] * len(sizes), sizes), ["cat"], objects)
    proposals = Proposals.collect(sizes, rows[:, 0], rows[:, 2:], rows[:, 1].astype(float))
    series = build_series(proposals, sizes, dataset.pairs.label, alpha)
    annotator = SimulatedAnnotator(measure_iou(proposals, dataset), alpha, costs)

    for most in FIXED.values():
        played = annotator.follow(fixed_plan(series, most), series)
        expected = [plain_episode(*own, most, alpha, costs) for own in episodes]
        np.testing.assert_allclose(np.array(list(vars(played).values())).T, expected)

    bound = [min(plain_episode(*own, k, alpha, costs)[2] for k in range(8)) for own in episodes]
    assert annotator.follow(annotator.best_plan(series), series).seconds == pytest.approx(bound)


def test_a_plan_can_change_the_order():
    annotator = SimulatedAnnotator(np.array([0.1, 0.2, 0.8]), 0.7, Costs(2, 7))
    played = annotator.follow(Plan(np.array([2]), np.array([1, 2, 0])), series_of([[3, 2, 1]]))
    assert (played.seconds.item(), played.iou.item()) == (4, 0.8)
