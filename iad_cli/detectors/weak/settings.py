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
    """This share of an image's patches, the highest, decides whether it has a class."""
    steps: Count = 600
    training_images: Count = 6000
    """At most this many, at random, are held in memory to learn from."""
    temperature: Positive = 0.1
    """This sets how widely a patch's evidence spreads to patches that look like it."""
    threshold: OpenShare = 0.55
    """An object most likely ends where its class's map, from 0 to 1, has this level."""
    seed: Natural = 0

    @property
    def pooled_patches(self) -> int:
        return max(1, round(self.pooled_share * self.grid**2))

    def weak_recipe(self) -> dict[str, Any]:
        """Return the part of the recipe that the weak detector reads, for a subclass too."""
        names = {field.name for field in fields(WeakSettings)}
        return {key: value for key, value in self.recipe().items() if key in names}
