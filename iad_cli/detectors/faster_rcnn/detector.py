"""Faster R-CNN on a dataset."""

from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from iad_cli.core.arrays import Floats, Ints
from iad_cli.core.errors import IadError
from iad_cli.core.records import Collected
from iad_cli.detectors.faster_rcnn.settings import FasterRcnnSettings
from iad_cli.detectors.pixels import OneStepDetector
from iad_cli.detectors.trainable import NO_READABLE_BOX, TrainableDetector
from iad_cli.storage.tensors import Tensors

if TYPE_CHECKING:
    from iad_cli.detectors.faster_rcnn.model import FasterRcnn


class FasterRcnnDetector(TrainableDetector, OneStepDetector):
    Settings = FasterRcnnSettings

    @cached_property
    def model(self) -> "FasterRcnn":
        from iad_cli.detectors.faster_rcnn.model import FasterRcnn

        stored = self.require_checkpoint()
        return FasterRcnn(self.settings, len(stored.classes), self.request.device, stored.tensors)

    def look(self, image: Image.Image, labels: Ints) -> tuple[Floats, Floats]:
        return self.model.propose(image, self.labels[labels])

    def fit(self, collected: Collected, generator: np.random.Generator) -> Tensors:
        from iad_cli.detectors.faster_rcnn.model import Example, FasterRcnn

        examples = [
            Example(partial(self.reader.open, each.image), each.boxes, each.labels)
            for each in self.annotated_images(collected)
            if len(each.labels) and self.reader.read(each.image)
        ]
        if not examples:
            raise IadError(NO_READABLE_BOX)
        model = FasterRcnn(self.settings, len(self.pairs.classes), self.request.device)
        model.fit(examples, collected.complete, generator)
        return model.to_tensors()
