"""The few-shot detector's views, frozen models and pretrained weights."""

import os
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from PIL import Image

from iad_cli.detectors.checkpoint import read_checkpoint
from iad_cli.detectors.fewshot.encodings import tile_windows
from iad_cli.detectors.fewshot.examples import choose_zoom, queries_are_useful
from iad_cli.detectors.fewshot.frozen import SIDE, FrozenModels
from iad_cli.detectors.fewshot.stored import NETWORK, PRETRAINED
from iad_cli.detectors.findings import Findings
from iad_cli.detectors.trainable import AnnotatedImage
from iad_cli.storage.cache import Cache
from iad_cli.storage.tensors import without_prefix


@given(st.integers(50, 9000), st.integers(50, 9000), st.integers(1, 6))
@example(2270, 3947, 2)
def test_tiles_cover_their_image_and_stay_inside_it(width, height, zoom):
    """A strip of 4% gets no further row of tiles. The view of the whole image has it."""
    windows = tile_windows(np.array([width, height], dtype=float), zoom)
    points = np.random.default_rng(0).random((200, 1, 2)) * 0.96
    assert ((points >= windows[:, :2]) & (points <= windows[:, 2:])).all(axis=2).any(axis=1).all()
    assert (windows.min(), windows.max()) == pytest.approx((0, 1))
    assert len(windows) <= zoom**2


@pytest.mark.parametrize(
    ("size", "side", "zoom"),
    [((4000, 3000), 400, 1), ((4000, 3000), 40, 5), ((4000, 3000), 8, 6), ((416, 416), 5, 1)],
)
def test_small_objects_in_large_photos_are_looked_at_in_tiles(size, side, zoom):
    boxes = np.array([[0, 0, side / size[0], side / size[1]]])
    annotated = [AnnotatedImage(0, boxes, np.zeros(1, dtype=int), np.ones((1, 4), dtype=bool))]
    assert choose_zoom(annotated, np.array([size], dtype=float), 6) == zoom


def test_a_box_that_a_tile_cuts_is_dropped_and_one_at_the_images_edge_is_not():
    boxes = np.array([[0, 0.2, 0.2, 0.4], [0.8, 0.2, 1, 0.4]])
    found = Findings(boxes, *np.ones((2, 2, 2)), *np.ones((2, 2)), np.zeros(2, dtype=bool))
    assert found.in_image(np.array([0, 0, 0.5, 1])).boxes.tolist() == [[0, 0.2, 0.1, 0.4]]


def test_attending_by_head_gives_the_same_features(dinov2, voc2007):
    from iad_cli.detectors.backbone import Backbone

    photo = Image.open(min((voc2007 / "JPEGImages").iterdir()))
    backbone = Backbone(dinov2, 8, "bfloat16", "cpu")
    usual = backbone.embed(photo).astype(float)
    backbone.attend_by_head()
    error = np.linalg.norm(backbone.embed(photo) - usual) / np.linalg.norm(usual)
    assert 0 < error < 0.05


def test_int8_features_are_near_the_exact_ones_and_send_no_telemetry(dinov2, voc2007, tmp_path):
    photo = Image.open(min((voc2007 / "JPEGImages").iterdir())).resize((SIDE, SIDE))
    exact, rounded = (
        FrozenModels(dinov2, None, precision, "cpu", Cache(tmp_path)).embed(photo).astype(float)
        for precision in ("float32", "int8")
    )
    assert 0.95 < np.corrcoef(exact.ravel(), rounded.ravel())[0, 1] < 0.9999
    assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"


@pytest.mark.parametrize(
    ("shift", "drawn", "is_useful"),
    [(0, False, True), (0.01, False, False), (0.01, True, True), (0.2, True, False)],
)
def test_queries_count_where_they_were_accepted_or_fit_a_drawn_box(shift, drawn, is_useful):
    boxes = np.tile([0.2, 0.2, 0.5, 0.5], (10, 1))
    encodings = SimpleNamespace(queries=lambda image: SimpleNamespace(boxes=boxes))
    early = [AnnotatedImage(0, boxes, np.zeros(10, int), np.zeros((10, 4), bool))] * 20
    late = [AnnotatedImage(1, boxes + shift, np.zeros(10, int), np.full((10, 4), drawn))] * 20
    assert queries_are_useful(early + late, encodings) == is_useful
    assert queries_are_useful(late[:5], encodings)  # too few to tell


def test_a_network_starts_from_the_pretrained_weights_that_fit_its_backbone():
    from iad_cli.detectors.fewshot.model import FewShotModel
    from iad_cli.detectors.fewshot.network import Sizes

    start = without_prefix(NETWORK, read_checkpoint(PRETRAINED, "fewshot").tensors)
    for features in (768, 32):
        view = SimpleNamespace(patches=np.full((2, 2, features), 7.0))
        sizes = Sizes(features, features // 2, states=0, classes=3)
        model = FewShotModel.untrained([SimpleNamespace(view=view)], sizes, start, "float32", "cpu")
        weights = model.to_tensors()
        for name in ("dense.blocks.4.matrix", "refiner.body.0.matrix"):
            np.testing.assert_equal(weights[name], start[name])
        np.testing.assert_equal(
            weights["refiner.output.weight"][:6], start["refiner.output.weight"][:6]
        )
        np.testing.assert_equal(weights["mean"], start["mean"] if features == 768 else 7)
        assert weights["region_classes.weight"].shape == (3, features // 2)
