"""Work on a dataset's pixels, chunk by chunk: cached, resumable, and split into shards."""

from abc import ABC, abstractmethod
from functools import cached_property
from pathlib import Path

from iad_cli.core.errors import IadError, some_of
from iad_cli.core.progress import track
from iad_cli.core.records import Images
from iad_cli.detectors.chunks import Chunk, make_chunks
from iad_cli.storage.cache import Cache
from iad_cli.storage.files import digest, digest_path
from iad_cli.storage.tensors import read_header

ARRAYS = "arrays.safetensors"


def model_key(model: str) -> str:
    """Know a model in a folder by its files, and one on the Hub by its name."""
    return digest_path(Path(model)) if Path(model).is_dir() else model


class ChunkRun(ABC):
    def __init__(self, model: str, images: Images, cache: Cache) -> None:
        self.images, self.cache = images, cache
        self.notes: list[str] = []
        self.chunks = make_chunks(images)
        self.model_key = model_key(model)
        self.key = digest(self.model_key, [chunk.key for chunk in self.chunks])

    @abstractmethod
    def process(self, chunk: Chunk) -> Path:
        """Do the slow work on a chunk's pixels, unless it is cached, and return its file.

        The file's header is the chunk's faults: see `Chunk.read`.
        """

    def process_all(self, shard: int = 0, shards: int = 1) -> list[Path]:
        """Process every chunk, or those of one among several shards."""
        chunks = self.chunks[shard::shards]
        return [self.process(chunk) for chunk in track(chunks, "Looking at the images")]

    @cached_property
    def files(self) -> list[Path]:
        return self.process_all()

    def report_unread(self, consequence: str = "whose boxes are drawn") -> None:
        names = self.images.names
        unread = [
            f"{names[chunk.images[int(position)]]} ({reason})"
            for chunk, file in zip(self.chunks, self.files, strict=True)
            for position, reason in read_header(file).items()
        ]
        if len(unread) == len(names):
            raise IadError(f"No image can be read: {some_of(unread, 2)}.")
        if unread:
            count = f"Unreadable images, {consequence}: {len(unread):,}."
            self.notes.append(f"{count} {some_of(unread)}.")

    def describe(self, chunk: Chunk) -> str:
        names = self.images.names
        return f"{names[chunk.images[0]]} to {names[chunk.images[-1]]}"
