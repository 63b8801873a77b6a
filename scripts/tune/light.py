"""Compare settings of the light detector on the development slice.

    .venv/bin/python -m scripts.tune.light VOC2007

The detector learns from one true box for each of N random pairs of trainval. It is scored on the
slice, the first 500 images of VOC 2007 test. Each line changes one default. The last table shows
the noise in an agent's training labels: how often a proposal that misses a pair's drawn box is
still acceptable.
"""

import sys
import time
from pathlib import Path
from typing import Any

import numpy as np

from iad_cli.core.arrays import owners
from iad_cli.core.boxes import iou
from iad_cli.core.records import Collected, Dataset, Proposals
from iad_cli.datasets.load import DatasetSettings, load_dataset
from iad_cli.detectors.base import Request
from iad_cli.detectors.table import detector_settings
from iad_cli.detectors.training import DetectorTraining
from iad_cli.simulation.annotator import Truth
from iad_cli.storage.cache import Cache
from scripts.tune.weak import load_slice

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
    cache, generator = Cache.at(None), np.random.default_rng(0)
    drawn = Truth(trainval).pick_objects(generator)
    order = generator.permutation(len(trainval.pairs))

    print("boxes, change, first proposal accepted at 0.5, at 0.7, its IoU if so, seconds")
    found = []
    for count, change in TRIALS:
        start, pairs = time.perf_counter(), np.sort(order[:count])
        settings, collected = detector_settings("light", change), Collected(pairs, drawn[pairs])
        training = DetectorTraining(settings, Request(trainval.pairs, cache), seed=0)
        detector = training.trained(collected, Request(development.pairs, cache))
        found.append(detector.propose().proposals)
        first = Truth(development).proposal_iou(found[-1])[found[-1].offsets[:-1]]
        shares = np.mean(first >= 0.5), np.mean(first >= 0.7), first[first >= 0.7].mean()
        cells = [count, change or "none", *(f"{share:.1%}" for share in shares)]
        print(*cells, f"{time.perf_counter() - start:.0f}", sep=", ", flush=True)
    show_misses(found[2], development)


def show_misses(proposals: Proposals, development: Dataset) -> None:
    drawn = Truth(development).pick_objects(np.random.default_rng(0))
    overlap = iou(proposals.boxes, drawn[owners(proposals.offsets)])
    acceptable = Truth(development).proposal_iou(proposals) >= 0.7
    print("IoU with the drawn box, proposals, acceptable")
    for low, high in ((0, 0.1), (0.1, 0.3), (0.3, 0.7)):
        band = (low <= overlap) & (overlap < high)
        print(f"{low} to {high}, {band.sum()}, {acceptable[band].mean():.1%}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
