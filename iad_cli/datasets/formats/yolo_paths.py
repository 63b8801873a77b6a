"""Resolution of the paths in YOLO files, which often start from a folder that has moved."""

import os
from pathlib import Path, PurePosixPath

from iad_cli.core.errors import IadError
from iad_cli.core.names import SPLIT_FOLDER


def resolve(entry: str, file: Path) -> Path:
    """Return the path that `file` names as `entry`, or raise an error if it is not found."""
    if (path := find(entry, file)) is None:
        raise IadError(f"{file} names {entry[:200]}, which cannot be found.")
    return path


def find(entry: str, file: Path, root: str = "", top: Path | None = None) -> Path | None:
    """Find the path `entry` that `file` names: under `root`, or by its longest tail that exists.

    The tails are tried beside the file, and then in the folder `top`.
    """
    base = file.resolve().parent
    parts = PurePosixPath(entry.replace("\\", "/")).parts[-100:]
    # Without its split's folder, test/images would become all the images.
    last = max(
        (n for n, part in enumerate(parts) if SPLIT_FOLDER.match(f"{part}/")), default=len(parts)
    )
    tails = [Path(*parts[start:]) for start in range(len(parts)) if start <= last]
    candidates = [base / root / Path(*parts), *(base / tail for tail in tails)]
    if top and top.is_dir():
        candidates += [top.resolve() / up / tail for up in (Path(root).name, "") for tail in tails]
    for candidate in candidates:
        path = Path(os.path.normpath(candidate))
        # Unlike a Path's method, this does not raise for a name that no file can have.
        if path != path.parent and any(map(os.path.exists, (path, swap(path, "images", "labels")))):
            return path
    return None


def swap(path: Path, old: str, new: str) -> Path:
    """Replace the last folder called `old`."""
    parts = list(path.parts)
    if old in parts:
        parts[len(parts) - 1 - parts[::-1].index(old)] = new
    return Path(*parts)
