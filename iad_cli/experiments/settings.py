"""All of an experiment's settings. The stages hand each algorithm only its own."""

from dataclasses import dataclass, field
from math import inf
from typing import Any

from iad_cli.core.errors import IadError, require, require_choice
from iad_cli.datasets.load import DatasetSettings, HeldOutSettings
from iad_cli.detectors.settings import TrainableSettings
from iad_cli.dialogs.imperfect import AnnotatorSettings
from iad_cli.dialogs.plans import AUTO, STRATEGIES, STRATEGY_SETS, Costs
from iad_cli.dialogs.series import SeriesSettings
from iad_cli.schedules.settings import ScheduleSettings
from iad_cli.strategies.settings import AutoSettings, PlusSettings, ProbSettings, RlSettings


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
    plus: PlusSettings = field(default_factory=PlusSettings)
    auto_accept: AutoSettings = field(default_factory=AutoSettings)
    annotator: AnnotatorSettings = field(default_factory=AnnotatorSettings)

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.folds >= 2, "folds", self.folds, "2 or more")
        self.check_shard()
        require_choice("strategies", self.strategies, STRATEGY_SETS)
        if isinstance(self.detector, TrainableSettings):
            file, valid = self.detector.checkpoint, "a file from `iad train-detector`"
            require(file, "detector.checkpoint", file, valid)

    @property
    def scored(self) -> list[str]:
        """Return the strategies of a run, in their order."""
        chosen = {*STRATEGY_SETS[self.strategies], *([AUTO] if self.auto_accept.precision else [])}
        return [strategy for strategy in STRATEGIES if strategy in chosen]


@dataclass
class JobSettings:
    pairs: int | None = None
    """How many boxes are wanted: the job's image-class pairs, without the pilot's."""
    hourly_rate: float | None = None
    alphas: list[float] = field(default_factory=lambda: [0.5, 0.7, 0.8])
    pilot_images: int | None = None
    """Take only so many random images of the dataset as the pilot."""

    def __post_init__(self) -> None:
        if self.pairs is None:
            raise IadError("Give the job's number of image-class pairs, as in plan.pairs=100000.")
        require(0 < self.pairs <= 10**12, "plan.pairs", self.pairs, "from 1 to 10^12")
        for key in ("hourly_rate", "pilot_images"):
            value = getattr(self, key)
            require(value is None or 0 < value < inf, f"plan.{key}", value, "above 0")
        valid = all(0 < alpha <= 1 for alpha in self.alphas)
        require(valid, "plan.alphas", self.alphas, "IoUs above 0 and at most 1")


@dataclass(kw_only=True)
class PlanSettings(Settings):
    plan: JobSettings

    def __post_init__(self) -> None:
        super().__post_init__()
        precision, valid = self.auto_accept.precision, "unset, as a plan cannot foresee an audit"
        require(precision is None, "auto_accept.precision", precision, valid)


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
