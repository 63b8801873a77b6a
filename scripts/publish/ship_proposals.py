"""Make the proposal tables that come with the package, from the pixels of VOC 2007 trainval.

    .venv/bin/python -m scripts.publish.ship_proposals VOC2007

It also keeps the trained weak detector, with which a test checks the table.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from iad_cli.datasets.load import DatasetSettings, load_dataset
from iad_cli.detectors.base import Request
from iad_cli.detectors.table import detector_settings, open_detector
from iad_cli.detectors.weak.detector import WeakDetector
from iad_cli.experiments.detect import detect
from iad_cli.experiments.shipped import TABLES
from iad_cli.simulation.proposal_table import write_table
from iad_cli.storage.cache import Cache
from iad_cli.storage.tensors import write_tensors

WEAK_DETECTOR = Path(__file__).parents[2] / "tests/fixtures/voc2007-weak-detector.safetensors"


def main(voc: str) -> None:
    dataset = load_dataset(DatasetSettings(voc, "trainval"))
    request = Request(dataset.pairs, Cache.at(None))
    for kind, path in TABLES.items():
        table = detect(dataset, open_detector(detector_settings(kind), request)).table
        if table.notes:
            sys.exit(" ".join(table.notes))
        # Rounding down keeps every answer, for any alpha of up to four decimals.
        write_table(replace(table, iou=np.floor(table.iou * 1e4) / 1e4), path, compression_level=19)
        accepted = " and ".join(f"{table.first_accepted(a).mean():.1%} at {a}" for a in (0.5, 0.7))
        print(f"{path.name}: {path.stat().st_size:,} bytes; first proposal accepted {accepted}")

    weak = WeakDetector(detector_settings("weak"), request)
    write_tensors(WEAK_DETECTOR, weak.train_localizer().to_tensors())


if __name__ == "__main__":
    main(sys.argv[1])
