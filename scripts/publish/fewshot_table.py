"""Write comparison.md from the two tables that `scripts/publish/fewshot` has put in a folder."""

import sys
from pathlib import Path

import pandas as pd
from scipy import stats

from iad_cli.reporting.sheet import Sheet

MAIN = ["blood", "particles", "street", "pears", "aquarium"]
FIGURES = {"of_drawing": "IAD", "missed": "Missed", "precision": "Precision", "recall": "Recall"}


def main(folder: Path) -> None:
    then, now = (
        pd.read_csv(folder / f"{n}.csv", index_col=["set", "seed"]) for n in ("e400504", "now")
    )
    means = then.add_suffix("_then").join(now).groupby("set", sort=False).mean()
    means.loc["mean of five"] = means.loc[MAIN].mean()
    shown, notes = {"set": ("Set", "")}, []
    for name, heading in FIGURES.items():
        shown |= {f"{name}_then": (f"{heading}, e400504", ".1%"), name: ("Now", ".1%")}
    for name in ("of_drawing", "missed"):
        before, after = (each.loc[MAIN, name].groupby("seed").mean() for each in (then, now))
        low, high = stats.ttest_1samp(after / before, 1).confidence_interval()
        notes.append(
            f"{FIGURES[name]}: {after.mean() / before.mean():.3f} of e400504's on the five sets,"
            f" with a 95% interval over {len(after)} seeds of {low:.3f} to {high:.3f}."
        )
    shown["loose"] = "Missed and loose, now", ".1%"
    (folder / "comparison.md").write_text(Sheet(means.reset_index(), shown, notes).markdown())


if __name__ == "__main__":
    main(Path(sys.argv[1]))
