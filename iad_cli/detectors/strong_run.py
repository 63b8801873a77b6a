"""The strong detector's run over a dataset: each chunk's proposals are a cache entry."""

from abc import abstractmethod
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from PIL import Image

from iad_cli.core.arrays import Floats, Ints
from iad_cli.core.records import Pairs
from iad_cli.detectors.chunk_run import ARRAYS
from iad_cli.detectors.chunks import Chunk
from iad_cli.detectors.pixels import Found, PixelRun, flatten
from iad_cli.detectors.settings import ModelSettings, StrongSettings
from iad_cli.storage.cache import Cache
from iad_cli.storage.tensors import read_tensors, write_tensors

if TYPE_CHECKING:
    from iad_cli.detectors.strong import StrongDetector


class BoxRun(PixelRun):
    """Of a detector that goes from an image to boxes in one step."""

    def __init__(self, settings: ModelSettings, pairs: Pairs, cache: Cache) -> None:
        super().__init__(settings.model, pairs, cache)
        self.settings = settings

    @abstractmethod
    def look(self, image: Image.Image, labels: Ints) -> tuple[Floats, Floats]:
        """Return (L, K, 4) boxes in fractions and (L, K) scores for L of the dataset's classes."""

    def process(self, chunk: Chunk) -> Path:
        own = self.pairs_of(chunk.images[0], chunk.images[-1])
        position, label = self.pairs.image[own] - chunk.images[0], self.pairs.label[own]

        def build(folder: Path) -> None:
            faults: dict[str, str] = {}
            found: list[Found] = []
            for index, image in chunk.read(faults):
                (asked,) = (position == index).nonzero()
                if len(asked):
                    found.append((asked, *self.look(image, label[asked])))
            write_tensors(folder / ARRAYS, flatten(found), faults)

        asking = [position.tolist(), label.tolist(), self.pairs.classes]
        inputs = [self.settings.recipe(), self.model_key, chunk.key, asking]
        return self.cache.fetch("boxes", inputs, self.describe(chunk), build) / ARRAYS

    def propose(self, files: list[Path]) -> list[Found]:
        found = []
        for chunk, file in zip(self.chunks, files, strict=True):
            rows, _ = read_tensors(file)
            own = self.pairs_of(chunk.images[0], chunk.images[-1])
            found.append((own[rows["pair"]], rows["boxes"][:, None], rows["scores"][:, None]))
        return found


class StrongRun(BoxRun):
    settings: StrongSettings

    @cached_property
    def detector(self) -> "StrongDetector":
        from iad_cli.detectors.strong import StrongDetector

        return StrongDetector(self.settings, self.pairs.classes, self.pairs.label)

    def look(self, image: Image.Image, labels: Ints) -> tuple[Floats, Floats]:
        return self.detector.propose(image, labels)
