"""The stage cache: a folder for each result, named by a digest of its inputs and its code.

An entry is built in a temporary folder, under a lock, and then renamed. A killed job therefore
leaves no partial entry, and jobs that need the same entry build it once. The manifest holds the
files' digests. An entry that no longer matches them is built again.
"""

import json
import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from filelock import FileLock
from platformdirs import user_cache_path

from iad_cli.core.errors import IadError
from iad_cli.core.progress import stderr
from iad_cli.storage.files import digest, digest_path, move, write_json
from iad_cli.storage.source_digest import digest_class, digest_source

MANIFEST = "manifest.json"
STAGES = (
    *("boxes", "features", "encodings", "weak-detector", "views", "masks"),  # detectors' steps
    *("quantise", "detect", "featurize", "simulate-dialogs", "segment", "map"),
    "train-*",  # a detector, or a strategy by the name of its keys
)


def is_stage(name: str) -> bool:
    return any(fnmatchcase(name, stage) for stage in STAGES)


def cache_root(cache_dir: str | None) -> Path:
    chosen = cache_dir or os.environ.get("IAD_CACHE_DIR")
    return Path(chosen).expanduser() if chosen else user_cache_path("iad")


@dataclass(frozen=True)
class Cache:
    root: Path

    @classmethod
    def at(cls, cache_dir: str | None) -> "Cache":
        return cls(cache_root(cache_dir))

    def locate(
        self, stage: str, inputs: Any, build: Callable[[Path], None], part: object = None
    ) -> Path:
        """Return the path of an entry, which may not exist yet.

        The key covers the code that `build`'s module imports, and the code of `part`: an object
        that `build` uses, such as a detector.
        """
        assert is_stage(stage)
        code = [digest_source(build.__module__), part and digest_class(type(part))]
        return self.root / stage / digest(stage, inputs, code)

    def fetch(
        self,
        stage: str,
        inputs: Any,
        about: str,
        build: Callable[[Path], None],
        part: object = None,
    ) -> Path:
        """Return the folder that `build` fills for these `inputs`; its name is their key.

        `about` describes the entry in `iad cache list`.
        """
        entry = self.locate(stage, inputs, build, part)
        try:
            try:
                _ensure(entry, about, build)
            except (OSError, IadError):
                if entry.parent.exists():
                    raise
                _ensure(entry, about, build)  # the cache was deleted meanwhile
        except OSError as error:
            raise IadError(
                f"Cannot make the cache entry {entry}: {error}. cache_dir sets its place."
            ) from error
        return entry


def _ensure(entry: Path, about: str, build: Callable[[Path], None]) -> None:
    entry.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(entry.with_suffix(".lock")):
        if not _is_intact(entry):
            if entry.exists():
                stderr.print(f"The cache entry {entry} is damaged; building it again.")
            _build(entry, about, build)


def _build(entry: Path, about: str, build: Callable[[Path], None]) -> None:
    partial = entry.with_suffix(".partial")
    for leftover in (entry, partial):
        shutil.rmtree(leftover, ignore_errors=True)
    partial.mkdir()
    try:
        build(partial)
        manifest = {"about": about, "files": _digests(partial)}
        write_json(partial / MANIFEST, manifest)
        move(partial, entry)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def _is_intact(entry: Path) -> bool:
    try:
        return bool(json.loads((entry / MANIFEST).read_bytes())["files"] == _digests(entry))
    except (OSError, ValueError, LookupError, TypeError):
        return False


def _digests(folder: Path) -> dict[str, str]:
    return {file.name: digest_path(file) for file in folder.iterdir() if file.name != MANIFEST}
