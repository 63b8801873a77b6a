"""The settings of `iad every-object`."""

from dataclasses import dataclass, field
from typing import Any

from iad_cli.agents.auto import AutoSettings
from iad_cli.core.errors import IadError, require, require_choice
from iad_cli.core.settings import NonNegative, Positive, PositiveShare
from iad_cli.datasets.load import HeldOutSettings
from iad_cli.detectors.table import detector_settings, is_incremental
from iad_cli.detectors.trainable import TrainableSettings, is_untrained
from iad_cli.engine.dialogs.image_state import ImageCosts
from iad_cli.experiments.settings import RunSettings, ShardSettings
from iad_cli.reporting.every_object import AUTO, METHODS


@dataclass(kw_only=True)
class ImageDialogSettings(RunSettings):
    """Every job that boxes all objects has these, simulated or live."""

    alpha: PositiveShare
    """A box is accepted at this IoU."""
    verify_seconds: Positive
    draw_seconds: Positive
    scan_seconds: NonNegative

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.start and (self.start.kind == "weak" or is_untrained(self.start)):
            raise IadError(
                f"detector={self.start.kind} needs labels or a detector.checkpoint, and this job"
                " starts from class names alone. Leave the key out, or bring detections with"
                " detector=file detector.path=PATH."
            )

    @property
    def costs(self) -> ImageCosts:
        return ImageCosts(self.verify_seconds, self.draw_seconds, self.scan_seconds)

    @property
    def start(self) -> Any:
        """Return the settings of a detector whose boxes are candidates from the first image on."""
        return None if is_incremental(self.detector) else self.detector

    @property
    def learning(self) -> TrainableSettings:
        """Return the settings of the detector that learns."""
        return detector_settings("fewshot") if self.start else self.detector


@dataclass(kw_only=True)
class ImageJobSettings(ImageDialogSettings):
    """Simulating this job and planning it both have these."""

    annotator: Any
    """This is an `AnnotatorModel`."""
    methods: list[str]

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (self.dataset.path or self.dataset.download):
            raise IadError("This job needs images and their true boxes. Set dataset.path.")
        once = 0 < len(self.methods) == len(set(self.methods))
        require(once, "methods", self.methods, "one name or more, without repeats")
        for name in self.methods:
            require_choice("methods", name, METHODS)
        order = self.annotator.order
        require(order == "image", "annotator.order", order, "image, as each dialog is about one")


@dataclass(kw_only=True)
class EveryObjectSettings(ImageJobSettings, ShardSettings):
    auto_accept: AutoSettings = field(default_factory=AutoSettings)
    test: HeldOutSettings = field(default_factory=HeldOutSettings)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.check_shard()
        precision, valid = self.auto_accept.precision, f"set for {AUTO}, such as 0.9"
        require(precision or AUTO not in self.methods, "auto_accept.precision", precision, valid)

    @property
    def listed(self) -> list[str]:
        """Return the methods in the table's order, with IAD-Auto if its precision is set."""
        wanted = [*self.methods, *[AUTO] * bool(self.auto_accept.precision)]
        return [name for name in METHODS if name in wanted]
