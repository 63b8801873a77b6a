import numpy as np
import pytest

from iad_cli.core.boxes import iou, xyxy_from_voc
from iad_cli.core.records import Proposals


@pytest.mark.parametrize(
    ("other", "expected"),
    [([0, 0, 10, 10], 1), ([5, 0, 15, 10], 1 / 3), ([10, 0, 20, 10], 0), ([20, 20, 30, 30], 0)],
)
def test_iou_is_of_half_open_boxes(other, expected):
    assert iou(np.array([0, 0, 10, 10]), np.array(other)) == pytest.approx(expected)


def test_a_voc_pixel_is_one_pixel_wide():
    assert xyxy_from_voc(np.array([1, 1, 1, 1])).tolist() == [0, 0, 1, 1]


def test_proposals_are_clipped_and_sorted_with_ties_in_file_order():
    boxes = np.array([[0, 0, 1, 1], [-5, 0, 50, 2], [0, 0, 3, 3], [12, 0, 15, 4], [0, 0, 5, 5.0]])
    scores = np.array([0.5, 0.9, 0.5, 1.0, 0.1])
    proposals = Proposals.collect(np.full((3, 2), 10), np.array([2, 2, 2, 2, 0]), boxes, scores)
    assert proposals.offsets.tolist() == [0, 1, 1, 4]
    assert proposals.boxes.tolist() == [[0, 0, 5, 5], [0, 0, 10, 2], [0, 0, 1, 1], [0, 0, 3, 3]]
