"""Progress and the time left show as a bar in a terminal, and as a line now and then in a log."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from time import monotonic
from typing import TypeVar

from rich.console import Console
from rich.progress import Progress

T = TypeVar("T")

LINE_SECONDS = 60
"""A log gets a line at most so often, from whichever step is then at work."""

stderr = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)


@dataclass
class _Log:
    """All steps share it, so that many short ones are heard from as one long one is."""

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
    """Yield `items` under a bar that goes away when they end, or with lines in the log."""
    if not stderr.is_terminal:
        yield from _log.track(items, description)
        return
    with Progress(console=stderr, transient=True, speed_estimate_period=300) as progress:
        yield from progress.track(items, description=description)
