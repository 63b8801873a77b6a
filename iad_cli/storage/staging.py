"""Atomic writes of several new files: all of them appear, or none."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from iad_cli.core.errors import IadError
from iad_cli.storage.files import PARTIAL, digest_path, move, partial_beside, remove

_LOCK = "lock"
_STALE_SECONDS = 3600
"""The age after which a partial file without a lock counts as abandoned."""


def require_new(path: Path) -> None:
    if path.exists():
        raise IadError(f"{path} exists, and an export replaces nothing. Name a new path.")


@contextmanager
def staged(path: Path) -> Iterator[Path]:
    """Yield a temporary path for a new `path`. All files in its folder are moved at the end."""
    require_new(path)
    partial = partial_beside(path)
    stage = partial / "files"
    try:
        remove_abandoned(path.parent)
        stage.mkdir(parents=True)
        with FileLock(partial / _LOCK):
            yield stage / path.name
            _move_all(sorted(stage.iterdir(), key=lambda file: file.name == path.name), path)
    except OSError as error:
        raise IadError(f"Cannot write {path}: {error.strerror or error}.") from error
    except IadError as error:
        raise IadError(error.args[0].replace(str(stage / path.name), str(path))) from error
    finally:
        remove(partial)


def remove_abandoned(folder: Path) -> None:
    """Delete what killed processes have left half written in a folder."""
    for partial in folder.glob(".*.partial"):
        with suppress(OSError):  # which includes a lock that is held
            if (partial / _LOCK).exists():
                FileLock(partial / _LOCK).acquire(blocking=False).lock.release()
            elif time.time() - partial.stat().st_mtime < _STALE_SECONDS:
                continue
            if PARTIAL.fullmatch(partial.name):
                remove(partial)


def _move_all(files: list[Path], path: Path) -> None:
    """Move `files` to the folder of `path`. Skip any that is there with the same content."""
    moves = [(file, path.with_name(file.name)) for file in files]
    moves = [(a, b) for a, b in moves if not (b.exists() and digest_path(a) == digest_path(b))]
    for _, target in moves:
        require_new(target)
    try:
        for file, target in moves:
            move(file, target)
    except BaseException:
        for file, target in moves:
            if not file.exists():
                remove(target)
        raise
