from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from iad_cli.dialogs.plans import Costs, plan_by_probability, plan_while
from tests.generated import series_of


def expected_seconds(probabilities, costs):
    """The paper's equation (6)."""
    seconds, reached = 0, 1
    for probability in probabilities:
        seconds += reached * costs.verify_seconds
        reached *= 1 - probability
    return seconds + reached * costs.draw_seconds


@given(
    st.lists(st.lists(st.floats(0, 1), max_size=5), min_size=1, max_size=3),
    st.builds(Costs, st.floats(0.1, 5), st.floats(1, 30)),
)
def test_theorem_1_no_order_or_length_beats_the_plan(pairs, costs):
    offsets = series_of(pairs).offsets
    probability = np.array([p for own in pairs for p in own])
    plan = plan_by_probability(offsets, probability, costs)
    for own, start, length in zip(pairs, offsets, plan.verifications, strict=False):
        every_dialog = (order for m in range(len(own) + 1) for order in permutations(own, m))
        best = min(expected_seconds(order, costs) for order in every_dialog)
        planned = probability[plan.order[start : start + length]]
        assert expected_seconds(planned, costs) == pytest.approx(best, abs=1e-9)


def test_in_score_order_the_plan_ends_at_the_first_unlikely_proposal():
    series = series_of([[0.9, 0.1, 0.9], [], [0.1], [0.9, 0.9]])
    plan = plan_while(series, lambda features, _: features[:, 0] > 0.5)
    assert plan.verifications.tolist() == [1, 0, 0, 2]
