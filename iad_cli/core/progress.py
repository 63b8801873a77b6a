"""Progress bars show the time left, when standard error is a terminal."""

from collections.abc import Iterator, Sequence
from typing import TypeVar

from rich.console import Console
from rich.progress import Progress

T = TypeVar("T")

stderr = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)


def track(items: Sequence[T], description: str) -> Iterator[T]:
    """Yield `items` under a bar that goes away when they end."""
    with Progress(
        console=stderr, transient=True, disable=not stderr.is_terminal, speed_estimate_period=300
    ) as progress:
        yield from progress.track(items, description=description)
