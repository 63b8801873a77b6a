"""Settings of the light detector."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

from annotated_types import Interval

from iad_cli.core.settings import Count, Positive
from iad_cli.detectors.trainable import TrainableSettings
from iad_cli.detectors.weak.settings import WeakSettings


@dataclass
class LightSettings(TrainableSettings, WeakSettings):
    FIXED_BY_TRAINING: ClassVar = (
        "model",
        "grid",
        "pooled_share",
        "temperature",
        "threshold",
        "width",
    )

    name: str | None = "light"
    model: str = WeakSettings.model
    width: Count = 32
    """The number of channels in the refiner."""
    epochs: Positive = 40
    refiner_steps: Count = 1200
    """Training takes `epochs` passes over the boxes, but at most this many steps."""
    starts: Annotated[int, Interval(ge=3)] = 8
    """The number of boxes that are refined per pair."""
    passes: Count = 2
