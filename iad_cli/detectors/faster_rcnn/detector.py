"""Faster R-CNN's settings, and its work on a dataset."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from PIL import Image

from iad_cli.core.arrays import Floats, Ints
from iad_cli.core.errors import IadError
from iad_cli.core.records import Collected, Proposals
from iad_cli.core.settings import Count, Positive
from iad_cli.datasets.images.reading import read_image
from iad_cli.detectors.pixels import OneStepDetector, ShortSide
from iad_cli.detectors.trainable import TrainableDetector, TrainableSettings
from iad_cli.storage.tensors import Tensors

if TYPE_CHECKING:
    from iad_cli.detectors.faster_rcnn.model import Example, FasterRcnn


@dataclass
class FasterRcnnSettings(TrainableSettings):
    FIXED_BY_TRAINING: ClassVar = ("model", "short_side")

    name: str | None = "fasterrcnn"
    model: str = "timm/resnet50.a1_in1k"
    short_side: ShortSide = 600
    epochs: Positive = 12
    min_steps: Count = 500
    batch_size: Count = 4
    learning_rate: Positive = 0.0002


class FasterRcnnDetector(TrainableDetector, OneStepDetector):
    Settings = FasterRcnnSettings

    @cached_property
    def model(self) -> "FasterRcnn":
        from iad_cli.detectors.faster_rcnn.model import FasterRcnn

        assert self.checkpoint
        classes, tensors = len(self.checkpoint.classes), self.checkpoint.tensors
        return FasterRcnn(self.settings, classes, self.request.device, tensors)

    def look(self, image: Image.Image, labels: Ints) -> tuple[Floats, Floats]:
        return self.model.propose(image, self.labels[labels])

    def fit(self, collected: Collected, generator: np.random.Generator) -> Tensors:
        from iad_cli.detectors.faster_rcnn.model import FasterRcnn

        if not (examples := list(self._examples(collected))):
            raise IadError("None of the images that have a box so far can be read.")
        model = FasterRcnn(self.settings, len(self.pairs.classes), self.request.device)
        model.fit(examples, collected.complete, generator)
        return model.to_tensors()

    def propose_with(self, checkpoint: Path, pairs: Ints) -> Proposals:
        settings = replace(self.settings, checkpoint=str(checkpoint))
        request = replace(self.request, pairs=self.pairs.take(pairs))
        return FasterRcnnDetector(settings, request).propose().proposals

    def _examples(self, collected: Collected) -> Iterator["Example"]:
        from iad_cli.detectors.faster_rcnn.model import Example

        files = [file for chunk in self.chunks for file in chunk.files]
        image, label = self.pairs.image[collected.pair], self.pairs.label[collected.pair]
        for index in np.unique(image):
            size, inside = self.images.sizes[index], image == index
            if file := files[index]:
                with suppress(IadError):  # detection reports the unreadable ones
                    read = partial(read_image, file, size)
                    read()
                    yield Example(read, collected.boxes[inside] / np.tile(size, 2), label[inside])
