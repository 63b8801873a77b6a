"""The settings of an experiment on masks."""

from dataclasses import asdict, dataclass, field
from math import floor, inf
from typing import Any

from iad_cli.core.errors import IadError, require
from iad_cli.core.settings import Natural, Positive, PositiveShare
from iad_cli.datasets.load import DatasetSettings
from iad_cli.detectors.masks.file import MaskFileSettings
from iad_cli.detectors.masks.settings import SegmenterSettings
from iad_cli.detectors.strong.settings import StrongSettings
from iad_cli.engine.times import Times
from iad_cli.experiments.settings import RunSettings, ShardSettings
from iad_cli.jobs.masks.settings import (
    AuditSettings,
    BudgetSettings,
    CertifySettings,
    SearchSettings,
    TreeSettings,
)
from iad_cli.questions.table import ALL

AUDIT_SHARE = 0.25
"""At most this share of a budget is set aside for the audit."""


@dataclass(kw_only=True)
class SearchedMaskSettings(RunSettings):
    """The settings that an experiment shares with a campaign."""

    k_iou: PositiveShare
    """A mask is correct at this IoU."""
    question_seconds: Positive
    draw_seconds: Positive
    glance_seconds: Positive = 0.8
    """The time to look at one mask of a grid."""
    click_seconds: Positive = Times.click_seconds
    questions: list[str] = field(default_factory=lambda: ["verify", "draw"])
    """With `review`, the method `certified` shows masks in grids. A stored run has no such key."""
    drawn_masks: Natural = 0
    """The number of masks that were drawn to train the segmenter: the seed set."""
    segmenter: SegmenterSettings = field(default_factory=SegmenterSettings)
    masks: MaskFileSettings = field(default_factory=MaskFileSettings)
    tree: TreeSettings = field(default_factory=TreeSettings)
    search: SearchSettings = field(default_factory=SearchSettings)
    budget: BudgetSettings = field(default_factory=BudgetSettings)
    audit: AuditSettings = field(default_factory=AuditSettings)
    certify: CertifySettings = field(default_factory=CertifySettings)

    def __post_init__(self) -> None:
        super().__post_init__()
        valid = f"at least the {self.hours(0):g} that drawn_masks take"
        require(self.most_questions >= 0, "budget.hours", self.budget.hours, valid)
        detector, valid = self.detector, "strong, to prompt the segmenter"
        require(isinstance(detector, StrongSettings), "detector", detector.kind, valid)
        is_known = "verify" in self.questions and {*self.questions} <= {*ALL}
        require(is_known, "questions", self.questions, "[verify,draw] or [verify,review,draw]")

    @property
    def times(self) -> Times:
        in_grid = {"glance_seconds": self.glance_seconds, "click_seconds": self.click_seconds}
        return Times(self.question_seconds, self.draw_seconds, **in_grid)

    @property
    def most_questions(self) -> float:
        """Return the most questions that the budget allows."""
        most, hours = self.budget.questions, self.budget.hours
        left = inf if hours is None else (hours - self.hours(0)) * 3600 / self.question_seconds
        return min(inf if most is None else most, left if left == inf else floor(round(left, 6)))

    @property
    def audit_size(self) -> int:
        return floor(min(self.audit.size, self.most_questions * AUDIT_SHARE))

    def hours(self, questions: float) -> float:
        return (questions * self.question_seconds + self.drawn_masks * self.draw_seconds) / 3600


@dataclass(kw_only=True)
class MaskSettings(ShardSettings, SearchedMaskSettings):
    annotator: Any
    """An `AnnotatorModel`, of which only the judging counts."""
    pool: str | None = None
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
            "detector": StrongSettings(kind=self.detector.kind, name=self.detector.name),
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
