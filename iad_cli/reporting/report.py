"""The report stage: tables and figures of each kind of run under some folders."""

import textwrap
from collections.abc import Sequence
from pathlib import Path

from iad_cli.reporting import every_object, figures, markup, propagation
from iad_cli.reporting.columns import group_runs
from iad_cli.reporting.every_object import ImageRun, pool_image_runs, read_image_run
from iad_cli.reporting.every_object_figures import plot_progress
from iad_cli.reporting.figure3 import plot_figure3
from iad_cli.reporting.groups import flatten
from iad_cli.reporting.propagation_figures import plot_coverage, plot_curves, plot_grid
from iad_cli.reporting.propagation_runs import PropagationRun, pool_seeds, read_propagation_run
from iad_cli.reporting.retraining import RetrainRun, pool_runs, read_retrain_run, summarise
from iad_cli.reporting.runs import Run, read_run
from iad_cli.reporting.sheet import Sheet
from iad_cli.reporting.store import (
    DIALOGS,
    EVERY_OBJECT,
    KINDS,
    RETRAINING,
    Job,
    Stored,
    find_planned,
    find_stored,
)
from iad_cli.reporting.table1 import Table, build_table, titles
from iad_cli.storage.files import write_text


def report(folders: Sequence[Path], to: Path, planned_only: bool = False) -> list[Table | Sheet]:
    """With `planned_only`, leave out runs that no sweep under `folders` has planned."""
    runs, jobs = find_stored(folders), find_planned(folders)
    if planned_only:
        runs = [run for run in runs if any(_answers(run, job) for job in jobs)] or runs
    lacking = [job for job in jobs if not any(_answers(run, job) for run in runs)]

    tables: list[Table | Sheet] = []
    for kind in KINDS:
        failed = dict.fromkeys(job.overrides for job in lacking if job.kind == kind)
        missing = [f"Missing, as its job failed or has not ended: {job}" for job in failed]
        if not (found := [run for run in runs if run.record["kind"] == kind]):
            continue
        if kind == DIALOGS:
            tables.append(write_report([read_run(run) for run in found], missing, to))
        elif kind == RETRAINING:
            tables.append(
                write_retrain_report([read_retrain_run(run) for run in found], missing, to)
            )
        elif kind == EVERY_OBJECT:
            tables.append(write_image_report([read_image_run(r) for r in found], missing, to))
        else:
            tables.append(write_mask_report([read_propagation_run(r) for r in found], missing, to))
    return tables


def _answers(run: Stored, job: Job) -> bool:
    """Tell whether a run is the planned job, wherever it was run."""
    kind, settings = run.get("kind", "settings")
    return kind == job.kind and flatten(job.settings).items() <= flatten(settings).items()


def write_report(runs: Sequence[Run], missing: Sequence[str], to: Path) -> Table:
    columns = group_runs(runs)
    table = build_table(columns, missing)
    write_text(to / "table1.md", markup.markdown(table))
    write_text(to / "table1.tex", markup.latex(table))
    write_text(to / "table1.csv", markup.csv(table))

    names = [", ".join(title) for title in titles(table.header)]
    wrapped = [textwrap.fill(name, 45) for name in names]
    figures.plot_seconds(columns, wrapped, to / "seconds.png")

    for name in ("calibration.png", "learning_curves.png", "dialogs.jpg"):  # an earlier report's
        (to / name).unlink(missing_ok=True)
    if having := [index for index, column in enumerate(columns) if column.calibrations]:
        chosen = [columns[i] for i in having], [wrapped[i] for i in having]
        figures.plot_calibration(*chosen, to / "calibration.png")
    if having := [i for i, c in enumerate(columns) if any(r.curves is not None for r in c.runs)]:
        chosen = [columns[i] for i in having], [wrapped[i] for i in having]
        figures.plot_learning_curves(*chosen, to / "learning_curves.png")
    for column, name in zip(columns, names, strict=True):
        title = f"IAD-Prob on {column.dataset}: {name}"
        if figures.picture_dialogs(column.runs[-1].examples, title, to / "dialogs.jpg"):
            break
    return table


def write_retrain_report(runs: Sequence[RetrainRun], missing: Sequence[str], to: Path) -> Sheet:
    groups = pool_runs(runs)
    sheet = summarise(groups, missing)
    sheet.write(to / "retraining")
    plot_figure3(groups, to / "figure3.png")
    return sheet


def write_image_report(runs: Sequence[ImageRun], missing: Sequence[str], to: Path) -> Sheet:
    groups = pool_image_runs(runs)
    sheet = every_object.summarise(groups, missing)
    sheet.write(to / "every_object")
    plot_progress(groups, to / "progress.png")
    return sheet


def write_mask_report(runs: Sequence[PropagationRun], missing: Sequence[str], to: Path) -> Sheet:
    groups = pool_seeds(runs)
    sheet = propagation.summarise(groups, missing)
    sheet.write(to / "propagation")
    plot_curves(groups, to / "curves.png")
    if certified := [seeds for seeds in groups if len(seeds.tables["coverage"])]:
        plot_coverage(certified, to / "coverage.png")
    else:
        (to / "coverage.png").unlink(missing_ok=True)  # an earlier report's
    if gridded := [seeds for seeds in groups if len(seeds.tables["grid"])]:
        plot_grid(gridded[0].title, gridded[0].tables["grid"], to / "figure1.png")
    else:
        (to / "figure1.png").unlink(missing_ok=True)  # an earlier report's
    return sheet
