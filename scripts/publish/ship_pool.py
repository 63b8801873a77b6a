"""Make the pool of masks that comes with the package, from the pixels of several datasets.

    .venv/bin/python -m scripts.publish.ship_pool VOC2007 ALL_CLASSES.json ONE_PERSON.json

An image that two datasets have is taken from the first. Classes go by COCO's names. The masks'
pixels are left out, and the features are rounded to about a tenth of their spread.
"""

import sys

import numpy as np

from iad_cli.config import load_settings
from iad_cli.core.masks import Predicted
from iad_cli.core.records import Images
from iad_cli.datasets.load import DatasetSettings
from iad_cli.datasets.true_masks import load_true_masks
from iad_cli.detectors.class_names import match_classes
from iad_cli.experiments.masks.segment import segment
from iad_cli.experiments.shipped import POOL
from iad_cli.simulation.pool import Pool
from iad_cli.simulation.pool_table import write_pool

NAME = "VOC2007+COCO-val2017"
FEATURE_STEP = 1 / 16


def main(paths: list[str]) -> None:
    pools = [segment(load_settings([f"dataset.path={path}"], "propagate")).pool for path in paths]
    classes = max((pool.classes for pool in pools), key=len)
    names: list[str] = []
    sizes, parts, seen, objects = [], [], set[str](), 0
    for number, (path, pool) in enumerate(zip(paths, pools, strict=True)):
        masks = pool.masks
        assert masks.backbone is not None
        label = np.array([match for (match,) in match_classes(pool.classes, classes, {})])
        columns = (
            masks.image + len(names),
            label[masks.label],
            masks.scores,
            *(
                (features / FEATURE_STEP).round() * FEATURE_STEP
                for features in (masks.features, masks.backbone)
            ),
            np.floor(pool.iou * 1e4) / 1e4,  # keeps every answer, for a k_iou of four decimals
            np.where(pool.match < 0, -1, pool.match * len(pools) + number),
        )
        is_new = np.array([name not in seen for name in pool.images.names])
        parts.append([column[is_new[masks.image]] for column in columns])
        names += pool.images.names
        sizes.append(pool.images.sizes)

        truth = load_true_masks(DatasetSettings(path))
        every = truth.dataset.images.names
        objects += sum(every[image] not in seen for image in truth.masks.image)
        seen.update(every)

    image, label, *rest, overlap, match = map(np.concatenate, zip(*parts, strict=True))
    whole = Pool(
        NAME,
        Images(names, np.concatenate(sizes)),
        classes,
        Predicted(image, label, [], *rest),
        overlap,
        match,
        objects,
        pools[0].recipe,
    )
    write_pool(whole, POOL, compression_level=19)
    print(f"{len(seen):,} images, {objects:,} objects, {len(image):,} masks")
    print(f"{POOL.name}: {POOL.stat().st_size:,} bytes")


if __name__ == "__main__":
    main(sys.argv[1:])
