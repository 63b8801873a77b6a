"""The report stage: tables and figures of each kind of run under some folders."""

import textwrap
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from iad_cli.reporting import every_object_tables, figures, markup, propagation
from iad_cli.reporting.columns import group_runs
from iad_cli.reporting.every_object import ImageRun, pool_image_runs, read_image_run
from iad_cli.reporting.every_object_figures import plot_glance, plot_progress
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
    MASKS,
    RETRAINING,
    PlannedRun,
    Stored,
    find_planned,
    find_stored,
)
from iad_cli.reporting.table1 import Table, build_table, titles
from iad_cli.storage.files import write_text


def report(folders: Sequence[Path], to: Path, planned_only: bool = False) -> list[Table | Sheet]:
    """Write a report for each kind of run. `planned_only` skips runs that no sweep planned."""
    runs, jobs = find_stored(folders), find_planned(folders)
    if planned_only:
        runs = [run for run in runs if any(_matches(run, job) for job in jobs)] or runs
    lacking = [job for job in jobs if not any(_matches(run, job) for run in runs)]

    kinds: dict[str, tuple[Callable[[Stored], Any], Callable[..., Table | Sheet]]] = {
        DIALOGS: (read_run, write_report),
        RETRAINING: (read_retrain_run, write_retrain_report),
        MASKS: (read_propagation_run, write_mask_report),
        EVERY_OBJECT: (read_image_run, write_image_report),
    }
    tables = []
    for kind, (read, write) in kinds.items():
        failed = dict.fromkeys(job.overrides for job in lacking if job.kind == kind)
        missing = [f"Missing, as its job failed or has not ended: {job}" for job in failed]
        if found := [read(run) for run in runs if run.record["kind"] == kind]:
            tables.append(write(found, missing, to))
    return tables


def _matches(run: Stored, job: PlannedRun) -> bool:
    """Return whether a run is the planned job, wherever it was run."""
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

    for name in ("calibration.png", "learning_curves.png", "dialogs.jpg"):  # from an earlier report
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
    sheet = every_object_tables.summarise(groups, missing)
    sheet.write(to / "every_object")
    every_object_tables.summarise_seconds(groups).write(to / "seconds")
    plot_progress(groups, to / "progress.png")
    plot_glance(groups, to / "glance.png")
    return sheet


def write_mask_report(runs: Sequence[PropagationRun], missing: Sequence[str], to: Path) -> Sheet:
    groups = pool_seeds(runs)
    sheet = propagation.summarise(groups, missing)
    sheet.write(to / "propagation")
    plot_curves(groups, to / "curves.png")
    for name in ("coverage.png", "figure1.png"):  # from an earlier report
        (to / name).unlink(missing_ok=True)
    if certified := [seeds for seeds in groups if len(seeds.tables["coverage"])]:
        plot_coverage(certified, to / "coverage.png")
    if gridded := [seeds for seeds in groups if len(seeds.tables["grid"])]:
        plot_grid(gridded[0].title, gridded[0].tables["grid"], to / "figure1.png")
    return sheet
