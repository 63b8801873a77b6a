"""Outputs of the frozen pretrained models for each image, in a disk cache of limited size.

The cache has its own module, so that editing the detector keeps it valid.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from math import ceil
from pathlib import Path

import numpy as np
from PIL import Image

from iad_cli.core.arrays import Floats
from iad_cli.detectors.chunks import ARRAYS, ImageReader
from iad_cli.detectors.fewshot.frozen import SIDE, FrozenModels
from iad_cli.storage.tensors import Tensors, read_tensors, write_tensors

STAGE = "encodings"
OVERLAP = 0.2
"""Neighbouring tiles share this much of their side."""
QUERIES = 50
"""The number of boxes kept from the pretrained detector."""


@dataclass(frozen=True)
class View:
    """A whole image, or one tile of it, stretched to a square.

    Attributes:
        window: (4,) is its box, in fractions of the image.
        pixels: (SIDE, SIDE, 3) holds its colours, as bytes.
        patches: (GRID, GRID, D) holds the backbone's features, in half precision.
    """

    window: Floats
    pixels: np.ndarray
    patches: Floats


@dataclass(frozen=True)
class Queries:
    """A pretrained detector's Q most confident boxes in an image, of any class.

    Attributes:
        boxes: (Q, 4) holds them in fractions of the image.
        objectness: (Q,) is the probability of an object of any class that the model knows.
        states: (Q, D) holds the decoder's output, in half precision.
    """

    boxes: Floats
    objectness: Floats
    states: Floats


def tile_windows(size: Floats, zoom: int) -> Floats:
    """Return the (V, 4) windows that put `zoom` tiles along the longer side of an image."""
    if zoom == 1:
        return np.array([[0.0, 0, 1, 1]])
    sides = np.minimum(size.max() / (zoom - OVERLAP * (zoom - 1)) / size, 1)
    xs, ys = (np.linspace(0, 1 - s, 1 + ceil((1 / s - 1) / (1 - OVERLAP) - 0.05)) for s in sides)
    corners = np.array([[x, y] for y in ys for x in xs])
    return np.hstack([corners, corners + sides])


class Encodings:
    """Encodings that are computed on first use. No more are stored once they take `limit` bytes.

    Attributes:
        uncached: The number of encodings that were not stored, because the cache was full.
    """

    def __init__(self, reader: ImageReader, models: FrozenModels, limit: float) -> None:
        self.reader, self.images, self.models, self.limit = reader, reader.images, models, limit
        self.cache, self.uncached = models.cache, 0
        self._checked: set[Path] = set()

    def views(self, image: int, zoom: int) -> list[View]:
        """Return an image's tiles at a zoom, or the whole at zoom 1; none if it is unreadable."""
        windows = tile_windows(self.images.sizes[image], zoom)

        def encode(photo: Image.Image) -> Tensors:
            boxes = (windows * np.tile(photo.size, 2)).clip(0, np.tile(photo.size, 2))
            tiles = [photo.resize((SIDE, SIDE), Image.Resampling.BICUBIC, (*b,)) for b in boxes]
            return {
                "pixels": np.stack([np.asarray(tile) for tile in tiles]),
                "patches": np.stack([self.models.embed(tile) for tile in tiles]),
            }

        found = self._fetch(image, [*self.models.backbone_key, zoom], encode, zoom)
        if found is None:
            return []
        arrays = zip(windows, found["pixels"], found["patches"], strict=True)
        return [View(*map(np.copy, view)) for view in arrays]  # one tile must not keep the rest

    def queries(self, image: int) -> Queries | None:
        """Return the pretrained detector's boxes in an image, or None if it is unreadable."""

        def encode(photo: Image.Image) -> Tensors:
            boxes, probability, states = self.models.detector(photo)
            objectness = probability.sum(axis=1).clip(0, 1)
            best = np.argsort(-objectness, kind="stable")[:QUERIES]
            return vars(Queries(boxes[best], objectness[best], states[best].astype(np.float16)))

        found = self._fetch(image, [*self.models.detector_key, "queries"], encode)
        return Queries(**found) if found else None

    def _fetch(
        self,
        image: int,
        what: list[object],
        encode: Callable[[Image.Image], Tensors],
        zoom: int = 1,
    ) -> Tensors | None:
        def build(folder: Path) -> None:
            write_tensors(folder / ARRAYS, fresh or encode(self.reader.open(image, side)))

        side, size = 4 * SIDE * zoom, self.images.sizes[image].tolist()
        fresh: Tensors | None = None
        inputs = [*what, self.reader.digest(image), size]
        entry = self.cache.locate(STAGE, inputs, build)
        if not entry.exists():
            if (photo := self.reader.read(image, side)) is None:
                return None
            fresh = encode(photo)
            nbytes = sum(array.nbytes for array in fresh.values())
            if self._stored + nbytes > self.limit:
                self.uncached += 1
                return fresh
            self._stored += nbytes
        if fresh or entry not in self._checked:
            self._checked.add(self.cache.fetch(STAGE, inputs, self.images.names[image], build))
        return fresh or read_tensors(entry / ARRAYS)[0]

    @cached_property
    def _stored(self) -> int:
        """Return the size in bytes of all jobs' encodings, when this job first adds one."""
        stored = f"{STAGE}/{'?' * 32}/{ARRAYS}"  # not those that are being written
        return sum(file.stat().st_size for file in self.cache.root.glob(stored))
