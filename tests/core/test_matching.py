import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from iad_cli.core.boxes import iou
from iad_cli.core.matching import Matcher


@given(st.integers(0, 1000), st.integers(0, 8), st.integers(0, 8))
def test_the_best_match_is_that_of_a_plain_loop(seed, true_count, count):
    generator = np.random.default_rng(seed)
    truth, boxes = (generator.random((n, 4)) + np.array([0, 0, 1, 1]) for n in (true_count, count))
    true_group, group = (generator.integers(4, size=n) for n in (true_count, count))
    best, index = Matcher(truth, true_group, 4)(boxes, group)
    for row, box in enumerate(boxes):
        candidates = [(iou(box, truth[i]), i) for i in np.flatnonzero(true_group == group[row])]
        assert (best[row], index[row]) == max(candidates, default=(0, -1))
