from itertools import permutations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from iad_cli.agents.networks.models import log_odds
from iad_cli.agents.prob import ProbAgent
from iad_cli.engine.dialogs.questions import Costs
from iad_cli.engine.dialogs.replay import proposals_to_verify
from tests.generated import planned, series_of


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
    series = series_of(pairs)
    asked = proposals_to_verify(ProbAgent(score_as_chance, costs, sort=True), series)
    for start, end in zip(series.offsets, series.offsets[1:], strict=False):
        chances = series.scores[start:end].tolist()
        every_dialog = (order for m in range(end - start + 1) for order in permutations(chances, m))
        best = min(expected_seconds(order, costs) for order in every_dialog)
        ours = series.scores[asked[(start <= asked) & (asked < end)]].tolist()
        assert expected_seconds(ours, costs) == pytest.approx(best, abs=1e-9)


def score_as_chance(features, _):
    return log_odds(features[:, :1].astype(float))


def test_in_score_order_the_plan_ends_at_the_first_unlikely_proposal():
    series = series_of([[0.9, 0.1, 0.9], [], [0.1], [0.9, 0.9]])
    assert planned(ProbAgent(score_as_chance, Costs(1, 2)), series) == [1, 0, 0, 2]
