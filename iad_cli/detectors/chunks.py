"""Work on a dataset's pixels is done in chunks, so that it is cached, resumed and sharded."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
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
from iad_cli.storage.tensors import read_header

ARRAYS = "arrays.safetensors"
MAX_CHUNK_IMAGES = 50
MIN_CHUNKS = 100
"""A small dataset gets small chunks, so that it too can be spread over many shards."""


@dataclass(frozen=True)
class Chunk:
    """A chunk is a run of consecutive images of a dataset."""

    images: Ints
    files: list[Path | None]
    sizes: Floats
    digests: list[str | None]
    """Each is of a file's contents, or None if the file cannot be opened."""
    about: str

    @property
    def key(self) -> str:
        return digest(self.digests, self.sizes)

    def read(self, faults: dict[str, str]) -> Iterator[tuple[int, Image.Image]]:
        """Yield each image with its position in the chunk, or note in `faults` why not."""
        for position, (file, size) in enumerate(zip(self.files, self.sizes, strict=True)):
            try:
                if file is None:
                    raise IadError("no such file")
                yield position, read_image(file, size)
            except IadError as error:
                faults[str(position)] = str(error).rstrip(".")


class ChunkedWork(ABC):
    """A subclass says what is done to one chunk."""

    images: Images

    @abstractmethod
    def process(self, chunk: Chunk) -> Path:
        """Do the slow work on a chunk's pixels, unless it is cached, and return its file.

        The file's header holds the chunk's faults, as `Chunk.read` notes them.
        """

    @cached_property
    def chunks(self) -> list[Chunk]:
        return make_chunks(self.images)

    @cached_property
    def files(self) -> list[Path]:
        return self.process_all()

    def process_all(self, shard: int = 0, shards: int = 1) -> list[Path]:
        """Process every chunk, or those of one among several shards."""
        chunks = self.chunks[shard::shards]
        return [self.process(chunk) for chunk in track(chunks, "Looking at the images")]

    def note_unreadable(self, consequence: str) -> list[str]:
        """Return notes on the images that cannot be read or are cut short, if there are any."""
        names = self.images.names
        unread = [
            f"{names[chunk.images[int(position)]]} ({reason})"
            for chunk, file in zip(self.chunks, self.files, strict=True)
            for position, reason in read_header(file).items()
        ]
        cut = tell_cut_short(file for chunk in self.chunks for file in chunk.files)
        return tell_unreadable(unread, len(names), consequence) + cut


def tell_unreadable(unread: list[str], images: int, consequence: str) -> list[str]:
    """Return a note on the `unread` among so many images. It is an error if that is all of them."""
    if len(unread) == images:
        raise IadError(f"No image can be read: {some_of(unread, 2)}.")
    note = f"Unreadable images, {consequence}: {len(unread):,}. {some_of(unread)}."
    return [note] if unread else []


def find_files(images: Images) -> list[Path | None]:
    """Return each image's file. It is an error if none is there."""
    files = locate_images(images.names, images.folder)
    if not any(files):
        raise IadError(
            f"This detector needs the images {some_of(images.names, 3)}, and finds none"
            f"{f' in {images.folder}' if images.folder else ''}. Set dataset.images to their"
            " folder, or bring detections with detector=file detector.path=PATH."
        )
    return files


def make_chunks(images: Images) -> list[Chunk]:
    files, chunks = find_files(images), []
    length = int(np.clip(len(files) // MIN_CHUNKS, 1, MAX_CHUNK_IMAGES))
    for start in range(0, len(files), length):
        part = slice(start, start + length)
        indices, digests = np.arange(len(files))[part], list(map(digest_image, files[part]))
        about = f"{images.names[indices[0]]} to {images.names[indices[-1]]}"
        chunks.append(Chunk(indices, files[part], images.sizes[part], digests, about))
    return chunks


def model_key(model: str) -> str:
    """Know a model in a folder by its files, and one on the Hub by its name."""
    return digest_path(Path(model)) if Path(model).is_dir() else model


def digest_image(file: Path | None) -> str | None:
    try:
        return digest_path(file) if file else None
    except OSError:
        return None
