"""All the settings of an experiment on masks."""

from dataclasses import asdict, dataclass, field
from math import floor, inf
from typing import Any

from iad_cli.core.errors import IadError, require
from iad_cli.datasets.load import DatasetSettings
from iad_cli.detectors.settings import MaskFileSettings, SegmenterSettings, StrongSettings
from iad_cli.experiments.settings import ShardSettings
from iad_cli.propagation.settings import AuditSettings, BudgetSettings, SearchSettings, TreeSettings


@dataclass(kw_only=True)
class SearchedMaskSettings:
    """What an experiment shares with a campaign."""

    seed: int
    k_iou: float
    """The IoU at which a mask is correct."""
    question_seconds: float
    draw_seconds: float
    drawn_masks: int = 0
    """The seed set: how many were drawn to train the segmenter."""
    detector: Any
    """The `StrongSettings` of the boxes that prompt the segmenter."""
    dataset: DatasetSettings = field(default_factory=DatasetSettings)
    segmenter: SegmenterSettings = field(default_factory=SegmenterSettings)
    masks: MaskFileSettings = field(default_factory=MaskFileSettings)
    tree: TreeSettings = field(default_factory=TreeSettings)
    search: SearchSettings = field(default_factory=SearchSettings)
    budget: BudgetSettings = field(default_factory=BudgetSettings)
    cache_dir: str | None = None

    def __post_init__(self) -> None:
        require(0 < self.k_iou <= 1, "k_iou", self.k_iou, "an IoU above 0 and at most 1")
        for key in ("seed", "drawn_masks"):
            require(getattr(self, key) >= 0, key, getattr(self, key), "0 or more")
        for key in ("question_seconds", "draw_seconds"):
            require(0 < getattr(self, key) < inf, key, getattr(self, key), "above 0")
        valid = f"at least the {self.hours(0):g} that drawn_masks take"
        require(self.questions >= 0, "budget.hours", self.budget.hours, valid)
        detector, valid = self.detector, "strong, to prompt the segmenter"
        require(isinstance(detector, StrongSettings), "detector", detector.name, valid)

    @property
    def questions(self) -> float:
        """The most that the budget allows."""
        most, hours = self.budget.questions, self.budget.hours
        left = inf if hours is None else (hours - self.hours(0)) * 3600 / self.question_seconds
        return min(inf if most is None else most, left if left == inf else floor(round(left, 6)))

    def hours(self, questions: float) -> float:
        return (questions * self.question_seconds + self.drawn_masks * self.draw_seconds) / 3600


@dataclass(kw_only=True)
class MaskSettings(ShardSettings, SearchedMaskSettings):
    pool: str | None = None
    audit: AuditSettings = field(default_factory=AuditSettings)
    ablations: bool = False
    grid: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self.check_shard()
        valid = "false: set dataset.path to a VOC2007 folder"
        require(not self.dataset.download, "dataset.download", True, valid)
        require(not (self.pool and self.dataset.path), "pool", self.pool, "unset with dataset.path")
        if not self.dataset.path and (changed := self._changed_for_pixels()):
            raise IadError(f"A stored pool is as it was made. {changed[0]} needs dataset.path.")

    def _changed_for_pixels(self) -> list[str]:
        sections: dict[str, Any] = {
            "detector": StrongSettings(name=self.detector.name),
            "segmenter": SegmenterSettings(),
            "masks": MaskFileSettings(),
            "dataset": DatasetSettings(images=self.dataset.images),
        }
        return [
            f"{name}.{key}"
            for name, default in sections.items()
            for key, value in asdict(default).items()
            if getattr(getattr(self, name), key) != value
        ]
