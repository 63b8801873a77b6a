"""The pictures that the pages show. Each is encoded afresh, upright and with no EXIF."""

from functools import lru_cache
from pathlib import Path

import numpy as np
from PIL import Image

from iad_cli.campaign.events import Box
from iad_cli.core.records import Images
from iad_cli.datasets.images import read_image
from iad_cli.reporting.crops import outline, to_jpeg

MAX_SIDE, MASK_SIDE, THUMBNAIL_SIDE = 3000, 640, 400
"""A picture has at most so many pixels a side. A page that zooms in asks for a window of it."""


def photo_of(images: Images, index: int, window: Box | None = None, side: int = MAX_SIDE) -> bytes:
    """Return an image as a JPEG, or its `window`, which is in the pixels of its boxes."""
    path, size = _path(images, index), images.sizes[index]
    if window:
        image = _recent(path, *size.tolist())
        image = _cut(image, np.array(window) * np.tile(np.array(image.size) / size, 2))
    else:
        image = read_image(path, size)
    image.thumbnail((side, side))
    return to_jpeg(image, 95 if window else 90)


def crop_of(images: Images, index: int, counts: str) -> bytes:
    """Return a square round a mask, with its outline, as a JPEG."""
    image = read_image(_path(images, index), size := images.sizes[index])
    return to_jpeg(outline(image, counts, size, "#ffea00", MASK_SIDE, 0.35), 90)


def _path(images: Images, index: int) -> Path:
    assert images.folder
    return images.folder / images.names[index]


@lru_cache(maxsize=3)
def _recent(path: Path, width: float, height: float) -> Image.Image:
    """Somebody who pans asks for many windows of one image."""
    return read_image(path, np.array([width, height]))


def _cut(image: Image.Image, window: np.ndarray) -> Image.Image:
    low = window[:2].round().clip(0, np.array(image.size) - 1)
    high = window[2:].round().clip(low + 1, image.size)
    return image.crop((*low.tolist(), *high.tolist()))
