"""The images of a dataset in chunks, the unit in which work on pixels is cached and resumed."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from iad_cli.core.arrays import Floats, Ints
from iad_cli.core.errors import IadError, some_of
from iad_cli.core.records import Images
from iad_cli.datasets.images import locate_images, read_image
from iad_cli.storage.files import digest, digest_path

MAX_CHUNK_IMAGES = 50
MIN_CHUNKS = 100
"""A small dataset gets small chunks, so that it too can be spread over many shards."""


@dataclass(frozen=True)
class Chunk:
    images: Ints
    """Indices into the dataset's images."""
    files: list[Path | None]
    sizes: Floats
    key: str
    """A digest of the files' contents and annotated sizes."""

    def read(self, faults: dict[str, str]) -> Iterator[tuple[int, Image.Image]]:
        """Yield each image with its position in the chunk, or note in `faults` why not."""
        for position, (file, size) in enumerate(zip(self.files, self.sizes, strict=True)):
            try:
                if file is None:
                    raise IadError("no such file")
                yield position, read_image(file, size)
            except IadError as error:
                faults[str(position)] = str(error).rstrip(".")


def make_chunks(images: Images) -> list[Chunk]:
    files = locate_images(images.names, images.folder)
    if not any(files):
        raise IadError(
            f"This detector needs the images {some_of(images.names, 3)}, and finds none"
            f"{f' in {images.folder}' if images.folder else ''}. Set dataset.images to their"
            " folder, or bring detections with detector=file detector.path=PATH."
        )
    chunks = []
    length = int(np.clip(len(files) // MIN_CHUNKS, 1, MAX_CHUNK_IMAGES))
    for start in range(0, len(files), length):
        part = slice(start, start + length)
        key = digest([_digest_image(file) for file in files[part]], images.sizes[part])
        chunks.append(Chunk(np.arange(len(files))[part], files[part], images.sizes[part], key))
    return chunks


def _digest_image(file: Path | None) -> str | None:
    try:
        return digest_path(file) if file else None
    except OSError:
        return None
