"""Settings of the strong detector."""

from dataclasses import dataclass

from iad_cli.detectors.base import ClassMapSettings
from iad_cli.detectors.pixels import ModelSettings, ShortSide


@dataclass
class StrongSettings(ClassMapSettings, ModelSettings):
    name: str | None = "strong"
    model: str = "facebook/detr-resnet-50"
    short_side: ShortSide = 480
    """Images are scaled to so many pixels. Models that take one fixed size ignore it."""
