"""Slow work on a dataset's images, split into chunks to cache, resume and shard it."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from PIL import Image

from iad_cli.core.arrays import Floats, Ints
from iad_cli.core.errors import IadError, some_of
from iad_cli.core.progress import track
from iad_cli.core.records import Images
from iad_cli.datasets.images.files import locate_images, tell_cut_short
from iad_cli.datasets.images.reading import read_image
from iad_cli.storage.files import digest, digest_path
from iad_cli.storage.tensors import Tensors, read_header, write_tensors

ARRAYS = "arrays.safetensors"
MAX_CHUNK_IMAGES = 50
MIN_CHUNKS = 100
"""A small dataset gets small chunks, so that it can still be spread over many shards."""


class ImageReader:
    """Reader of a dataset's image files, by index. No file is opened before it is needed.

    Attributes:
        faults: The reason for each image that `read` could not read.
    """

    def __init__(self, images: Images) -> None:
        self.images, self.files = images, locate_images(images.names, images.folder)
        self.faults: dict[int, str] = {}
        self._digests: dict[int, str | None] = {}
        if not any(self.files):
            raise IadError(
                f"This detector needs the images {some_of(images.names, 3)}, and finds none"
                f"{f' in {images.folder}' if images.folder else ''}. Set dataset.images to their"
                " folder, or bring detections with detector=file detector.path=PATH."
            )

    def digest(self, image: int) -> str | None:
        """Return the digest of an image's file, or None if the file cannot be opened."""
        if image not in self._digests:
            try:
                file = self.files[image]
                self._digests[image] = digest_path(file) if file else None
            except OSError:
                self._digests[image] = None
        return self._digests[image]

    def open(self, image: int, side: int | None = None) -> Image.Image:
        """Return an image in RGB, or raise. A large JPEG may be reduced to this longer `side`."""
        if (file := self.files[image]) is None:
            raise IadError("no such file")
        return read_image(file, self.images.sizes[image], side)

    def read(self, image: int, side: int | None = None) -> Image.Image | None:
        """Like `open`, but record a failure in `faults` and return None."""
        try:
            return self.open(image, side)
        except IadError as error:
            self.faults[image] = str(error).rstrip(".")
            return None


@dataclass(frozen=True)
class Chunk:
    """Consecutive images of a dataset, which share one cache entry."""

    reader: ImageReader
    images: Ints

    @property
    def sizes(self) -> Floats:
        return self.reader.images.sizes[self.images]

    @cached_property
    def key(self) -> str:
        return digest([self.reader.digest(image) for image in self.images.tolist()], self.sizes)

    @property
    def about(self) -> str:
        names = self.reader.images.names
        return f"{names[self.images[0]]} to {names[self.images[-1]]}"

    def read(self) -> Iterator[tuple[int, Image.Image]]:
        """Yield each readable image with its position in the chunk."""
        for position, image in enumerate(self.images.tolist()):
            if photo := self.reader.read(image):
                yield position, photo

    def write(self, folder: Path, arrays: Tensors) -> None:
        """Write the chunk's cache file. The header says why any of its images was unreadable."""
        faults = self.reader.faults
        header = {str(at): faults[i] for at, i in enumerate(self.images.tolist()) if i in faults}
        write_tensors(folder / ARRAYS, arrays, header)


class ChunkedWork(ABC):
    """Base class for slow work on images. A subclass implements `process` for one chunk."""

    images: Images

    @abstractmethod
    def process(self, chunk: Chunk) -> Path:
        """Return the cache file of a chunk. If it is missing, make it with `Chunk.write`."""

    @cached_property
    def reader(self) -> ImageReader:
        return ImageReader(self.images)

    @cached_property
    def chunks(self) -> list[Chunk]:
        count = len(self.images.names)
        length = int(np.clip(count // MIN_CHUNKS, 1, MAX_CHUNK_IMAGES))
        parts = np.split(np.arange(count), range(length, count, length))
        return [Chunk(self.reader, images) for images in parts]

    @cached_property
    def files(self) -> list[Path]:
        return self.process_all()

    def process_all(self, shard: int = 0, shards: int = 1) -> list[Path]:
        """Process every chunk, or those of one among several shards."""
        chunks = self.chunks[shard::shards]
        return [self.process(chunk) for chunk in track(chunks, "Looking at the images")]

    def note_unreadable(self, consequence: str) -> list[str]:
        """Return notes on all unreadable or truncated images, from the chunks' cache files."""
        faults = {
            int(chunk.images[int(position)]): reason
            for chunk, file in zip(self.chunks, self.files, strict=True)
            for position, reason in read_header(file).items()
        }
        return self.note_faults(faults, consequence)

    def note_faults(self, faults: Mapping[int, str], consequence: str) -> list[str]:
        """Return notes on the `faults` and on truncated files. Raise if no image can be read."""
        names = self.images.names
        unread = [f"{names[image]} ({reason})" for image, reason in sorted(faults.items())]
        if len(unread) == len(names):
            raise IadError(f"No image can be read: {some_of(unread, 2)}.")
        note = f"Unreadable images, {consequence}: {len(unread):,}. {some_of(unread)}."
        return [note] * bool(unread) + tell_cut_short(self.reader.files)


def model_key(model: str) -> str:
    """Identify a model in a folder by its files, and a model on the Hub by its name."""
    return digest_path(Path(model)) if Path(model).is_dir() else model
