import numpy as np

from iad_cli.core import suppression


def test_a_box_is_dropped_only_by_a_kept_one_of_its_group(monkeypatch):
    monkeypatch.setattr("iad_cli.core.parallel.BLOCK_ROWS", 2)
    chain = [[0, 0, 10, 10], [3, 0, 13, 10], [6, 0, 16, 10]]  # each overlaps the next by 7 / 13
    boxes, offsets = np.array(chain + chain[1:], float), np.array([0, 0, 3, 3, 5, 5])
    assert suppression.suppress_boxes(offsets, boxes, 0.5).tolist() == [0, 2, 3]
    assert suppression.suppress_boxes(offsets, boxes, 7 / 13).tolist() == [0, 1, 2, 3, 4]
