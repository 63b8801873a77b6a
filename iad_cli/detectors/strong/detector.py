"""The strong detector on a dataset."""

from functools import cached_property
from typing import TYPE_CHECKING

from PIL import Image

from iad_cli.core.arrays import Floats, Ints
from iad_cli.core.records import Detected
from iad_cli.detectors.pixels import OneStepDetector
from iad_cli.detectors.strong.settings import StrongSettings

if TYPE_CHECKING:
    from iad_cli.detectors.strong.model import Detr


class StrongDetector(OneStepDetector):
    Settings = StrongSettings

    @cached_property
    def model(self) -> "Detr":
        from iad_cli.detectors.strong.model import Detr

        return Detr(
            self.settings,
            self.pairs.classes,
            self.pairs.label,
            self.request.device,
            self.request.labelled,
        )

    def propose(self) -> Detected:
        self.notes = [] if self.request.labelled else self.model.notes
        return super().propose()

    def look(self, image: Image.Image, labels: Ints) -> tuple[Floats, Floats]:
        return self.model.propose(image, labels)
