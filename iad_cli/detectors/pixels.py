"""Base classes for detectors that run on the images, chunk by chunk."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from annotated_types import Interval
from PIL import Image

from iad_cli.core.arrays import Floats, Ints
from iad_cli.core.boxes import scale_to_pixels
from iad_cli.core.records import Detected, Proposals
from iad_cli.core.settings import Count
from iad_cli.detectors.base import Detector, DetectorSettings, Request
from iad_cli.detectors.chunks import ARRAYS, Chunk, ChunkedWork, model_key
from iad_cli.storage.files import digest
from iad_cli.storage.tensors import Tensors, read_tensors

Found = tuple[Ints, Floats, Floats]
"""L pairs, their (L, K, 4) boxes in fractions of the image, and their (L, K) scores."""

Precision = Literal["auto", "bfloat16", "float32"]
ShortSide = Annotated[int, Interval(ge=32, le=4096)]


@dataclass
class ModelSettings(DetectorSettings):
    model: str = ""
    """A model's name on the Hugging Face Hub, or its folder."""
    precision: Precision = "auto"
    """`auto` is bfloat16 on hardware that is fast at it, and float32 elsewhere."""
    proposals: Count = 30
    """The maximum number of proposals per pair."""


class PixelDetector(Detector, ChunkedWork):
    def __init__(self, settings: Any, request: Request) -> None:
        super().__init__(settings, request)
        self.images, self.cache = request.pairs.images, request.cache
        self.notes: list[str] = []

    def find(self) -> list[Found]:
        """Return all boxes. By default each chunk's file holds `flatten_found` of its pairs."""
        found = []
        for chunk, file in zip(self.chunks, self.files, strict=True):
            rows, _ = read_tensors(file)  # the file counts the chunk's pairs from 0
            pairs = self.pairs_in(chunk)[rows["pair"]]
            found.append((pairs, rows["boxes"][:, None], rows["scores"][:, None]))
        return found

    def propose(self) -> Detected:
        unreadable = self.note_unreadable("whose boxes are drawn")
        proposals = self.collect(self.find())
        return Detected(proposals, (*self.notes, *unreadable))

    @cached_property
    def weights_key(self) -> str:
        """Identify the contents of the weights. The settings only give their name."""
        return model_key(self.settings.model)

    def fingerprint(self) -> str:
        return digest(self.weights_key, [chunk.key for chunk in self.chunks])

    @property
    def origin(self) -> str:
        return f"made from the images with {self.settings.model}"

    def collect(self, found: list[Found]) -> Proposals:
        pair, fractions, scores = flatten_found(found).values()
        sizes = self.pairs.sizes
        boxes = scale_to_pixels(fractions, sizes[pair])
        # The digits that are rounded off are noise, and would triple the tables' size.
        return Proposals.collect(sizes, pair, boxes.round(1), scores.round(5))

    def pairs_of(self, image: int) -> Ints:
        return np.arange(*self.pairs.image.searchsorted([image, image + 1]))

    def pairs_in(self, chunk: Chunk) -> Ints:
        return np.arange(*self.pairs.image.searchsorted([chunk.images[0], chunk.images[-1] + 1]))


class OneStepDetector(PixelDetector):
    """A detector that runs on one image at a time. Each chunk's boxes are cached."""

    @abstractmethod
    def look(self, image: Image.Image, labels: Ints) -> tuple[Floats, Floats]:
        """Return (L, K, 4) boxes in fractions and (L, K) scores for L of the dataset's classes."""

    def process(self, chunk: Chunk) -> Path:
        pairs = self.pairs_in(chunk)
        position, label = self.pairs.image[pairs] - chunk.images[0], self.pairs.label[pairs]

        def build(folder: Path) -> None:
            found: list[Found] = []
            for index, image in chunk.read():
                (asked,) = (position == index).nonzero()
                if len(asked):
                    found.append((asked, *self.look(image, label[asked])))
            chunk.write(folder, flatten_found(found))

        query_key = [position.tolist(), label.tolist(), self.pairs.classes]
        inputs = [
            self.settings.kind,
            self.settings.recipe(),
            self.weights_key,
            chunk.key,
            query_key,
        ]
        return self.cache.fetch("boxes", inputs, chunk.about, build, self) / ARRAYS


def flatten_found(found: list[Found]) -> Tensors:
    """Return one row per proposal."""
    return {
        "pair": np.concatenate([np.zeros(0, int), *(p.repeat(s.shape[1]) for p, _, s in found)]),
        "boxes": np.concatenate([np.zeros((0, 4)), *(b.reshape(-1, 4) for _, b, _ in found)]),
        "scores": np.concatenate([np.zeros(0), *(s.ravel() for _, _, s in found)]),
    }
