"""The shipped tables against what today's detectors make of the same pixels."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from iad_cli.core.arrays import take_groups
from iad_cli.core.boxes import iou
from iad_cli.datasets.load import DatasetSettings, load_dataset
from iad_cli.detectors.table import detector_settings
from iad_cli.detectors.weak.detector import WeakDetector
from iad_cli.detectors.weak.localizer import Localizer
from iad_cli.experiments.shipped import TABLES
from iad_cli.simulation.annotator import Truth
from iad_cli.simulation.proposal_table import read_table
from iad_cli.storage.tensors import read_tensors
from tests.generated import copy_sample, experiment

WEAK_DETECTOR = Path(__file__).parents[1] / "fixtures" / "voc2007-weak-detector.safetensors"


def test_the_tables_are_small_and_of_todays_default_settings():
    assert sum(path.stat().st_size for path in TABLES.values()) < 5e6
    for kind, path in TABLES.items():
        assert read_table(path).recipe == detector_settings(kind).recipe()


@pytest.fixture(scope="module")
def dataset(voc2007):
    return load_dataset(DatasetSettings(str(voc2007), "trainval"))


@pytest.mark.parametrize("kind", TABLES)
def test_the_shipped_ious_are_those_of_the_true_boxes(dataset, kind):
    table = read_table(TABLES[kind])
    assert table.pairs.images.names == dataset.images.names
    measured = Truth(dataset).proposal_iou(table.proposals)
    np.testing.assert_allclose(table.iou, measured, atol=1e-4)
    for alpha in (0.5, 0.7):
        assert ((table.iou >= alpha) == (measured >= alpha)).all()


@pytest.mark.parametrize("kind", TABLES)
def test_detecting_again_gives_the_shipped_rows(voc2007, detr, dinov2, tmp_path, monkeypatch, kind):
    shipped = read_table(TABLES[kind])
    # Training takes all 5,011 images, so the weak detector's weights are kept beside its table.
    trained = Localizer.from_tensors(read_tensors(WEAK_DETECTOR)[0], torch.device("cpu"))

    def train(run):
        own = [shipped.pairs.classes.index(label) for label in run.pairs.classes]
        return replace(trained, classes=trained.classes[own])

    monkeypatch.setattr(WeakDetector, "train_localizer", train)
    sample = copy_sample(voc2007, tmp_path / "sample", 6)
    fresh = experiment(f"dataset.path={sample}", f"detector={kind}").detection.table

    image = np.array([shipped.pairs.images.names.index(n) for n in fresh.pairs.images.names])
    label = np.array([shipped.pairs.classes.index(label) for label in fresh.pairs.classes])
    same_pairs = shipped.pairs.find(image[fresh.pairs.image], label[fresh.pairs.label])
    offsets, rows = take_groups(shipped.proposals.offsets, same_pairs)
    assert len(rows) == pytest.approx(len(fresh.proposals.scores), rel=0.1)

    # Another processor rounds differently, and may swap proposals whose scores nearly tie.
    overlaps, gaps = [], []
    for pair, start in enumerate(offsets[:-1]):
        own = slice(*fresh.proposals.offsets[pair : pair + 2])
        for row in rows[start : offsets[pair + 1]][:3]:
            overlap = iou(fresh.proposals.boxes[own], shipped.proposals.boxes[row])
            overlaps.append(overlap.max())
            gaps.append(
                fresh.proposals.scores[own][overlap.argmax()] - shipped.proposals.scores[row]
            )
    assert np.median(overlaps) > 0.97
    assert np.mean(np.array(overlaps) > 0.8) > 0.85
    assert np.median(np.abs(gaps)) < 0.005
