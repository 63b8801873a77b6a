import re

import numpy as np
import pytest

from iad_cli.core.records import Dataset, Detections, Images, Objects
from iad_cli.simulation.detection_metrics import mean_average_precision

A, B, HARD, NOTHING = ([x, 0, x + 10, 10] for x in (0, 20, 40, 60))


@pytest.mark.parametrize(
    ("found", "expected"),
    [
        ([A, B], 1),
        ([], 0),
        ([A], 6 / 11),
        ([NOTHING, A, B], 2 / 3),
        ([A, A, B], (6 + 5 * 2 / 3) / 11),  # the second box on an object is wrong
        ([HARD, HARD, A, B], 1),
    ],
)
def test_average_precision_by_hand(found, expected):
    zeros, difficult = np.zeros(3, dtype=int), np.array([False, False, True])
    objects = Objects(zeros, zeros, np.array([A, B, HARD], float), difficult, zeros > 0)
    dataset = Dataset("", Images(["a"], np.array([[99, 99]])), ["cat", "unseen"], objects)
    first = np.zeros(len(found), dtype=int)
    detections = Detections(first, first, np.reshape(found, (-1, 4)), -np.arange(len(found)))
    assert mean_average_precision(detections, dataset) == pytest.approx(expected)


@pytest.mark.parametrize(("detector", "expected"), [("yolo", 0.747), ("tiny-yolo", 0.540)])
def test_public_detections_get_their_published_map(iad_ok, real_data, voc2007, detector, expected):
    found = "detector=file", f"detector.path={real_data / 'detections' / detector}"
    printed = iad_ok("inspect", f"dataset.path={voc2007}", "dataset.split=test", *found)
    assert float(re.search(r"mAP.*: (.*)", printed)[1]) == pytest.approx(expected, abs=0.002)
