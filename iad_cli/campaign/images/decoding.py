"""The threads in which the server decodes images, within a bound on memory."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from PIL import Image

from iad_cli.core.arrays import Floats
from iad_cli.core.errors import IadError
from iad_cli.core.limits import LARGE_IMAGE_PIXELS
from iad_cli.datasets.images.reading import read_image, read_size

T = TypeVar("T")

THREADS, RECENT = 2, 3
"""How many images of ordinary size are decoded at once, and how many stay in memory."""


class NoMemoryError(IadError):
    """The machine could not spare the memory to decode an image."""


class Decoder:
    """Runs work that decodes an image. Large images take turns, and one of them at most is kept.

    A large image takes up to 10 bytes a pixel while it is decoded, which is 1.7 GB at the limit on
    pixels. The others take up to 0.8 GB together.
    """

    def __init__(self) -> None:
        self._ordinary, self._large = ThreadPoolExecutor(THREADS), ThreadPoolExecutor(1)
        self._recent = lru_cache(RECENT)(_read), lru_cache(1)(_read)
        self._kept: Path | None = None

    def submit(self, path: Path, work: Callable[..., T], *arguments: Any) -> Future[T]:
        """Queue `work`, which decodes the image at `path` and no other."""
        if is_large(path):
            return self._large.submit(self._run_large, path, work, arguments)
        return self._ordinary.submit(_run, path, work, arguments)

    def reduced(self, path: Path, size: Floats, side: int) -> Image.Image:
        """Return an image with at least this longer `side`, for submitted work."""
        if is_large(path):
            self._recent[True].cache_clear()
        return read_image(path, size, side)

    def recent(self, path: Path, size: Floats) -> Image.Image:
        """Return an image at full resolution, for submitted work. Panning asks for it often."""
        return self._recent[is_large(path)](path, *size.tolist())

    def _run_large(self, path: Path, work: Callable[..., T], arguments: tuple[Any, ...]) -> T:
        if path != self._kept:
            self._recent[True].cache_clear()
        self._kept = path
        return _run(path, work, arguments)


def is_large(path: Path) -> bool:
    try:
        width, height = read_size(path)
    except IadError:
        return False
    return width * height > LARGE_IMAGE_PIXELS


def _read(path: Path, width: float, height: float) -> Image.Image:
    return read_image(path, np.array([width, height]))


def _run(path: Path, work: Callable[..., T], arguments: tuple[Any, ...]) -> T:
    try:
        return work(*arguments)
    except MemoryError:
        raise NoMemoryError(f"The server has too little memory to decode {path.name}.") from None
