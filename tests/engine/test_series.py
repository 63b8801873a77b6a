import numpy as np

from iad_cli.core.records import Proposals
from iad_cli.engine.dialogs.folds import assign_folds
from iad_cli.engine.dialogs.series import build_series


def test_features_are_taken_over_the_series_after_suppression():
    boxes = np.array([[0, 0, 10, 10], [0, 0, 10, 9], [10, 0, 20, 5.0]])
    proposals = Proposals(np.array([0, 0, 3]), boxes, np.array([0.9, 0.8, 0.3]))
    series = build_series(proposals, np.array([[5, 5], [20, 10.0]]), np.array([0, 1]), nms=0.7)
    assert series.rows.tolist() == [0, 2]
    expected = [[0.9, 0.5, 0.6, -0.3, 0], [0.3, 0.25, 0.6, 0.3, 0.6]]
    np.testing.assert_allclose(series.features, expected, atol=1e-6)


def test_folds_split_images_evenly_and_keep_their_pairs_together():
    fold = assign_folds(np.arange(0, 60, 2).repeat(3), 10, np.random.default_rng(0)).reshape(30, 3)
    assert (fold == fold[:, :1]).all()
    assert np.bincount(fold[:, 0]).tolist() == [3] * 10
