"""The seconds of a certified mask with grids, without them, and at an earlier commit.

    .venv/bin/python -m scripts.trials.mask_grids POOL COMMIT

POOL is a pool from true boxes. Every object is asked about or certified, as in a campaign.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq
from scipy.stats import ttest_rel

from scripts.bench.release import install

SEEDS = 5
KEYS = "certify.precision=0.9", "certify.verify_rest=true", "audit.size=0"


def run(python: str, folder: Path, pool: Path, *keys: str) -> pd.DataFrame:
    sweep = "propagate", "-m", f"seed=range({SEEDS})", f"hydra.sweep.dir={folder}", f"pool={pool}"
    command = python, "-P", "-m", "iad_cli", *sweep, *KEYS, *keys
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    rows = pd.concat(map(pd.read_csv, sorted(folder.glob("*/results.csv"))))
    rows = rows[rows.method == "certified"]
    return rows.assign(seconds=3600 * rows.hours / rows.accepted)


def as_format_2(pool: Path, to: Path) -> Path:
    """Format 3 only adds the dataset's ids."""
    table = pq.read_table(pool)
    header = json.loads(table.schema.metadata[b"iad-pool"]) | {"format_version": 2}
    pq.write_table(table.replace_schema_metadata({"iad-pool": json.dumps(header)}), to)
    return to


def main(pool: Path, commit: str, scratch: Path) -> None:
    earlier = install(commit, scratch / "release"), scratch / "earlier"
    runs = {
        commit: run(*earlier, as_format_2(pool, scratch / "pool.parquet")),
        "singly": run(sys.executable, scratch / "singly", pool),
        "grids": run(sys.executable, scratch / "grids", pool, "questions=[verify,review,draw]"),
    }
    columns = ["seconds", "questions", "accepted", "coverage", "precision", "lower_bound"]
    print(pd.DataFrame({name: rows[columns].mean() for name, rows in runs.items()}).T.round(3))
    before, now = runs[commit].seconds, runs["grids"].seconds
    low, high = 1 + pd.Series(ttest_rel(now, before).confidence_interval()) / before.mean()
    print(f"Grids take {now.mean() / before.mean():.2f} ({low:.2f} to {high:.2f}) of {commit}'s.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(sys.argv[1]), sys.argv[2], Path(temporary))
