"""Progress and time left: a bar in a terminal, or an occasional line in a log."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from time import monotonic
from typing import TypeVar

from rich.console import Console
from rich.progress import Progress

T = TypeVar("T")

LINE_SECONDS = 60
"""The shortest time between two progress lines in a log."""

stderr = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)


@dataclass
class _Log:
    """Progress lines. All steps share one timer, so that many short steps also print a line."""

    written: float = field(default_factory=monotonic)

    def track(self, items: Sequence[T], description: str) -> Iterator[T]:
        start = monotonic()
        for done, item in enumerate(items):
            if done and (now := monotonic()) - self.written >= LINE_SECONDS and now - start >= 1:
                left = timedelta(seconds=round((now - start) / done * (len(items) - done)))
                stderr.print(f"{description}: {done:,} of {len(items):,}, about {left} left")
                self.written = now
            yield item


_log = _Log()


def track(items: Sequence[T], description: str) -> Iterator[T]:
    """Yield `items` and show a temporary progress bar, or write progress lines to the log."""
    if not stderr.is_terminal:
        yield from _log.track(items, description)
        return
    with Progress(console=stderr, transient=True, speed_estimate_period=300) as progress:
        yield from progress.track(items, description=description)
