"""The segmenter's settings."""

from dataclasses import dataclass
from typing import Annotated

from annotated_types import Interval

from iad_cli.core.errors import require
from iad_cli.core.settings import Natural, Share
from iad_cli.detectors.pixels import Precision


@dataclass
class SegmenterSettings:
    model: str = "facebook/sam2.1-hiera-tiny"
    size: Annotated[int, Interval(ge=64, le=1024)] = 448
    """An image's longer side is scaled to this. SAM was trained at 1024."""
    precision: Precision = "auto"
    confidence: Share = 0.2
    """The detector's boxes that are surer of their class than this become masks."""
    nms: Share = 0.5
    """A mask is dropped if its IoU with a better one of its class is above this."""
    dimensions: Annotated[int, Interval(ge=1, le=4096)] = 256
    """The features are projected at random to so many."""
    small_side: Natural = 32
    """A given box that would have fewer pixels a side is looked at in a crop. With 0, none is."""

    def __post_init__(self) -> None:
        require(self.size % 16 == 0, "segmenter.size", self.size, "a multiple of 16")
