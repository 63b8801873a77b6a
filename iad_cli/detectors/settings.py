"""The detectors' settings, apart from the detectors so that reading them loads no torch."""

from dataclasses import asdict, dataclass, field
from typing import Any

from iad_cli.core.errors import require, require_choice
from iad_cli.datasets.formats import DETECTION_FORMATS
from iad_cli.detectors.class_names import read_class_map

PRECISIONS = ("auto", "bfloat16", "float32")
_LABELS_AND_PATHS = ("name", "path", "names")


@dataclass
class DetectorSettings:
    name: str | None = None
    """Labels the results."""

    def recipe(self) -> dict[str, Any]:
        """Return the settings that, with the contents of the files, decide the proposals."""
        return {key: value for key, value in asdict(self).items() if key not in _LABELS_AND_PATHS}


@dataclass
class FileSettings(DetectorSettings):
    path: str | None = None
    format: str | None = None
    names: str | None = None
    """A file that says what the detections' class numbers mean. Unset: as in the dataset."""
    classes: Any = field(default_factory=dict)
    """A `ClassMap`, or the YAML file of one."""

    def __post_init__(self) -> None:
        self.classes = read_class_map(self.classes)
        require(self.path, "detector.path", self.path, "the file or folder of detections")
        if self.format is not None:
            require_choice("detector.format", self.format, DETECTION_FORMATS)


@dataclass
class ModelSettings(DetectorSettings):
    model: str = ""
    """A name on the Hugging Face Hub, or a folder."""
    precision: str = "auto"
    """`auto` is bfloat16 on hardware that is fast at it, and float32 elsewhere."""
    proposals: int = 30
    """For each pair, at most."""

    def __post_init__(self) -> None:
        require_choice("detector.precision", self.precision, PRECISIONS)
        require(self.proposals > 0, "detector.proposals", self.proposals, "1 or more")


@dataclass
class StrongSettings(ModelSettings):
    model: str = "facebook/detr-resnet-50"
    short_side: int = 480
    """In pixels. Models that take one fixed size ignore it."""
    classes: Any = field(default_factory=dict)
    """A `ClassMap`, or the YAML file of one."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.classes = read_class_map(self.classes)
        side = self.short_side
        require(32 <= side <= 4096, "detector.short_side", side, "from 32 to 4096")


@dataclass
class WeakSettings(ModelSettings):
    model: str = "facebook/dinov2-small"
    grid: int = 28
    """An image becomes `grid` by `grid` patches."""
    pooled_share: float = 0.05
    """The share of an image's patches, the highest, that decides whether it has a class."""
    steps: int = 600
    training_images: int = 6000
    """At most this many, at random, are held in memory to learn from."""
    temperature: float = 0.1
    """How widely a patch's evidence spreads to patches that look like it."""
    threshold: float = 0.55
    """The level of a class's map, from 0 to 1, at which an object most likely ends."""
    seed: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        require(4 <= self.grid <= 74, "detector.grid", self.grid, "from 4 to 74")
        require(self.seed >= 0, "detector.seed", self.seed, "0 or more")
        for key in ("steps", "training_images", "temperature"):
            require(getattr(self, key) > 0, f"detector.{key}", getattr(self, key), "above 0")
        for key in ("pooled_share", "threshold"):
            share = getattr(self, key)
            require(0 < share < 1, f"detector.{key}", share, "between 0 and 1")
