"""Join the pools of several datasets. An image that two of them have is taken from the first."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from iad_cli.core.masks import Predicted
from iad_cli.core.records import Images
from iad_cli.datasets.true_masks import TrueMasks
from iad_cli.detectors.class_names import match_classes
from iad_cli.simulation.pool import Pool


def join_pools(name: str, pools: Sequence[Pool], truths: Sequence[TrueMasks]) -> Pool:
    """Classes go by the names of the pool that has most. The masks' pixels are left out."""
    classes = max((pool.classes for pool in pools), key=len)
    names: list[str] = []
    sizes, parts, overlaps, matches, seen, objects = [], [], [], [], set[str](), 0
    for number, (pool, truth) in enumerate(zip(pools, truths, strict=True)):
        is_new = np.array([image not in seen for image in pool.images.names])
        pool = pool.take(np.flatnonzero(is_new[pool.masks.image]))
        label = np.array([match for (match,) in match_classes(pool.classes, classes, {})])
        masks, own = pool.masks, np.where(pool.match < 0, -1, pool.match * len(pools) + number)
        moved = masks.image + len(names), label[masks.label], None if masks.prompt is None else own
        parts.append(replace(masks, image=moved[0], label=moved[1], prompt=moved[2], counts=[]))
        overlaps.append(pool.iou)
        matches.append(own)
        names += pool.images.names
        sizes.append(pool.images.sizes)

        every = truth.dataset.images.names
        objects += sum(every[image] not in seen for image in truth.masks.image)
        seen.update(every)

    columns: dict[str, Any] = {
        key: first
        if first is None or key == "counts"
        else np.concatenate([getattr(p, key) for p in parts])
        for key, first in vars(parts[0]).items()
    }
    measured = np.concatenate(overlaps), np.concatenate(matches), objects
    images = Images(names, np.concatenate(sizes))
    return Pool(name, images, classes, Predicted(**columns), *measured, pools[0].recipe)
