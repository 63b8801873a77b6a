"""The few-shot detector's views, on generated images."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from iad_cli.detectors.fewshot.encodings import tile_windows
from iad_cli.detectors.fewshot.examples import choose_zoom
from iad_cli.detectors.findings import Findings
from iad_cli.detectors.trainable import AnnotatedImage


@given(st.integers(50, 9000), st.integers(50, 9000), st.integers(1, 6))
def test_tiles_cover_their_image_and_stay_inside_it(width, height, zoom):
    windows = tile_windows(np.array([width, height], dtype=float), zoom)
    points = np.random.default_rng(0).random((200, 1, 2))
    assert ((points >= windows[:, :2]) & (points <= windows[:, 2:])).all(axis=2).any(axis=1).all()
    assert (windows.min(), windows.max()) == pytest.approx((0, 1))
    assert len(windows) <= zoom**2


@pytest.mark.parametrize(
    ("size", "side", "zoom"),
    [((4000, 3000), 400, 1), ((4000, 3000), 40, 5), ((4000, 3000), 8, 6), ((416, 416), 5, 1)],
)
def test_small_objects_in_large_photos_are_looked_at_in_tiles(size, side, zoom):
    boxes = np.array([[0, 0, side / size[0], side / size[1]]])
    annotated = [AnnotatedImage(0, boxes, np.zeros(1, dtype=int), np.ones(1, dtype=bool))]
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
