"""The real segmenter on real sample images."""

import shutil

import numpy as np
import pytest

from iad_cli.experiments.shipped import POOL
from iad_cli.simulation.pool_table import read_pool
from tests.end_to_end.test_scale_out import entries
from tests.test_stored_formats import holds


@pytest.fixture
def three(voc2007, detr, sam2, tmp_path):
    """A devkit of three images."""
    for name in (voc2007 / "ImageSets/Main/sample.txt").read_text().split()[:3]:
        for file in voc2007.glob(f"*/{name}.*"):
            (tmp_path / "voc" / file.parent.name).mkdir(parents=True, exist_ok=True)
            shutil.copy(file, tmp_path / "voc" / file.parent.name)
    return "dataset.path=voc", f"segmenter.model={sam2}"


def test_shards_make_a_pool_whose_masks_are_like_the_shipped_ones(iad_ok, three):
    iad_ok("segment", "-m", *three, "shards=2", "shard=0,1")
    before = entries("cache", "masks")
    iad_ok("segment", *three, "hydra.run.dir=run")
    assert len(before) == 3
    assert entries("cache", "masks") == before

    fresh, shipped = read_pool("run/pool.parquet"), read_pool(POOL)
    assert holds(fresh.recipe["detector"], shipped.recipe["detector"])
    names = np.array(shipped.images.names)[shipped.masks.image]
    sure = np.flatnonzero(fresh.masks.scores > 0.8)
    assert len(sure) >= 3
    for row in sure:  # the shipped masks are the first SAM's, so their features cannot be compared
        own = names == fresh.images.names[fresh.masks.image[row]]
        assert abs(shipped.iou[own] - fresh.iou[row]).min() < 0.1
    assert POOL.stat().st_size < 5e6
