"""The strong detector's run over a dataset: each shard's proposals are a cache entry."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from iad_cli.core.records import Pairs
from iad_cli.core.tensors import read_tensors, write_tensors
from iad_cli.detectors.settings import StrongSettings
from iad_cli.stages.cache import Cache
from iad_cli.stages.pixels import ARRAYS, Found, PixelRun, flatten
from iad_cli.stages.shards import Shard

if TYPE_CHECKING:
    from iad_cli.detectors.strong import StrongDetector


class StrongRun(PixelRun):
    def __init__(self, settings: StrongSettings, pairs: Pairs, cache: Cache) -> None:
        super().__init__(settings.model, pairs, cache)
        self.settings = settings

    @cached_property
    def detector(self) -> "StrongDetector":
        from iad_cli.detectors.strong import StrongDetector

        return StrongDetector(self.settings, self.pairs.classes, self.pairs.label)

    def process(self, shard: Shard) -> Path:
        own = self.pairs_of(shard.images[0], shard.images[-1])
        position, label = self.pairs.image[own] - shard.images[0], self.pairs.label[own]

        def build(folder: Path) -> None:
            faults: dict[str, str] = {}
            found: list[Found] = []
            for index, image in shard.read(faults):
                (asked,) = (position == index).nonzero()
                if len(asked):
                    found.append((asked, *self.detector.propose(image, label[asked])))
            write_tensors(folder / ARRAYS, flatten(found), faults)

        asking = [position.tolist(), label.tolist(), self.pairs.classes]
        inputs = [self.settings.recipe(), self.model_key, shard.key, asking]
        return self.cache.fetch("boxes", inputs, self.describe(shard), build) / ARRAYS

    def propose(self, files: list[Path]) -> list[Found]:
        found = []
        for shard, file in zip(self.shards, files, strict=True):
            rows, _ = read_tensors(file)
            own = self.pairs_of(shard.images[0], shard.images[-1])
            found.append((own[rows["pair"]], rows["boxes"][:, None], rows["scores"][:, None]))
        return found
