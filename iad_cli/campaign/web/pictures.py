"""The pictures that the pages show. Each is encoded afresh, upright and with no EXIF."""

from asyncio import wrap_future
from pathlib import Path

import numpy as np
from PIL import Image

from iad_cli.campaign.images.decoding import Decoder
from iad_cli.core.arrays import Floats
from iad_cli.core.limits import LARGE_IMAGE_PIXELS
from iad_cli.core.records import Images
from iad_cli.datasets.images.reading import read_format
from iad_cli.engine.annotations import Box
from iad_cli.reporting.crops import outline, to_jpeg

MAX_SIDE, MASK_SIDE, THUMBNAIL_SIDE = 3000, 640, 400
"""A picture has at most this many pixels a side. A page that zooms in asks for a window of it."""


class Pictures:
    """Makes JPEGs of a job's images, in the `decoder`'s threads."""

    def __init__(self, decoder: Decoder) -> None:
        self._decoder = decoder

    async def photo(
        self, images: Images, index: int, window: Box | None = None, side: int = MAX_SIDE
    ) -> bytes:
        """Return an image, or its `window`, which is in the pixels of its boxes."""
        path, size = images.file(index), images.sizes[index]
        return await wrap_future(self._decoder.submit(path, self._photo, path, size, window, side))

    async def crop(self, images: Images, index: int, counts: str) -> bytes:
        """Return a square round a mask, with its outline."""
        path, size = images.file(index), images.sizes[index]
        return await wrap_future(self._decoder.submit(path, self._crop, path, size, counts))

    def _photo(self, path: Path, size: Floats, window: Box | None, side: int) -> bytes:
        if window is None:
            image = self._decoder.reduced(path, size, side)
            image.thumbnail((side, side))
            return to_jpeg(image, 90)
        # A wide window of a large JPEG needs no more than a reduced decoding.
        needed = side * size.max() / max(window[2] - window[0], window[3] - window[1], 1)
        is_wide = (
            2 * needed <= size.max()
            and size.prod() > LARGE_IMAGE_PIXELS
            and read_format(path) == "JPEG"
        )
        image = (
            self._decoder.reduced(path, size, int(needed) + 1)
            if is_wide
            else self._decoder.recent(path, size)
        )
        return to_jpeg(
            _cut(image, np.array(window) * np.tile(np.array(image.size) / size, 2), side), 95
        )

    def _crop(self, path: Path, size: Floats, counts: str) -> bytes:
        image = self._decoder.recent(path, size)
        return to_jpeg(outline(image, counts, size, "#ffea00", MASK_SIDE, 0.35), 90)


def _cut(image: Image.Image, window: Floats, side: int) -> Image.Image:
    """Reduce while cutting, so that a large window is never copied whole."""
    low = window[:2].round().clip(0, np.array(image.size) - 1)
    high = window[2:].round().clip(low + 1, image.size)
    width, height = ((high - low) * min(side / (high - low).max(), 1)).round().clip(1).tolist()
    return image.resize((int(width), int(height)), box=(*low, *high), reducing_gap=2)
