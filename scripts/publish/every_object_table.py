"""Sum up the runs of `scripts/publish/every_object` in FOLDER, over the five sets, into TO.

.venv/bin/python -m scripts.publish.every_object_table FOLDER TO
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

from iad_cli.core.arrays import Floats
from iad_cli.reporting.every_object import DRAW_ALL, EDITOR, IAD
from iad_cli.reporting.sheet import Sheet
from iad_cli.simulation.comparison import RESAMPLES

RUNS = "exact", "fallible", "glance/*", "verifying", "without/*"
SHOWN = {
    "runs": ("Runs", ""),
    "seeds": ("Seeds", "d"),
    "editor": ("editor", ".1%"),
    "IAD": ("IAD", ".1%"),
    "lead": ("Lead", ".1%"),
    "low": ("From", ".1%"),
    "high": ("To", ".1%"),
    "least": ("Least on a set", ".1%"),
    "wrong_editor": ("Wrong, editor", ".1%"),
    "wrong_IAD": ("IAD", ".1%"),
    "missed_editor": ("Missed, editor", ".1%"),
    "missed_IAD": ("IAD", ".1%"),
}
NOTE = (
    "Means over five sets and the seeds, with simulated annotators. Times are shares of draw-all's"
    " with the exact annotator, and wrong and missed boxes are shares of the objects. The lead is a"
    " share of the editor's mean, with a 95% interval from resampling each set's images."
)


def read(folder: Path, name: str) -> pd.DataFrame:
    tables = {
        (
            str(file.parents[1].relative_to(folder)),
            file.parent.name.rpartition("-")[0],
            file,
        ): pd.read_csv(file)
        for runs in RUNS
        for file in sorted(folder.glob(f"{runs}/*-[0-9]*/{name}"))
    }
    joined = pd.concat(tables, names=["runs", "set", "file"])
    return joined.reset_index(["runs", "set"]).reset_index(drop=True)


def shares(editor: pd.Series, own: pd.Series, drawing: pd.Series) -> Floats:
    """Return (sets, 2, 1 + resamples): each set's two times, on its images and on resamples."""
    found, generator = [], np.random.default_rng(0)
    for _, rows in pd.concat([editor, own, drawing], axis=1).groupby("set"):
        picks = np.r_[
            [np.arange(len(rows))], generator.integers(len(rows), size=(RESAMPLES, len(rows)))
        ]
        totals = rows.to_numpy().T[:, picks].sum(axis=2)
        found.append(totals[:2] / totals[2])
    return np.array(found)


def main(folder: Path, to: Path) -> None:
    results = read(folder, "results.csv")
    results.to_csv(to / "results.csv", index=False)
    images = read(folder, "images.csv")
    results = results.assign(
        wrong=results.recall / results.precision - results.recall, missed=1 - results.recall
    )
    with_editor = set(results.runs[results.method == EDITOR])
    pairs = {runs: (runs if runs in with_editor else "exact", runs) for runs in results.runs}
    pairs["exact, against the editor of verifying"] = "verifying", "exact"
    rows = []
    for name, (theirs, ours) in pairs.items():
        seeds = set(results.seed[results.runs == theirs]) & set(results.seed[results.runs == ours])
        by_image = images[images.seed.isin(seeds)].groupby(["runs", "method", "set", "image"])
        seconds, own_rows = by_image.seconds.mean(), results[results.seed.isin(seeds)]
        times = shares(seconds[theirs, EDITOR], seconds[ours, IAD], seconds["exact", DRAW_ALL])
        editor, own = times.mean(axis=0)
        lead, least = 1 - own / editor, (1 - times[:, 1, 0] / times[:, 0, 0]).min()
        errors = own_rows.groupby(["runs", "method"])[["wrong", "missed"]].mean()
        wrong, missed = errors.loc[[(theirs, EDITOR), (ours, IAD)]].to_numpy().T
        interval = np.quantile(lead[1:], [0.025, 0.975])
        figures = editor[0], own[0], lead[0], *interval, least, *wrong, *missed
        rows.append([name, len(seeds), *figures])
    sheet = Sheet(pd.DataFrame(rows, columns=list(SHOWN)), SHOWN, [NOTE])
    (to / "comparison.md").write_text(sheet.markdown())


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
