"""A campaign has one server at a time, which holds this lock."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from iad_cli.core.errors import IadError

LOCK = ".serving"


@contextmanager
def sole_use(folder: Path, refusal: str) -> Iterator[None]:
    """Keep any server off a campaign, or raise the `refusal` if one runs."""
    try:
        held = FileLock(folder / LOCK).acquire(timeout=0.5)  # `is_served` takes it for a moment
    except Timeout:
        raise IadError(refusal) from None
    with held:
        yield


def is_served(folder: Path) -> bool:
    try:
        with FileLock(folder / LOCK, blocking=False):
            return False
    except Timeout:
        return True
    except OSError:  # nobody serves from a folder that cannot be written to
        return False
