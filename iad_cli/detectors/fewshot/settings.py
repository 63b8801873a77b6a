"""Settings of the few-shot detector."""

from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal

from annotated_types import Interval

from iad_cli.core.settings import Count, NonNegative, Positive
from iad_cli.detectors.pixels import ModelSettings
from iad_cli.detectors.trainable import TrainableSettings


@dataclass
class FewShotSettings(TrainableSettings, ModelSettings):
    FIXED_BY_TRAINING: ClassVar = ("model", "query_model")

    name: str | None = "fewshot"
    model: str = "facebook/dinov2-small"
    query_model: str | None = "facebook/detr-resnet-50"
    """A pretrained detector whose boxes are also proposed, as long as they find enough objects."""
    precision: Literal["auto", "bfloat16", "float32", "int8"] = "auto"  # type: ignore[assignment]
    """`auto` is bfloat16 on hardware that is fast at it. On other CPUs, the backbone is int8."""
    proposals: Count = 300
    effort: Positive = 3
    """Training steps per refit, as a multiple of the square root of (boxes + images)."""
    max_zoom: Annotated[int, Interval(ge=1, le=10)] = 6
    """The maximum number of tiles along an image's longer side. Tiles help with small objects."""
    cache_gb: NonNegative = 20
    """The size limit for cached encodings, over all jobs."""

    def recipe(self) -> dict[str, Any]:
        return {key: value for key, value in super().recipe().items() if key != "cache_gb"}
