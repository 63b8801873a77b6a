"""Plot how strategies rank as answers get uncertain and switching gets slow.

    .venv/bin/python -m scripts.publish.plot_annotators SWEEP TO

The sweep is over annotator.uncertainty and annotator.action_switch_seconds.
"""

import sys
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from iad_cli.agents.table import Role
from iad_cli.reporting.canvas import PALETTE, save, style
from iad_cli.reporting.runs import read_run
from iad_cli.reporting.store import find_stored
from iad_cli.simulation.bounds import describe

SHOWN = ["IAD-Plus", "IAD-Prob", "IAD-RL", "V1D", "V2D", "V3D", "D", "Adjust"]
KEYS = ["uncertainty", "action_switch_seconds"]


@style
def main(sweep: Path, to: Path) -> None:
    runs = [read_run(stored) for stored in find_stored([sweep])]
    folds = pd.concat(
        r.results.assign(**{k: r.settings["annotator"][k] for k in KEYS}) for r in runs
    )
    means = folds.groupby([*KEYS, "strategy"])[["seconds_per_box", "precision"]].mean()
    means.round(4).to_csv(to / "annotators.csv")

    figure = Figure(figsize=(10.5, 4.2), layout="constrained")
    parts = means.groupby("uncertainty")
    panels = figure.subplots(1, len(parts), sharey=True)
    for axes, (uncertainty, part) in zip(panels, parts, strict=True):
        table = part.droplevel(0).unstack()
        for strategy, colour in zip(SHOWN, PALETTE, strict=True):
            line = "o-" if describe(strategy).role is Role.AGENT else "--"
            axes.plot(table.seconds_per_box[strategy], line, c=colour, ms=3, label=strategy)
        precision = table.precision.iloc[0]
        axes.set(
            title=f"uncertainty {uncertainty:g}\nprecision: V1D {precision['V1D']:.1%},"
            f" IAD-Plus {precision['IAD-Plus']:.1%}"
        )
    figure.supxlabel("seconds to switch between verifying and drawing", size="medium")
    panels[0].set_ylabel("seconds a box")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right center")
    run = folds.iloc[0]
    figure.suptitle(f"{run.dataset}, {run.scenario}, alpha {run.alpha:g}, simulated annotators")
    save(figure, to / "annotators.png")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
