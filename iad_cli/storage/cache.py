"""The stage cache: a folder for each result, named by a digest of everything it was made from.

An entry is built beside its place, under a lock, and renamed into it. So a kill leaves no half
entry, and jobs that want one entry build it once. Its manifest holds its files' digests, and
an entry that no longer matches them is built again.
"""

import json
import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock
from platformdirs import user_cache_path

from iad_cli.core.errors import IadError
from iad_cli.core.progress import stderr
from iad_cli.storage.files import digest, digest_path, write_json

FORMAT_VERSION = 1
MANIFEST = "manifest.json"
STAGES = (
    *("boxes", "features", "weak-detector", "views", "masks"),  # the built-in detectors' steps
    *("train-detector", "map"),
    *("detect", "featurize", "train-prob", "train-rl", "train-plus", "simulate-dialogs", "segment"),
)


def cache_root(cache_dir: str | None) -> Path:
    chosen = cache_dir or os.environ.get("IAD_CACHE_DIR")
    return Path(chosen).expanduser() if chosen else user_cache_path("iad")


@dataclass(frozen=True)
class Cache:
    root: Path

    def fetch(self, stage: str, inputs: Any, about: str, build: Callable[[Path], None]) -> Path:
        """Return the folder that `build` fills for these `inputs`; its name is their key.

        `about` tells a person what the entry is.
        """
        assert stage in STAGES
        entry = self.root / stage / digest(FORMAT_VERSION, stage, inputs)
        try:
            entry.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(entry.with_suffix(".lock")):
                if not _is_whole(entry):
                    if entry.exists():
                        stderr.print(f"The cache entry {entry} is damaged; building it again.")
                    _build(entry, about, build)
        except OSError as error:
            raise IadError(
                f"Cannot make the cache entry {entry}: {error}. cache_dir sets its place."
            ) from error
        return entry


def _build(entry: Path, about: str, build: Callable[[Path], None]) -> None:
    partial = entry.with_suffix(".partial")
    for leftover in (entry, partial):
        shutil.rmtree(leftover, ignore_errors=True)
    partial.mkdir()
    try:
        build(partial)
        manifest = {"format_version": FORMAT_VERSION, "about": about, "files": _digests(partial)}
        write_json(partial / MANIFEST, manifest)
        partial.rename(entry)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def _is_whole(entry: Path) -> bool:
    try:
        return bool(json.loads((entry / MANIFEST).read_bytes())["files"] == _digests(entry))
    except (OSError, ValueError, LookupError, TypeError):
        return False


def _digests(folder: Path) -> dict[str, str]:
    return {file.name: digest_path(file) for file in folder.iterdir() if file.name != MANIFEST}
