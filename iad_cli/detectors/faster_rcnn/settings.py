"""Settings of Faster R-CNN."""

from dataclasses import dataclass
from typing import ClassVar

from iad_cli.core.settings import Count, Positive
from iad_cli.detectors.pixels import ModelSettings, ShortSide
from iad_cli.detectors.trainable import TrainableSettings


@dataclass
class FasterRcnnSettings(TrainableSettings, ModelSettings):
    FIXED_BY_TRAINING: ClassVar = ("model", "short_side")

    name: str | None = "fasterrcnn"
    model: str = "timm/resnet50.a1_in1k"
    short_side: ShortSide = 600
    epochs: Positive = 12
    min_steps: Count = 500
    batch_size: Count = 4
    learning_rate: Positive = 0.0002
