"""Settings of the few-shot detector."""

from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

from annotated_types import Interval

from iad_cli.core.settings import Count, NonNegative, Positive
from iad_cli.detectors.pixels import ModelSettings
from iad_cli.detectors.trainable import (
    TrainableSettings,
)


@dataclass
class FewShotSettings(TrainableSettings, ModelSettings):
    FIXED_BY_TRAINING: ClassVar = ("model", "query_model")

    name: str | None = "fewshot"
    model: str = "facebook/dinov2-small"
    query_model: str | None = "facebook/detr-resnet-50"
    """This model's boxes are proposed too, whatever their class, for as long as they pay."""
    proposals: Count = 300
    effort: Positive = 5
    """A refit takes so many steps times the square root of the boxes and images so far."""
    max_zoom: Annotated[int, Interval(ge=1, le=10)] = 6
    """For small objects, at most so many tiles go along an image's longer side."""
    cache_gb: NonNegative = 20
    """The encodings of all jobs' images take at most so much of the cache."""

    def recipe(self) -> dict[str, Any]:
        return {key: value for key, value in super().recipe().items() if key != "cache_gb"}
