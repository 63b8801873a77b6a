"""Compare settings of the quality model, on the masks of VOC 2007 test alone.

    .venv/bin/python -m scripts.tune.quality VOC2007 [POOL ...]

The first pool is the shipped one's part; further ones come from `scripts.publish.box_pools`. Each
figure is the log loss on half of the images, after the answers about the other half.
"""

import sys
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from iad_cli.core.names import stem
from iad_cli.experiments.shipped import POOL
from iad_cli.jobs.masks.quality import QualityModel, Spreads
from iad_cli.jobs.masks.tree import grow_forest
from iad_cli.simulation.pool import Pool
from iad_cli.simulation.pool_table import read_pool

SPLITS = 6


def split_shipped(voc: Path) -> tuple[Pool, Pool]:
    """Return the shipped pool's masks of VOC 2007 test, and the rest."""
    pool, names = read_pool(POOL), set((voc / "ImageSets/Main/test.txt").read_text().split())
    is_test = np.array([stem(name) in names for name in pool.images.names])[pool.masks.image]
    return pool.take(np.flatnonzero(is_test)), pool.take(np.flatnonzero(~is_test))


def log_loss(pool: Pool, spreads: Spreads) -> float:
    generator, masks = np.random.default_rng(0), pool.masks
    first = masks.take(masks.first_choices)
    forest = grow_forest(first.label, first.features, first.scores, True, 5000, generator)
    model, correct, losses = QualityModel(masks, forest, generator, spreads), pool.iou >= 0.75, []
    is_first = np.isin(np.arange(len(correct)), masks.first_choices)
    for _ in range(SPLITS):
        is_known = (generator.random(len(pool.images.names)) < 0.5)[masks.image]
        probability = model.probabilities(
            np.where(is_known & is_first, correct, -1), np.zeros(len(correct), int)
        )
        losses.append(
            -np.log(np.where(correct, probability, 1 - probability))[~is_known & is_first].mean()
        )
    return float(np.mean(losses))


def main(voc: str, *files: str) -> None:
    pools = [split_shipped(Path(voc))[0], *(read_pool(Path(file)) for file in files)]
    trials = {"the defaults": Spreads()} | {
        f"{name}={value * factor:g}": replace(Spreads(), **{name: value * factor})
        for name, value in asdict(Spreads()).items()
        for factor in (0.01, 0.5, 2)
    }
    for name, spreads in trials.items():
        print(name, *(f"{log_loss(pool, spreads):.4f}" for pool in pools), sep=", ")


if __name__ == "__main__":
    main(*sys.argv[1:])
