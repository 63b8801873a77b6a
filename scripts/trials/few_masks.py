"""The coverage of the method `certified` on few objects, where an audit saves least.

    .venv/bin/python -m scripts.trials.few_masks POOL [OBJECTS] [SEEDS]

Each seed takes other random objects of a pool from true boxes, with a simulated annotator.
"""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from iad_cli.config import load_settings
from iad_cli.experiments.masks.propagate import Propagation
from iad_cli.experiments.masks.segment import segment
from iad_cli.simulation.pool_table import read_pool, write_pool


def main(path: str, objects: str = "400", seeds: str = "20") -> None:
    whole, rows = read_pool(Path(path)), []
    for seed in range(int(seeds)):
        chosen = np.random.default_rng(seed).permutation(whole.objects)[: int(objects)]
        pool = whole.take(np.flatnonzero(np.isin(whole.masks.group, chosen)))
        with tempfile.TemporaryDirectory() as scratch:
            write_pool(replace(pool, objects=len(chosen)), file := Path(scratch, "pool.parquet"))
            keys = f"pool={file}", f"seed={seed}", "certify.precision=0.9"
            settings = load_settings(keys, "propagate")
            run = Propagation(settings, segment(settings)).run(Path(scratch))
        rows.append(run.tables["results"].set_index("method").loc["certified"])
    table = pd.DataFrame(rows)[["questions", "accepted", "coverage", "precision", "lower_bound"]]
    print(table.astype(float).agg(["min", "mean", "max"]).round(3))


if __name__ == "__main__":
    main(*sys.argv[1:])
