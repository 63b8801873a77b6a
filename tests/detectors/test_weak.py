import re
import shutil

import numpy as np
import pytest
import torch

from iad_cli.core.boxes import iou
from iad_cli.core.errors import IadError
from iad_cli.detectors.weak.settings import WeakSettings
from iad_cli.detectors.weak.training import train_localizer
from iad_cli.detectors.weak.voting import vote_boxes
from tests.generated import copy_sample, experiment, voc_object


def test_image_level_labels_are_enough_to_find_planted_squares():
    generator = np.random.default_rng(0)
    looks = 2 * generator.normal(size=(3, 16))
    features = generator.normal(size=(60, 12, 12, 16)).astype(np.float32)
    label, corner = np.arange(60) % 3, generator.integers(0, 8, (60, 2))
    for image, (x, y) in enumerate(corner):
        features[image, y : y + 4, x : x + 5] += looks[label[image]]

    settings = WeakSettings(grid=12, steps=150)
    localizer = train_localizer(
        features, label[:, None] == range(3), settings, generator, torch.device("cpu")
    )
    found = [localizer.propose(features[i], label[[i]], settings)[0][0, 0] for i in range(60)]
    assert iou(np.array(found), np.hstack([corner, corner + np.array([5, 4])]) / 12).min() > 0.7


def test_a_larger_region_outscores_a_smaller_and_a_flat_map_has_no_box():
    maps = torch.zeros(2, 1, 10, 10)
    maps[0, 0, 1:6, 0:4] = maps[0, 0, 7:9, 6:8] = 1
    boxes, scores = vote_boxes(maps, threshold=0.5, most=2)
    np.testing.assert_allclose(boxes[0], [[0, 0.1, 0.4, 0.6], [0.6, 0.7, 0.8, 0.9]], atol=0.02)
    assert scores[0, 0] > scores[0, 1] > 0
    assert not boxes[1].any()


def test_moving_the_true_boxes_does_not_move_a_proposal(voc2007, dinov2, tmp_path):
    sample = copy_sample(voc2007, tmp_path / "sample", 6)
    overrides = f"dataset.path={sample}", "detector.grid=8", "detector.steps=20"
    before = experiment(*overrides).detection.table
    for file in sample.glob("*.xml"):
        file.write_text(re.sub(r"<xmin>\d+", "<xmin>1", file.read_text()))
    shutil.rmtree(tmp_path / "cache" / "weak-detector")
    after = experiment(*overrides).detection.table
    assert after.proposals.boxes.tolist() == before.proposals.boxes.tolist()
    assert after.iou.tolist() != before.iou.tolist()


def test_a_class_that_every_image_has_cannot_be_learnt(voc2007, tmp_path):
    sample = copy_sample(voc2007, tmp_path / "sample", 1)
    with pytest.raises(IadError, match="every image has aeroplane"):
        _ = experiment(f"dataset.path={sample}").detection


def test_one_class_that_every_image_has_draws_a_warning(voc2007, dinov2, tmp_path):
    sample = copy_sample(voc2007, tmp_path / "sample", 3)
    for file in sample.glob("*.xml"):
        sky = voc_object("sky", [1, 1, 50, 50])
        file.write_text(file.read_text().replace("</annotation>", f"{sky}</annotation>"))
    table = experiment(
        f"dataset.path={sample}", "detector.grid=8", "detector.steps=5"
    ).detection.table
    assert "every image has sky." in table.notes[0]
