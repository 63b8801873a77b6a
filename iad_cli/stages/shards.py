"""The images of a dataset in shards, the unit in which work on pixels is cached and resumed."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from iad_cli.core.arrays import Floats, Ints
from iad_cli.core.errors import IadError, some_of
from iad_cli.core.files import digest, digest_path
from iad_cli.core.records import Images
from iad_cli.datasets.images import locate_images, read_image

IMAGES_PER_SHARD = 50


@dataclass(frozen=True)
class Shard:
    images: Ints
    """Indices into the dataset's images."""
    files: list[Path | None]
    sizes: Floats
    key: str
    """A digest of the files' contents and annotated sizes."""

    def read(self, faults: dict[str, str]) -> Iterator[tuple[int, Image.Image]]:
        """Yield each image with its position in the shard, or note in `faults` why not."""
        for position, (file, size) in enumerate(zip(self.files, self.sizes, strict=True)):
            try:
                if file is None:
                    raise IadError("no such file")
                yield position, read_image(file, size)
            except IadError as error:
                faults[str(position)] = str(error).rstrip(".")


def make_shards(images: Images) -> list[Shard]:
    files = locate_images(images.names, images.folder)
    if not any(files):
        raise IadError(
            f"This detector needs the images, and {images.folder} has none of"
            f" {some_of(images.names, 3)}. Set dataset.images to their folder."
        )
    shards = []
    for start in range(0, len(files), IMAGES_PER_SHARD):
        part = slice(start, start + IMAGES_PER_SHARD)
        key = digest([_digest_image(file) for file in files[part]], images.sizes[part])
        shards.append(Shard(np.arange(len(files))[part], files[part], images.sizes[part], key))
    return shards


def _digest_image(file: Path | None) -> str | None:
    try:
        return digest_path(file) if file else None
    except OSError:
        return None
