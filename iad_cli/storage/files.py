"""Atomic writes, file listing, and digests of contents."""

import hashlib
import json
import os
import re
import shutil
import stat
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from iad_cli.core.errors import IadError

PARTIAL = re.compile(r"\.[0-9a-f]{32}\.partial")
_REPLACE_PAUSES = [0.01 * 2**attempt for attempt in range(9)]
_SYSTEM_NAMES = re.compile(
    r"\..*|@eaDir|@Recycle|@Recently-Snapshot|[#~]snapshot|#recycle|\$RECYCLE\.BIN|(?-i:RECYCLE[RD])"
    r"|System Volume Information|Network Trash Folder|__MACOSX|lost\+found|_vti_cnf|.*\.lrdata"
    r"|Thumbs\.db|desktop\.ini",
    re.IGNORECASE,
)
"""Hidden files, and the thumbnails, recycle bins and snapshots that systems leave in folders."""


def partial_beside(path: Path) -> Path:
    """Return a new hidden name in the folder of `path`, for something that is being written."""
    return path.with_name(f".{uuid.uuid4().hex}.partial")


def move(source: Path, target: Path) -> None:
    """Rename `source` over `target`. Windows refuses while another process reads either."""
    for pause in _REPLACE_PAUSES:
        try:
            source.replace(target)
        except PermissionError:
            time.sleep(pause)
        else:
            return
    source.replace(target)


def remove(path: Path) -> None:
    """Delete a file or a folder, if it is there."""
    shutil.rmtree(path, ignore_errors=True)
    if not path.is_dir():
        path.unlink(missing_ok=True)


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a path for a file or a folder, which replaces `path` only if the block completes."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = partial_beside(path)
    try:
        yield partial
        move(partial, path)
    except OSError as error:
        raise IadError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        remove(partial)


@contextmanager
def replace_folder(path: Path) -> Iterator[Path]:
    """Like `atomic`, for a folder that may exist already."""
    with atomic(path) as partial:
        partial.mkdir()
        yield partial
        shutil.rmtree(path, ignore_errors=True)


class FileWatch:
    """A check for whether a file was replaced since the last check."""

    def __init__(self, path: Path) -> None:
        self._path, self._seen = path, self._stamp(path)

    def has_changed(self) -> bool:
        seen, self._seen = self._seen, self._stamp(self._path)
        return seen != self._seen

    @staticmethod
    def _stamp(path: Path) -> tuple[int, int] | None:
        try:
            found = path.stat()
        except OSError:
            return None
        return found.st_ino, found.st_mtime_ns


def make_private(path: Path) -> None:
    """Remove all permissions of the group and of others, if the user is allowed to."""
    with suppress(OSError):
        if (mode := stat.S_IMODE(path.stat().st_mode)) & 0o077:
            path.chmod(mode & ~0o077)


def write_bytes(path: Path, content: bytes) -> None:
    with atomic(path) as partial:
        partial.write_bytes(content)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode())


def write_json(path: Path, content: object) -> None:
    write_text(path, json_text(content))


def json_text(content: object) -> str:
    return json.dumps(content, indent=2, ensure_ascii=False) + "\n"


def digest(*parts: Any) -> str:
    """Digest arrays and JSON values."""
    state = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            state.update(f"{part.dtype}{part.shape}".encode())
            state.update(np.ascontiguousarray(part).data)
        else:
            state.update(json.dumps(part, sort_keys=True).encode())
    return state.hexdigest()[:32]


def list_files(folder: Path) -> list[str]:
    """List the files at any depth, following links, without hidden and system files."""
    return sorted(_walk(folder)[0])


def is_of_system(name: str) -> bool:
    """Return whether `list_files` would skip a relative path."""
    return any(map(_SYSTEM_NAMES.fullmatch, Path(name).parts))


def list_system_files(folder: Path) -> list[str]:
    """List what `list_files` skips. A skipped folder is listed without its contents."""
    return sorted(_walk(folder)[1])


def _walk(folder: Path) -> tuple[list[str], list[str]]:
    kept: list[str] = []
    skipped: list[str] = []
    for home, folders, files in os.walk(folder, followlinks=True):
        here = Path(home)
        if any(map(here.samefile, here.parents[: len(here.parts) - len(folder.parts)])):
            folders.clear()  # a link to a parent folder
            continue
        prefix = "".join(f"{part}/" for part in here.relative_to(folder).parts)
        of_system = set(filter(_SYSTEM_NAMES.fullmatch, (*folders, *files)))
        folders[:] = [name for name in folders if name not in of_system]
        kept += [prefix + name for name in files if name not in of_system]
        skipped += [prefix + name for name in of_system]
    return kept, skipped


def digest_path(path: Path) -> str:
    """Digest the contents of a file, or the names and contents of all files under a folder."""
    if path.is_dir():
        return digest([(name, digest_path(path / name)) for name in list_files(path)])
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()[:32]
