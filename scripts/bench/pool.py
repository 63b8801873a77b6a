"""Time `iad propagate` on generated pools, and compare its two ways of clustering.

    .venv/bin/python -m scripts.bench.pool

A generated pool says nothing about annotation. The exact clustering is the baseline.
"""

import multiprocessing
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from iad_cli.core.masks import Predicted
from iad_cli.core.records import Images
from iad_cli.simulation.pool import Pool
from iad_cli.simulation.pool_table import write_pool
from scripts.bench.measure import machine, time_iad

DIMENSIONS = 256
MASKS_PER_IMAGE = 5
MASKS_PER_LOOK = 100
POOLS = {"one class": [15_000], "a million": [100_000, *[9_000] * 100]}
"""The masks of each class."""
TRIALS = [("one class", 15_000, 1), ("one class", 5000, 1), ("a million", 5000, 1)]
TRIALS += [("shipped", 5000, 10), ("shipped", 100, 10)]
"""Pool, `tree.exact_limit`, and seeds."""


def generate(path: Path, sizes: list[int]) -> None:
    """Masks of one look have like features and like IoUs. A score is a noisy IoU."""
    generator, count = np.random.default_rng(0), sum(sizes)
    features, overlap = [], []
    for size in sizes:
        looks = size // MASKS_PER_LOOK
        look = generator.integers(looks, size=size)
        centres = generator.normal(size=(looks, DIMENSIONS))
        features.append((centres[look] + generator.normal(size=(size, DIMENSIONS))).astype("e"))
        overlap.append(generator.beta(5, 1.5, looks)[look] + generator.normal(0, 0.06, size))
    iou = np.concatenate(overlap).clip(0, 1)
    scores = (iou + generator.normal(0, 0.1, count)).clip(0, 1)
    image, label = np.arange(count) // MASKS_PER_IMAGE, np.arange(len(sizes)).repeat(sizes)
    names = [f"{number}.jpg" for number in range(image[-1] + 1)]
    images = Images(names, np.full((len(names), 2), 500.0))
    classes = [f"class {number}" for number in range(len(sizes))]
    masks = Predicted(image, label, [], scores, np.concatenate(features))
    write_pool(Pool("generated", images, classes, masks, iou, np.arange(count), count, {}), path)


def main(folder: Path) -> None:
    with multiprocessing.Pool(1) as worker:  # a child's peak memory starts from its parent's
        worker.starmap(generate, [(folder / name, sizes) for name, sizes in POOLS.items()])
    print(machine())
    print("pool, tree.exact_limit, seconds, GB, questions, accepted, quality, SQ, precision")
    for number, (name, limit, seeds) in enumerate(TRIALS):
        pool, runs = folder / name if name in POOLS else "null", folder / str(number)
        costs = [
            time_iad(
                *("propagate", f"pool={pool}", f"tree.exact_limit={limit}", f"seed={seed}"),
                f"hydra.run.dir={runs / str(seed)}",
            )
            for seed in range(seeds)
        ]
        results = pd.concat(map(pd.read_csv, runs.glob("*/results.csv")))
        mean = results[results.method == "propagation"].mean(numeric_only=True)
        seconds, memory = np.mean(costs, axis=0)
        print(
            f"{name}{' (generated)' * (name in POOLS)}, {limit}, {seconds:.0f}, {memory:.2f},"
            f" {mean.questions:.0f}, {mean.accepted:.0f}, {mean.quality:.3f}, {mean.sq:.3f},"
            f" {mean.precision:.3f}",
            flush=True,
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
