"""Files are written whole or not at all, and are identified by digests of their contents."""

import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from iad_cli.core.errors import IadError


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a path for a file or a folder, which replaces `path` only if the block completes."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        yield partial
        partial.replace(path)
    except OSError as error:
        raise IadError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        shutil.rmtree(partial, ignore_errors=True)
        partial.unlink(missing_ok=True)


@contextmanager
def replace_folder(path: Path) -> Iterator[Path]:
    """Do as `atomic` does, for a folder that an earlier run may have left."""
    with atomic(path) as partial:
        partial.mkdir()
        yield partial
        shutil.rmtree(path, ignore_errors=True)


class FileWatch:
    """It tells whether a file has been replaced since it last looked."""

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
    """List the files at any depth, through links too, but not hidden ones such as macOS's `._x`."""
    names = []
    for home, folders, files in os.walk(folder, followlinks=True):
        here = Path(home)
        if any(map(here.samefile, here.parents[: len(here.parts) - len(folder.parts)])):
            folders.clear()  # a link back up
            continue
        folders[:] = [name for name in folders if not name.startswith(".")]
        prefix = "".join(f"{part}/" for part in here.relative_to(folder).parts)
        names += [prefix + name for name in files if not name.startswith(".")]
    return sorted(names)


def digest_path(path: Path) -> str:
    """Digest the contents of a file, or the names and contents of all files under a folder."""
    if path.is_dir():
        return digest([(name, digest_path(path / name)) for name in list_files(path)])
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()[:32]
