"""Mean seconds over VOC 2007 test with two public sets of detections.

The values come from a separate implementation of the protocol.
"""

import numpy as np
import pytest

from iad_cli.config import load_settings
from iad_cli.experiments.table.experiment import Experiment
from tests.generated import experiment

STRATEGIES = ["V1D", "V2D", "V3D", "V*D", "lower bound"]
REFERENCE = {
    ("yolo", 0.7, 25.5): [9.6426, 9.0571, 9.1686, 11.3869, 7.7573],
    ("yolo", 0.5, 25.5): [5.2890, 4.5136, 4.3618, 4.4818, 3.8052],
    ("yolo", 0.7, 7): [3.9317, 4.1267, 4.4273, 6.9606, 3.2454],
    ("yolo", 0.5, 7): [2.7366, 2.6714, 2.7159, 3.1147, 2.3699],
    ("tiny-yolo", 0.7, 25.5): [16.0908, 15.5710, 15.7587, 24.7194, 12.7285],
    ("tiny-yolo", 0.5, 25.5): [8.9708, 7.4930, 6.9887, 7.8337, 5.5263],
    ("tiny-yolo", 0.7, 7): [5.7040, 6.2507, 6.8893, 16.8341, 4.4845],
    ("tiny-yolo", 0.5, 7): [3.7494, 3.6776, 3.7599, 5.6085, 2.9585],
}


@pytest.fixture(scope="module")
def voc_test(voc2007):
    """The keys that name the test split, and the dataset, which takes seconds to read."""
    keys = f"dataset.path={voc2007}", "dataset.split=test"
    return keys, experiment(*keys).dataset


@pytest.mark.parametrize(("detector", "alpha", "draw"), REFERENCE)
def test_fixed_strategies_take_the_reference_times(real_data, voc_test, detector, alpha, draw):
    keys, dataset = voc_test
    overrides = (
        *keys,
        "detector=file",
        f"detector.path={real_data / 'detections' / detector}",
        f"alpha={alpha}",
        f"draw_seconds={draw}",
        "strategies=fixed",
        f"cache_dir={real_data / 'cache'}",
    )
    results = Experiment(load_settings(overrides), dataset).results
    rows = [results[results.strategy == strategy] for strategy in STRATEGIES]
    assert [own.episodes.sum() for own in rows] == [9 * 7632] * 5
    means = [np.average(own.seconds_per_box, weights=own.episodes) for own in rows]
    assert means == pytest.approx(REFERENCE[detector, alpha, draw], abs=0.0001)
