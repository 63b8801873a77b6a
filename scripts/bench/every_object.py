"""Time `iad every-object methods=[IAD]` from pixels, beside the simulated person's time.

    .venv/bin/python -m scripts.bench.every_object PATH

PATH is a dataset whose images are beside it. A random tenth of them is the baseline for scaling.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from iad_cli.datasets.formats.coco import write_coco
from iad_cli.datasets.load import DatasetSettings, load_dataset
from scripts.bench.measure import machine, time_iad

TRIALS = (1, "bfloat16"), (0.1, "bfloat16"), (1, "float32")


def main(path: str) -> None:
    dataset = load_dataset(DatasetSettings(path=path))
    order = np.random.default_rng(0).permutation(len(dataset.images.names))
    print(machine())
    print("images, precision, seconds, GB, the person's seconds, the machine's share of those")
    for share, precision in TRIALS:
        images = np.sort(order[: round(share * len(order))])
        with tempfile.TemporaryDirectory() as folder:
            write_coco(dataset.take_images(images), Path(folder, "truth.json"))
            data = f"dataset.path={folder}/truth.json", f"dataset.images={dataset.images.folder}"
            places = f"cache_dir={folder}/cache", f"hydra.run.dir={folder}/run"
            job = "methods=[IAD]", f"detector.precision={precision}"
            seconds, memory = time_iad("every-object", *data, *places, *job)
            person = pd.read_csv(f"{folder}/run/results.csv").seconds.item()
        figures = f"{seconds:.0f}, {memory:.2f}, {person:.0f}, {seconds / person:.1%}"
        print(f"{len(images)}, {precision}, {figures}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
