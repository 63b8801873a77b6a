"""A campaign has one server at a time, and one update. Each holds a lock."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from iad_cli.core.errors import IadError

LOCK, UPDATING = ".serving", ".updating"


@contextmanager
def sole_use(folder: Path, refusal: str, name: str = LOCK) -> Iterator[None]:
    """Hold one of a campaign's locks, or raise the `refusal` if somebody else does."""
    try:
        held = FileLock(folder / name).acquire(timeout=0.5)  # `is_served` takes it for a moment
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
