"""Make the proposal tables that come with the package, from the pixels of VOC 2007 trainval.

    .venv/bin/python scripts/ship_proposals.py VOC2007

It also keeps the trained weak detector, with which a test checks the table.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from iad_cli.detectors.settings import WeakSettings
from iad_cli.detectors.weak_run import WeakRun

from iad_cli.datasets.load import DatasetSettings, load_dataset
from iad_cli.experiments.detect import detect
from iad_cli.experiments.shipped import TABLES
from iad_cli.simulation.proposal_table import write_table
from iad_cli.storage.cache import Cache, cache_root
from iad_cli.storage.tensors import write_tensors

WEAK_DETECTOR = Path(__file__).parents[1] / "tests/fixtures/voc2007-weak-detector.safetensors"


def main(voc: str) -> None:
    cache, data = Cache(cache_root(None)), DatasetSettings(voc, "trainval")
    dataset = load_dataset(data)
    for kind, path in TABLES.items():
        table = detect(dataset, kind(), cache).table
        if table.notes:
            sys.exit(" ".join(table.notes))
        # Rounding down keeps every answer, for any alpha of up to four decimals.
        write_table(replace(table, iou=np.floor(table.iou * 1e4) / 1e4), path, compression_level=19)
        accepted = " and ".join(f"{table.first_accepted(a).mean():.1%} at {a}" for a in (0.5, 0.7))
        print(f"{path.name}: {path.stat().st_size:,} bytes; first proposal accepted {accepted}")

    run = WeakRun(WeakSettings(), dataset.pairs, cache)
    write_tensors(WEAK_DETECTOR, run.train(run.process_all()).to_tensors())


if __name__ == "__main__":
    main(sys.argv[1])
