"""Compare settings of the light detector on the development slice.

    .venv/bin/python scripts/tune_light.py VOC2007

The detector learns from one true box for each of so many random pairs of trainval, and is scored
on the slice, the first 500 images of VOC 2007 test. Each line changes one default. The last table
shows what becomes of an agent's labels: how often a proposal that misses a pair's drawn box is
in truth acceptable.
"""

import sys
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from iad_cli.detectors.settings import LightSettings
from iad_cli.dialogs.annotator import measure_iou
from iad_cli.experiments.learner import Learner
from iad_cli.schedules.roles import TruthfulAnnotator
from tune_weak import load_slice

from iad_cli.core.arrays import owners
from iad_cli.core.boxes import iou
from iad_cli.core.records import Collected, Dataset, Proposals
from iad_cli.datasets.load import DatasetSettings, load_dataset
from iad_cli.experiments.detect import pixel_run
from iad_cli.storage.cache import Cache, cache_root

TRIALS: list[tuple[int, dict[str, Any]]] = [
    (250, {}),
    (1000, {}),
    (4000, {}),
    (4000, {"passes": 1}),
    (4000, {"starts": 4}),
    (4000, {"width": 16}),
    (4000, {"refiner_steps": 600}),
]


def main(voc: Path) -> None:
    development, trainval = load_slice(voc), load_dataset(DatasetSettings(str(voc)))
    cache, generator = Cache(cache_root(None)), np.random.default_rng(0)
    annotator = TruthfulAnnotator(trainval, 0.7, generator)
    order = generator.permutation(len(trainval.pairs))

    print("boxes, change, first proposal accepted at 0.5, at 0.7, its IoU if so, seconds")
    found = []
    for count, change in TRIALS:
        start, settings, pairs = (
            time.perf_counter(),
            LightSettings(**change),
            np.sort(order[:count]),
        )
        learner = Learner(settings, trainval.pairs, cache, seed=0)
        file = learner.train(Collected(pairs, annotator.draw(pairs)))
        run = pixel_run(replace(settings, checkpoint=str(file)), development.pairs, cache)
        found.append(run.detect().proposals)
        first = measure_iou(found[-1], development)[found[-1].offsets[:-1]]
        shares = np.mean(first >= 0.5), np.mean(first >= 0.7), first[first >= 0.7].mean()
        cells = [count, change or "none", *(f"{share:.1%}" for share in shares)]
        print(*cells, f"{time.perf_counter() - start:.0f}", sep=", ", flush=True)
    show_misses(found[2], development)


def show_misses(proposals: Proposals, development: Dataset) -> None:
    drawn = TruthfulAnnotator(development, 0.7, np.random.default_rng(0)).draw
    overlap = iou(proposals.boxes, drawn(owners(proposals.offsets)))
    acceptable = measure_iou(proposals, development) >= 0.7
    print("IoU with the drawn box, proposals, acceptable")
    for low, high in ((0, 0.1), (0.1, 0.3), (0.3, 0.7)):
        own = (low <= overlap) & (overlap < high)
        print(f"{low} to {high}, {own.sum()}, {acceptable[own].mean():.1%}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
