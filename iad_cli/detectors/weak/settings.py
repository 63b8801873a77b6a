"""Settings of the weak detector."""

from dataclasses import dataclass, fields
from typing import Annotated, Any

from annotated_types import Interval

from iad_cli.core.settings import Count, Natural, OpenShare, Positive
from iad_cli.detectors.pixels import ModelSettings


@dataclass
class WeakSettings(ModelSettings):
    name: str | None = "weak"
    model: str = "facebook/dinov2-small"
    grid: Annotated[int, Interval(ge=4, le=74)] = 28
    """An image becomes `grid` by `grid` patches."""
    pooled_share: OpenShare = 0.05
    """The share of an image's highest-scoring patches that decides whether it has a class."""
    steps: Count = 600
    training_images: Count = 6000
    """The maximum number of random images that are held in memory for training."""
    temperature: Positive = 0.1
    """How widely a patch's evidence spreads to similar patches."""
    threshold: OpenShare = 0.55
    """The most likely level of a class's map, from 0 to 1, at an object's edge."""
    seed: Natural = 0

    @property
    def pooled_patches(self) -> int:
        return max(1, round(self.pooled_share * self.grid**2))

    def weak_recipe(self) -> dict[str, Any]:
        """Return the part of the recipe that the weak detector uses, also in a subclass."""
        names = {field.name for field in fields(WeakSettings)}
        return {key: value for key, value in self.recipe().items() if key in names}
