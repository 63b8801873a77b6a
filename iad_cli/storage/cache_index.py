"""Listing and clearing of cache entries."""

import json
import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from iad_cli.core.errors import IadError
from iad_cli.storage.cache import MANIFEST, STAGES, is_stage


@dataclass(frozen=True)
class CacheEntry:
    folder: Path
    size: int
    about: str

    @property
    def stage(self) -> str:
        return self.folder.parent.name


def list_entries(root: Path, selectors: Sequence[str]) -> list[CacheEntry]:
    """Return the entries that match `selectors` (stage names or key prefixes), or all if none.

    Only folders with a name that the cache could have made count, so no user file is cleared.
    """
    folders = [
        folder
        for stage in STAGES
        for folder in sorted(root.glob(f"{stage}/*/"))
        if re.fullmatch(r"[0-9a-f]{32}(\.partial)?", folder.name)
    ]

    def selects(selector: str, folder: Path) -> bool:
        return selector == folder.parent.name or (
            len(selector) >= 6 and folder.name.startswith(selector)
        )

    for selector in selectors:
        if not is_stage(selector) and not any(selects(selector, folder) for folder in folders):
            raise IadError(f"'{selector}' is no entry's key, and none of: {', '.join(STAGES)}.")
    chosen = [f for f in folders if not selectors or any(selects(s, f) for s in selectors)]
    return [_describe(folder) for folder in chosen]


def clear_entry(entry: CacheEntry) -> bool:
    """Remove an entry unless a job is working on it. Return whether it was removed."""
    try:
        with FileLock(entry.folder.with_suffix(".lock"), timeout=0):
            shutil.rmtree(entry.folder)
    except Timeout:
        return False
    return True


def _describe(folder: Path) -> CacheEntry:
    try:
        size = sum(file.stat().st_size for file in folder.iterdir())
    except FileNotFoundError:  # a job has just finished it
        size = 0
    try:
        about = str(json.loads((folder / MANIFEST).read_bytes())["about"])
    except (OSError, ValueError, LookupError, TypeError):
        about = "unfinished or damaged"
    return CacheEntry(folder, size, about)
