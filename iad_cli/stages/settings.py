"""All of an experiment's settings. The stages hand each algorithm only its own."""

from dataclasses import dataclass, field
from typing import Any

from iad_cli.agents.settings import ProbSettings, RlSettings
from iad_cli.core.errors import require, require_choice
from iad_cli.datasets.load import DatasetSettings, HeldOutSettings
from iad_cli.detectors.settings import TrainableSettings
from iad_cli.dialogs.plans import STRATEGY_SETS, Costs
from iad_cli.dialogs.series import SeriesSettings
from iad_cli.retraining.settings import ScheduleSettings


@dataclass(kw_only=True)
class BoxSettings:
    """What the experiments on boxes share."""

    scenario: str
    alpha: float
    """The IoU at which a proposal is accepted."""
    seed: int
    verify_seconds: float
    draw_seconds: float
    detector: Any
    """A subclass of `DetectorSettings`."""
    dataset: DatasetSettings = field(default_factory=DatasetSettings)
    series: SeriesSettings = field(default_factory=SeriesSettings)
    prob: ProbSettings = field(default_factory=ProbSettings)
    cache_dir: str | None = None

    def __post_init__(self) -> None:
        require(0 < self.alpha <= 1, "alpha", self.alpha, "an IoU above 0 and at most 1")
        require(self.seed >= 0, "seed", self.seed, "0 or more")
        Costs(self.verify_seconds, self.draw_seconds)

    @property
    def costs(self) -> Costs:
        return Costs(self.verify_seconds, self.draw_seconds)

    @property
    def nms(self) -> float:
        return self.alpha if self.series.nms is None else self.series.nms


@dataclass(kw_only=True)
class ShardSettings:
    shards: int = 1
    shard: int | None = None
    """Look only at this one of `shards` parts of the images, from 0."""

    def check_shard(self) -> None:
        require(self.shards >= 1, "shards", self.shards, "1 or more")
        in_range = self.shard is None or 0 <= self.shard < self.shards
        require(in_range, "shard", self.shard, f"from 0 and below shards, which is {self.shards}")


@dataclass(kw_only=True)
class Settings(ShardSettings, BoxSettings):
    """Of dialogs with a fixed detector."""

    folds: int
    strategies: str
    rl: RlSettings = field(default_factory=RlSettings)

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.folds >= 2, "folds", self.folds, "2 or more")
        self.check_shard()
        require_choice("strategies", self.strategies, STRATEGY_SETS)
        if isinstance(self.detector, TrainableSettings):
            file, valid = self.detector.checkpoint, "a file from `iad train-detector`"
            require(file, "detector.checkpoint", file, valid)


@dataclass(kw_only=True)
class RetrainSettings(BoxSettings):
    retrain: ScheduleSettings = field(default_factory=ScheduleSettings)
    test: HeldOutSettings = field(default_factory=HeldOutSettings)

    def __post_init__(self) -> None:
        super().__post_init__()
        starts_weak = self.scenario.startswith("weak")
        require(starts_weak, "scenario", self.scenario, "weak_fast or weak_slow, to train")
        detector, valid = self.detector, "light or fasterrcnn, to train"
        require(isinstance(detector, TrainableSettings), "detector", detector.name or "file", valid)
        for key in ("checkpoint", "classes"):
            value = getattr(detector, key)
            require(not value, f"detector.{key}", value, "unset, as training starts afresh")
