"""What the commands print. Names from users' files are never read as markup."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np
from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from iad_cli.agents.table import FIXED
from iad_cli.core.errors import some_of
from iad_cli.core.progress import stderr
from iad_cli.core.records import Dataset, Pairs
from iad_cli.experiments.detect import Detection
from iad_cli.experiments.settings import ShardSettings
from iad_cli.reporting.columns import fastest, group_runs
from iad_cli.reporting.runs import Run
from iad_cli.reporting.sheet import Sheet
from iad_cli.reporting.table1 import Table, titles
from iad_cli.simulation.comparison import LEVEL
from iad_cli.simulation.pool import Pool

if TYPE_CHECKING:
    from iad_cli.campaign.export.export import Messages

_stdout = Console(markup=False, emoji=False, highlight=False)
_MAX_COLUMNS = 6
_MAX_CLASSES = 30


def say(text: str) -> None:
    _stdout.print(text, soft_wrap=True)


def show_detection(detection: Detection, alpha: float) -> None:
    table = detection.table
    say(f"Proposals of {detection.detector}: {detection.origin}.")
    say(
        f"{table.dataset}: {len(table.pairs):,} image-class pairs; the first proposal is accepted"
        f" for {table.first_accepted(alpha).mean():.1%} at alpha {alpha:g}."
    )
    warn(table.notes)


def show_pool(pool: Pool, origin: str, k_iou: float) -> None:
    count, correct = len(pool.iou), np.count_nonzero(pool.iou >= k_iou)
    say(f"Masks of {pool.name}: {origin}.")
    say(
        f"{count:,} masks of {len(pool.commonest_first()):,} classes; {correct:,} are correct at"
        f" k_iou {k_iou:g}."
    )
    warn(pool.notes)


def show_shard(settings: ShardSettings, chunks: int) -> None:
    say(f"Shard {settings.shard} of {settings.shards} is cached: {chunks} chunks.")


def tell(told: "Messages") -> None:
    warn(told.warnings)
    for note in told.notes:
        say(note)


def warn(notes: Iterable[str]) -> None:
    for note in notes:
        stderr.print(f"Warning: {note}", style="yellow")


def show_pairs(dataset: str, pairs: Pairs) -> None:
    images = len(pairs.images.names)
    say(f"Dataset: {dataset}")
    say(f"Images: {images:,} ({images - len(np.unique(pairs.image)):,} without an object)")
    say(f"Classes: {len(pairs.classes):,}")
    say(f"Pairs: {len(pairs):,}")


def show_objects(dataset: Dataset) -> None:
    objects, images = np.count_nonzero(~dataset.objects.crowd), len(dataset.images.names)
    say(f"{dataset.name}: {objects:,} objects in {images:,} images, of {some_of(dataset.classes)}.")
    warn(dataset.notes)


def show_proposals(detection: Detection, alpha: float) -> None:
    table = detection.table
    pairs, lengths = table.pairs, np.diff(table.proposals.offsets)
    say(f"Detector: {detection.detector}, {detection.origin}")
    say(f"Proposals: {lengths.sum():,}")
    say(f"Detections of a class that their image lacks, not asked about: {table.ignored:,}")
    say(f"Pairs with a proposal: {np.count_nonzero(lengths):,}")
    alphas = sorted({0.5, 0.7, alpha})
    accepted = [table.first_accepted(level) for level in alphas]
    shares = (f"{first.mean():.1%} at {a:g}" for first, a in zip(accepted, alphas, strict=True))
    say(f"First proposal accepted: {', '.join(shares)}")

    counts = np.bincount(pairs.label)
    proposed, *hits = (np.bincount(pairs.label, flags) for flags in (lengths > 0, *accepted))
    shown = _new_table("Class", ["Pairs", "With a proposal", *(f"First at {a:g}" for a in alphas)])
    commonest = np.argsort(-counts, kind="stable")[: min(_MAX_CLASSES, np.count_nonzero(counts))]
    for label in commonest:
        rates = (f"{hit[label] / counts[label]:.0%}" for hit in hits)
        shown.add_row(pairs.classes[label], f"{counts[label]:,}", f"{proposed[label]:,.0f}", *rates)
    if rest := np.count_nonzero(counts) - len(commonest):
        shown.caption = f"and {rest:,} rarer classes"
    _stdout.print(shown)


def show_run(run: Run) -> None:
    (column,) = group_runs([run])
    title = (
        f"{column.detector}, alpha {column.alpha:g},"
        f" verify {column.verify_seconds:g} s, draw {column.draw_seconds:g} s"
    )
    means = {name: column.mean(name) for name in run.results.columns[-4:]}
    cells = {
        "Seconds\na box": {
            s: f"{t:.2f} ± {column.deviation[s]:.2f}" for s, t in column.seconds.items()
        },
        "Paper": {s: f"{t:.2f}" for s, t in column.paper.items()},
        "Checks": {s: f"{n:.2f}" for s, n in means["verifications_per_box"].items()},
        "Drawn": {s: f"{share:.1%}" for s, share in means["drawn_fraction"].items()},
        "IoU": {s: f"{overlap:.3f}" for s, overlap in means["mean_iou"].items()},
        "Precision": {s: f"{share:.1%}" for s, share in means["precision"].items() if share < 1},
    }
    cells = {heading: values for heading, values in cells.items() if values}
    shown = _new_table("Strategy", list(cells), title)
    for strategy in column.seconds:
        style = _style(
            strategy in fastest(column.seconds, list(FIXED)), strategy in fastest(column.seconds)
        )
        shown.add_row(strategy, *(cell.get(strategy, "") for cell in cells.values()), style=style)
    _stdout.print(shown)
    for strategy, comparison in column.comparisons.items():
        say(f"{strategy} {comparison.in_words(column.seconds.get(comparison.baseline))}")
    if column.comparisons:
        say(
            f"Intervals hold at {LEVEL:.0%}. The ± is over folds that overlap, and is no error bar."
        )


def show_table(table: Table) -> None:
    """Print only the means, split into parts that fit a terminal."""
    heads = ["\n".join(title) for title in titles(table.header)]
    for start in range(0, len(heads), _MAX_COLUMNS):
        part = slice(start, start + _MAX_COLUMNS)
        shown = _new_table("Strategy", heads[part], "Seconds a box")
        for section in table.sections:
            for label, cells in section.items():
                texts = (Text(c.short_text, _style(c.best_fixed, c.best)) for c in cells[part])
                shown.add_row(label, *texts)
            shown.add_section()
        _stdout.print(shown)
    warn(table.missing)


def show_sheet(sheet: Sheet) -> None:
    """Print a sheet, split into parts that fit the terminal. Each part repeats the text columns."""
    headings, rows, labels = sheet.headings, sheet.rows, max(sum(sheet.is_text), 1)
    widths = [
        2 + max(map(len, [*heading.split(), *(row[column] for row in rows)]))
        for column, heading in enumerate(headings)
    ]
    room = max(_stdout.width - sum(widths[:labels]), _stdout.width // 2)
    parts: list[list[int]] = [[]]
    for column in range(labels, len(headings)):
        if parts[-1] and sum(widths[index] for index in [*parts[-1], column]) > room:
            parts.append([])
        parts[-1].append(column)
    for part in parts if rows else []:
        columns = [*range(labels), *part]
        shown = _new_table(headings[0], [headings[column] for column in columns[1:]])
        for column in columns[labels:]:
            shown.columns[columns.index(column)].width = widths[column] - 2
        for row in rows:
            shown.add_row(*(row[column] for column in columns))
        _stdout.print(shown)
    for note in sheet.notes:
        say(note)


def _new_table(first: str, headings: list[str], title: str | None = None) -> RichTable:
    table = RichTable(first, title=title, box=box.HORIZONTALS, padding=(0, 0, 0, 1), pad_edge=False)
    for heading in headings:
        table.add_column(heading, justify="right", overflow="fold")
    return table


def _style(best_fixed: bool, best: bool) -> str:
    return " ".join(["bold"] * best_fixed + ["yellow"] * best)
