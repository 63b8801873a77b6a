"""`iad cache`: list and clear cache entries."""

from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

from rich.console import Console
from rich.filesize import decimal
from rich.table import Column, Table

from iad_cli.core.errors import require_choice
from iad_cli.storage.cache import cache_root
from iad_cli.storage.cache_index import CacheEntry, clear_entry, list_entries

_SHOWN_PER_STAGE = 10
_stdout = Console(markup=False, emoji=False, highlight=False)


def run_cache_command(arguments: Sequence[str]) -> None:
    places = [a.removeprefix("cache_dir=") for a in arguments if a.startswith("cache_dir=")]
    action, *selectors = [a for a in arguments if not a.startswith("cache_dir=")] or ["list"]
    require_choice("action", action, ("list", "clear"))
    root = cache_root(places[-1] if places else None)
    entries = list_entries(root, selectors)
    if action == "list":
        _show(entries, most=None if selectors else _SHOWN_PER_STAGE)
        _stdout.print(_count(entries, root), soft_wrap=True)
        return
    cleared = [entry for entry in entries if clear_entry(entry)]
    _stdout.print(f"Cleared {_count(cleared, root)}", soft_wrap=True)
    if busy := len(entries) - len(cleared):
        _stdout.print(f"Left {busy} that a job is working on.")


def _show(entries: list[CacheEntry], most: int | None) -> None:
    table = Table("Stage", "Key", Column("Size", justify="right"), "About", box=None)
    for stage, group in groupby(entries, lambda entry: entry.stage):
        entries_of_stage = list(group)
        shown, rest = entries_of_stage[:most], entries_of_stage[most:] if most else []
        for entry in shown:
            table.add_row(stage, entry.folder.name[:8], decimal(entry.size), entry.about)
        if rest:
            size = decimal(sum(entry.size for entry in rest))
            table.add_row(stage, "", size, f"{len(rest)} more: iad cache list {stage}")
    if entries:
        _stdout.print(table)


def _count(entries: list[CacheEntry], root: Path) -> str:
    return f"{len(entries):,} entries, {decimal(sum(entry.size for entry in entries))}, in {root}"
