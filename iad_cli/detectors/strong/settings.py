"""Settings of the strong detector."""

from dataclasses import dataclass

from iad_cli.detectors.base import ClassMapSettings
from iad_cli.detectors.pixels import ModelSettings, ShortSide


@dataclass
class StrongSettings(ClassMapSettings, ModelSettings):
    name: str | None = "strong"
    model: str = "facebook/detr-resnet-50"
    short_side: ShortSide = 480
    """The short side of the scaled image, in pixels. Models with one fixed size ignore it."""
