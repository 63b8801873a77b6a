"""The detectors' settings, apart from the detectors so that reading them loads no torch."""

from dataclasses import asdict, dataclass, field, fields
from math import inf
from typing import Any, ClassVar

from iad_cli.core.errors import require, require_choice
from iad_cli.datasets.formats import DETECTION_FORMATS
from iad_cli.detectors.class_names import read_class_map

PRECISIONS = ("auto", "bfloat16", "float32")
_LABELS_AND_PATHS = ("name", "path", "names", "checkpoint")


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
        _require_short_side(self.short_side)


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

    @property
    def pooled_patches(self) -> int:
        return max(1, round(self.pooled_share * self.grid**2))


@dataclass
class TrainableSettings(ModelSettings):
    KIND: ClassVar[str]
    """The value of the key `detector`."""
    FIXED_BY_TRAINING: ClassVar[tuple[str, ...]]
    """The settings that a checkpoint brings with it."""

    checkpoint: str | None = None
    """A trained detector's file, which `iad run` needs."""
    classes: Any = field(default_factory=dict)
    """A `ClassMap` to the checkpoint's classes, or the YAML file of one."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.classes = read_class_map(self.classes)

    def require_positive(self, *keys: str) -> None:
        for key in keys:
            require(0 < getattr(self, key) < inf, f"detector.{key}", getattr(self, key), "above 0")


@dataclass
class LightSettings(TrainableSettings, WeakSettings):
    KIND: ClassVar = "light"
    FIXED_BY_TRAINING: ClassVar = (
        "model",
        "grid",
        "pooled_share",
        "temperature",
        "threshold",
        "width",
    )

    model: str = WeakSettings.model
    width: int = 32
    """The refiner's channels."""
    epochs: float = 40
    refiner_steps: int = 1200
    """Training takes `epochs` passes over the boxes, but at most this many steps."""
    starts: int = 8
    """How many boxes a pair are refined."""
    passes: int = 2

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require_positive("width", "epochs", "refiner_steps", "passes")
        require(self.starts >= 3, "detector.starts", self.starts, "3 or more")

    def weak(self) -> WeakSettings:
        """Return the settings of the weak detector that it starts from."""
        return WeakSettings(**{key.name: getattr(self, key.name) for key in fields(WeakSettings)})


@dataclass
class FasterRcnnSettings(TrainableSettings):
    KIND: ClassVar = "fasterrcnn"
    FIXED_BY_TRAINING: ClassVar = ("model", "short_side")

    model: str = "timm/resnet50.a1_in1k"
    short_side: int = 600
    epochs: float = 12
    min_steps: int = 500
    batch_size: int = 4
    learning_rate: float = 0.0002

    def __post_init__(self) -> None:
        super().__post_init__()
        _require_short_side(self.short_side)
        self.require_positive("epochs", "min_steps", "batch_size", "learning_rate")


DETECTORS: dict[str, type[DetectorSettings]] = {
    "weak": WeakSettings,
    "strong": StrongSettings,
    "file": FileSettings,
    "light": LightSettings,
    "fasterrcnn": FasterRcnnSettings,
}
"""By the value of the key `detector`."""


@dataclass
class SegmenterSettings:
    model: str = "facebook/sam-vit-base"
    size: int = 448
    """An image's longer side is scaled to this. SAM was trained at 1024."""
    precision: str = "auto"
    confidence: float = 0.2
    """The detector's boxes that are surer of their class than this become masks."""
    nms: float = 0.5
    """A mask is dropped if its IoU with a better one of its class is above this."""
    dimensions: int = 256
    """The features are projected at random to so many."""

    def __post_init__(self) -> None:
        fits = 64 <= self.size <= 1024 and self.size % 16 == 0
        require(fits, "segmenter.size", self.size, "a multiple of 16, from 64 to 1024")
        require_choice("segmenter.precision", self.precision, PRECISIONS)
        for key in ("confidence", "nms"):
            value = getattr(self, key)
            require(0 <= value <= 1, f"segmenter.{key}", value, "from 0 to 1")
        count = self.dimensions
        require(1 <= count <= 4096, "segmenter.dimensions", count, "from 1 to 4096")


@dataclass
class MaskFileSettings:
    path: str | None = None
    """COCO results with masks, in place of the segmenter's."""
    features: str | None = None
    """A .npy file with a row for each of them. Unset: the masks' shapes serve."""
    names: str | None = None
    """A file that says what their ids mean. Unset: as in the dataset."""

    def __post_init__(self) -> None:
        for key in ("features", "names"):
            value = getattr(self, key)
            require(self.path or not value, f"masks.{key}", value, "unset without masks.path")


def _require_short_side(pixels: int) -> None:
    require(32 <= pixels <= 4096, "detector.short_side", pixels, "from 32 to 4096")
