"""A campaign's settings. They are fixed when it is made."""

from dataclasses import dataclass, field
from math import inf
from typing import ClassVar

from iad_cli.core.errors import require, require_choice
from iad_cli.datasets.load import DatasetSettings
from iad_cli.dialogs.plans import FIXED, PROB
from iad_cli.experiments.mask_settings import SearchedMaskSettings
from iad_cli.experiments.settings import BoxSettings
from iad_cli.schedules.settings import BatchSettings


@dataclass
class ControlSource(DatasetSettings):
    KEY: ClassVar[str] = "controls"


@dataclass
class ControlSettings:
    """The ground truth that controls are made of, and their use."""

    path: str | None = None
    split: str | None = None
    format: str | None = None
    per_task: int = 6
    accuracy: float = 0.8
    """The share of a task's or a test's controls that must be answered right."""
    test_size: int = 10
    """The questions of the qualification test; 0 for no test."""
    failures: int = 3
    """Whoever has failed so many more tasks than they have passed gets no more."""

    def __post_init__(self) -> None:
        require(0 <= self.accuracy <= 1, "controls.accuracy", self.accuracy, "from 0 to 1")
        for key in ("per_task", "test_size"):
            require(getattr(self, key) >= 0, f"controls.{key}", getattr(self, key), "0 or more")
        require(self.failures >= 1, "controls.failures", self.failures, "1 or more")
        for key in ("split", "format"):
            value = getattr(self, key)
            require(self.path or value is None, f"controls.{key}", value, "given with --controls")


@dataclass
class DeskSettings:
    task_size: int = 56
    """Controls included."""
    lease_seconds: float = 300
    idle_seconds: float = 60
    """An answer counts as no slower than this."""

    def check(self, controls: ControlSettings) -> None:
        for key in ("lease_seconds", "idle_seconds"):
            require(0 < getattr(self, key) < inf, f"campaign.{key}", getattr(self, key), "above 0")
        valid = f"above controls.per_task, which is {controls.per_task}"
        require(self.task_size > controls.per_task, "campaign.task_size", self.task_size, valid)


@dataclass
class DialogSettings(DeskSettings):
    strategy: str = PROB
    every_object: bool = False
    retrain: bool | None = None
    """Whether the detector is retrained. Unset: if it is a trainable one with no checkpoint."""

    def __post_init__(self) -> None:
        require_choice("campaign.strategy", self.strategy, (PROB, *FIXED))


@dataclass(kw_only=True)
class BoxCampaignSettings(BoxSettings):
    campaign: DialogSettings = field(default_factory=DialogSettings)
    controls: ControlSettings = field(default_factory=ControlSettings)
    retrain: BatchSettings = field(default_factory=BatchSettings)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.campaign.check(self.controls)

    @property
    def threshold(self) -> float:
        return self.alpha


@dataclass(kw_only=True)
class MaskCampaignSettings(SearchedMaskSettings):
    campaign: DeskSettings = field(default_factory=DeskSettings)
    controls: ControlSettings = field(default_factory=ControlSettings)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.campaign.check(self.controls)

    @property
    def threshold(self) -> float:
        return self.k_iou


CampaignSettings = BoxCampaignSettings | MaskCampaignSettings
