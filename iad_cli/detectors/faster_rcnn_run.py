"""Faster R-CNN's run over a dataset. It proposes by the chunk, as the strong detector does."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np
from PIL import Image

from iad_cli.core.arrays import Floats, Ints
from iad_cli.core.errors import IadError
from iad_cli.core.records import Collected, Pairs, Proposals
from iad_cli.datasets.images import read_image
from iad_cli.detectors.faster_rcnn import Example, FasterRcnnDetector
from iad_cli.detectors.settings import FasterRcnnSettings
from iad_cli.detectors.strong_run import BoxRun
from iad_cli.detectors.trained import open_trained
from iad_cli.storage.cache import Cache
from iad_cli.storage.files import digest
from iad_cli.storage.tensors import Tensors


class FasterRcnnRun(BoxRun):
    settings: FasterRcnnSettings

    def __init__(
        self, settings: FasterRcnnSettings, pairs: Pairs, cache: Cache, labelled: bool = True
    ) -> None:
        self.trained = open_trained(settings, pairs, labelled) if settings.checkpoint else None
        super().__init__(self.trained.settings if self.trained else settings, pairs, cache)
        if self.trained:
            self.model_key = self.trained.key
            self.key = digest(self.key, self.trained.key)

    @cached_property
    def detector(self) -> FasterRcnnDetector:
        assert self.trained
        stored = self.trained.checkpoint
        return FasterRcnnDetector(self.settings, len(stored.classes), stored.tensors)

    def look(self, image: Image.Image, labels: Ints) -> tuple[Floats, Floats]:
        assert self.trained
        return self.detector.propose(image, self.trained.labels[labels])

    def fit(self, collected: Collected, generator: np.random.Generator) -> Tensors:
        if not (examples := list(self._examples(collected))):
            raise IadError("None of the images that have a box so far can be read.")
        detector = FasterRcnnDetector(self.settings, len(self.pairs.classes))
        detector.fit(examples, collected.complete, generator)
        return detector.to_tensors()

    def find(self, checkpoint: Path, asked: Ints) -> Proposals:
        some = replace(self.pairs, image=self.pairs.image[asked], label=self.pairs.label[asked])
        settings = replace(self.settings, checkpoint=str(checkpoint))
        return FasterRcnnRun(settings, some, self.cache).detect().proposals

    def _examples(self, collected: Collected) -> Iterator[Example]:
        files = [file for chunk in self.chunks for file in chunk.files]
        image, label = self.pairs.image[collected.pair], self.pairs.label[collected.pair]
        for index in np.unique(image):
            size, own = self.pairs.images.sizes[index], image == index
            if file := files[index]:
                with suppress(IadError):  # detection reports the unreadable ones
                    read = partial(read_image, file, size)
                    read()
                    yield Example(read, collected.boxes[own] / np.tile(size, 2), label[own])
