"""What the built-in detectors' runs share: chunks of images in, proposals in pixels out."""

from abc import abstractmethod
from pathlib import Path

import numpy as np

from iad_cli.core.arrays import Floats, Ints
from iad_cli.core.boxes import scale_to_pixels
from iad_cli.core.records import Detected, Pairs, Proposals
from iad_cli.detectors.chunk_run import ChunkRun
from iad_cli.storage.cache import Cache
from iad_cli.storage.tensors import Tensors

Found = tuple[Ints, Floats, Floats]
"""L pairs, their (L, K, 4) boxes in fractions of the image's size, and their (L, K) scores."""


class PixelRun(ChunkRun):
    """A built-in detector's work on one dataset. It receives image-level labels, and no box."""

    def __init__(self, model: str, pairs: Pairs, cache: Cache) -> None:
        super().__init__(model, pairs.images, cache)
        self.pairs = pairs

    @abstractmethod
    def propose(self, files: list[Path]) -> list[Found]:
        """Turn every chunk's file into proposals."""

    def detect(self) -> Detected:
        self.report_unread()
        return Detected(self.collect(self.propose(self.files)), tuple(self.notes))

    def collect(self, found: list[Found]) -> Proposals:
        pair, fractions, scores = flatten(found).values()
        sizes = self.pairs.sizes
        boxes = scale_to_pixels(fractions, sizes[pair])
        # The digits that are rounded off are noise, and would treble the tables' size.
        return Proposals.collect(sizes, pair, boxes.round(1), scores.round(5))

    def pairs_of(self, first_image: int, last_image: int) -> Ints:
        return np.arange(*np.searchsorted(self.pairs.image, [first_image, last_image + 1]))


def flatten(found: list[Found]) -> Tensors:
    """Return a row a proposal."""
    return {
        "pair": np.concatenate([np.zeros(0, int), *(p.repeat(s.shape[1]) for p, _, s in found)]),
        "boxes": np.concatenate([np.zeros((0, 4)), *(b.reshape(-1, 4) for _, b, _ in found)]),
        "scores": np.concatenate([np.zeros(0), *(s.ravel() for _, _, s in found)]),
    }
