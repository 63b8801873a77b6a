"""Make the pool of masks that comes with the package, from the pixels of several datasets.

    .venv/bin/python -m scripts.publish.ship_pool VOC2007 ALL_CLASSES.json ONE_PERSON.json

An image that two datasets have is taken from the first. Classes go by COCO's names. The masks'
pixels are left out, and the features are rounded to about a tenth of their spread.
"""

import sys
from dataclasses import replace

import numpy as np

from iad_cli.config import load_settings
from iad_cli.datasets.true_masks import load_true_masks
from iad_cli.experiments.masks.segment import segment
from iad_cli.experiments.shipped import POOL
from iad_cli.simulation.pool_table import write_pool
from scripts.publish.join_pools import join_pools

NAME = "VOC2007+COCO-val2017"
FEATURE_STEP = 1 / 16


def main(paths: list[str]) -> None:
    settings = [load_settings([f"dataset.path={p}"], "propagate") for p in paths]
    pools = [segment(each).pool for each in settings]
    whole = join_pools(NAME, pools, [load_true_masks(each.dataset) for each in settings])
    masks = whole.masks
    assert masks.backbone is not None
    features, backbone = (
        (f / FEATURE_STEP).round() * FEATURE_STEP for f in (masks.features, masks.backbone)
    )
    overlap = np.floor(whole.iou * 1e4) / 1e4  # keeps every answer, for a k_iou of four decimals
    whole = replace(whole, masks=replace(masks, features=features, backbone=backbone), iou=overlap)
    write_pool(whole, POOL, compression_level=19)
    print(f"{whole.objects:,} objects, {len(overlap):,} masks")
    print(f"{POOL.name}: {POOL.stat().st_size:,} bytes")


if __name__ == "__main__":
    main(sys.argv[1:])
