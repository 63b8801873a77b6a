"""The strong detector's settings, and its work on a dataset."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from PIL import Image

from iad_cli.core.arrays import Floats, Ints
from iad_cli.detectors.base import ClassMapSettings
from iad_cli.detectors.pixels import ModelSettings, OneStepDetector, ShortSide

if TYPE_CHECKING:
    from iad_cli.detectors.strong.model import Detr


@dataclass
class StrongSettings(ClassMapSettings, ModelSettings):
    name: str | None = "strong"
    model: str = "facebook/detr-resnet-50"
    short_side: ShortSide = 480
    """Images are scaled to so many pixels. Models that take one fixed size ignore it."""


class StrongDetector(OneStepDetector):
    Settings = StrongSettings

    @cached_property
    def model(self) -> "Detr":
        from iad_cli.detectors.strong.model import Detr

        return Detr(self.settings, self.pairs.classes, self.pairs.label, self.request.device)

    def look(self, image: Image.Image, labels: Ints) -> tuple[Floats, Floats]:
        return self.model.propose(image, labels)
