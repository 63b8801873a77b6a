"""The report stage: Table 1 and its figures, from every run under some folders."""

import textwrap
from collections.abc import Sequence
from pathlib import Path

from iad_cli.core.files import write_text
from iad_cli.reporting import figures, markup
from iad_cli.reporting.columns import group_runs, missing_jobs
from iad_cli.reporting.runs import Run, find_planned, find_runs
from iad_cli.reporting.table1 import Table, build_table, titles


def report(folders: Sequence[Path], to: Path) -> Table:
    runs = find_runs(folders)
    return write_report(runs, list(dict.fromkeys(missing_jobs(runs, find_planned(folders)))), to)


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
