"""The report stage: Table 1 and its figures, from every run under some folders."""

import textwrap
from collections.abc import Sequence
from itertools import compress
from pathlib import Path

from iad_cli.core.files import write_text
from iad_cli.reporting import figures, markup
from iad_cli.reporting.columns import group_runs, outline
from iad_cli.reporting.runs import Run, find_planned, find_runs
from iad_cli.reporting.table1 import Table, build_table, titles


def report(folders: Sequence[Path], to: Path, planned_only: bool = False) -> Table:
    """With `planned_only`, leave out runs that no sweep under `folders` has planned."""
    runs, planned = find_runs(folders), find_planned(folders)
    wanted = [outline(settings).items() for _, settings in planned]
    made = [outline(run.settings).items() for run in runs]
    lacking = [not any(job <= run for run in made) for job in wanted]
    missing = dict.fromkeys(job for job, _ in compress(planned, lacking))
    if planned_only:
        runs = list(compress(runs, [any(job <= run for job in wanted) for run in made])) or runs
    return write_report(runs, list(missing), to)


def write_report(runs: Sequence[Run], missing: Sequence[str], to: Path) -> Table:
    columns = group_runs(runs)
    table = build_table(columns, missing)
    write_text(to / "table1.md", markup.markdown(table))
    write_text(to / "table1.tex", markup.latex(table))
    write_text(to / "table1.csv", markup.csv(table))

    names = [", ".join(title) for title in titles(table.header)]
    wrapped = [textwrap.fill(name, 45) for name in names]
    figures.plot_seconds(columns, wrapped, to / "seconds.png")

    for name in ("calibration.png", "dialogs.jpg"):  # an earlier report's
        (to / name).unlink(missing_ok=True)
    if having := [index for index, column in enumerate(columns) if column.calibrations]:
        chosen = [columns[i] for i in having], [wrapped[i] for i in having]
        figures.plot_calibration(*chosen, to / "calibration.png")
    for column, name in zip(columns, names, strict=True):
        title = f"IAD-Prob on {column.dataset}: {name}"
        if figures.picture_dialogs(column.runs[-1].examples, title, to / "dialogs.jpg"):
            break
    return table
