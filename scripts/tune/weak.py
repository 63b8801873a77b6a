"""Compare settings of the weak detector on the development slice.

    .venv/bin/python -m scripts.tune.weak VOC2007

The detector learns from the image-level labels of trainval and of the slice, the first 500
images of VOC 2007 test. Only the slice's boxes are used. Each line changes one default.
"""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from iad_cli.core.records import Dataset
from iad_cli.datasets.load import DatasetSettings, load_dataset
from iad_cli.detectors.base import Request
from iad_cli.detectors.hardware import pick_device
from iad_cli.detectors.weak.detector import WeakDetector
from iad_cli.detectors.weak.settings import WeakSettings
from iad_cli.detectors.weak.training import train_localizer
from iad_cli.experiments.retraining.held_out import DEVELOPMENT_IMAGES
from iad_cli.simulation.annotator import Truth
from iad_cli.storage.cache import Cache

CHANGES: list[dict[str, Any]] = [
    {},
    {"threshold": 0.5},
    {"threshold": 0.6},
    {"temperature": 0.05},
    {"temperature": 0.2},
    {"pooled_share": 0.025},
    {"pooled_share": 0.1},
    {"steps": 300},
    {"steps": 1200},
]


def load_slice(voc: Path) -> Dataset:
    return load_dataset(DatasetSettings(str(voc), "test")).take_images(
        np.arange(DEVELOPMENT_IMAGES)
    )


def main(voc: Path) -> None:
    development = load_slice(voc)
    trainval = load_dataset(DatasetSettings(str(voc))).pairs
    cache, defaults = Cache.at(None), WeakSettings()
    runs = [
        WeakDetector(defaults, Request(pairs, cache)) for pairs in (development.pairs, trainval)
    ]
    sets = [run.training_set(np.random.default_rng(0)) for run in runs]
    features, present = sets[0][0] + sets[1][0], np.concatenate([sets[0][1], sets[1][1]])

    print("change, first proposal accepted at 0.5, at 0.7")
    for change in CHANGES:
        settings = replace(defaults, **change)
        generator, device = np.random.default_rng(0), pick_device("auto")
        localizer = train_localizer(features, present, settings, generator, device)
        found = []
        for image in range(DEVELOPMENT_IMAGES):
            pairs = runs[0].pairs_of(image)
            labels = development.pairs.label[pairs]
            found.append((pairs, *localizer.propose(features[image], labels, settings)))
        proposals = runs[0].collect(found)
        first = Truth(development).proposal_iou(proposals)[proposals.offsets[:-1]]
        print(
            f"{change or 'none'}, {np.mean(first >= 0.5):.1%}, {np.mean(first >= 0.7):.1%}",
            flush=True,
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
