"""What the built-in detectors' runs share: chunks of images in, proposals in pixels out."""

from abc import ABC, abstractmethod
from functools import cached_property
from pathlib import Path

import numpy as np

from iad_cli.core.arrays import Floats, Ints
from iad_cli.core.boxes import scale_to_pixels
from iad_cli.core.errors import IadError, some_of
from iad_cli.core.files import digest, digest_path
from iad_cli.core.progress import track
from iad_cli.core.records import Detected, Pairs, Proposals
from iad_cli.core.tensors import Tensors, read_header
from iad_cli.stages.cache import Cache
from iad_cli.stages.chunks import Chunk, make_chunks

ARRAYS = "arrays.safetensors"

Found = tuple[Ints, Floats, Floats]
"""L pairs, their (L, K, 4) boxes in fractions of the image's size, and their (L, K) scores."""


class PixelRun(ABC):
    """A built-in detector's work on one dataset. It receives image-level labels, and no box."""

    def __init__(self, model: str, pairs: Pairs, cache: Cache) -> None:
        self.pairs, self.cache = pairs, cache
        self.notes: list[str] = []
        self.chunks = make_chunks(pairs.images)
        self.model_key = digest_path(Path(model)) if Path(model).is_dir() else model
        self.key = digest(self.model_key, [chunk.key for chunk in self.chunks])

    @abstractmethod
    def process(self, chunk: Chunk) -> Path:
        """Do the slow work on a chunk's pixels, unless it is cached, and return its file.

        The file's header is the chunk's faults: see `Chunk.read`.
        """

    @abstractmethod
    def propose(self, files: list[Path]) -> list[Found]:
        """Turn every chunk's file into proposals."""

    def process_all(self, shard: int = 0, shards: int = 1) -> list[Path]:
        """Process every chunk, or those of one among several shards."""
        chunks = self.chunks[shard::shards]
        return [self.process(chunk) for chunk in track(chunks, "Looking at the images")]

    @cached_property
    def files(self) -> list[Path]:
        return self.process_all()

    def detect(self) -> Detected:
        self.report_unread()
        return Detected(self.collect(self.propose(self.files)), tuple(self.notes))

    def report_unread(self) -> None:
        names = self.pairs.images.names
        unread = [
            f"{names[chunk.images[int(position)]]} ({reason})"
            for chunk, file in zip(self.chunks, self.files, strict=True)
            for position, reason in read_header(file).items()
        ]
        if len(unread) == len(names):
            raise IadError(f"No image can be read: {some_of(unread, 2)}.")
        if unread:
            count = f"Unreadable images, whose boxes are drawn: {len(unread):,}."
            self.notes.append(f"{count} {some_of(unread)}.")

    def collect(self, found: list[Found]) -> Proposals:
        pair, fractions, scores = flatten(found).values()
        sizes = self.pairs.sizes
        boxes = scale_to_pixels(fractions, sizes[pair])
        # The digits that are rounded off are noise, and would treble the tables' size.
        return Proposals.collect(sizes, pair, boxes.round(1), scores.round(5))

    def pairs_of(self, first_image: int, last_image: int) -> Ints:
        return np.arange(*np.searchsorted(self.pairs.image, [first_image, last_image + 1]))

    def describe(self, chunk: Chunk) -> str:
        names = self.pairs.images.names
        return f"{names[chunk.images[0]]} to {names[chunk.images[-1]]}"


def flatten(found: list[Found]) -> Tensors:
    """Return a row a proposal."""
    return {
        "pair": np.concatenate([np.zeros(0, int), *(p.repeat(s.shape[1]) for p, _, s in found)]),
        "boxes": np.concatenate([np.zeros((0, 4)), *(b.reshape(-1, 4) for _, b, _ in found)]),
        "scores": np.concatenate([np.zeros(0), *(s.ravel() for _, _, s in found)]),
    }
