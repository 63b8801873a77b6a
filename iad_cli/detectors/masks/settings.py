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
    """Images are stretched to a square of this side. SAM 2 was trained at 1024."""
    precision: Precision = "auto"
    confidence: Share = 0.2
    """Only the detector's boxes with a higher score than this become masks."""
    nms: Share = 0.5
    """A mask is dropped if its IoU with a better one of its class is above this."""
    dimensions: Annotated[int, Interval(ge=1, le=4096)] = 256
    """The length of a mask's features, after a random projection."""
    small_side: Natural = 32
    """A given box with fewer pixels a side after scaling is segmented in a crop. 0: never."""

    def __post_init__(self) -> None:
        require(self.size % 16 == 0, "segmenter.size", self.size, "a multiple of 16")
