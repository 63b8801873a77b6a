"""All of an experiment's settings. The stages hand each algorithm only its own."""

from dataclasses import dataclass, field
from typing import Any

from iad_cli.agents.settings import ProbSettings, RlSettings
from iad_cli.core.errors import require, require_choice
from iad_cli.datasets.load import DatasetSettings
from iad_cli.dialogs.plans import STRATEGY_SETS, Costs
from iad_cli.dialogs.series import SeriesSettings


@dataclass
class Settings:
    scenario: str
    alpha: float
    """The IoU at which a proposal is accepted."""
    seed: int
    folds: int
    verify_seconds: float
    draw_seconds: float
    strategies: str
    detector: Any
    """A subclass of `DetectorSettings`."""
    dataset: DatasetSettings = field(default_factory=DatasetSettings)
    series: SeriesSettings = field(default_factory=SeriesSettings)
    prob: ProbSettings = field(default_factory=ProbSettings)
    rl: RlSettings = field(default_factory=RlSettings)
    cache_dir: str | None = None
    shards: int = 1
    shard: int | None = None
    """With `iad detect`: look only at this one of `shards` parts of the images, from 0."""

    def __post_init__(self) -> None:
        require(0 < self.alpha <= 1, "alpha", self.alpha, "an IoU above 0 and at most 1")
        require(self.seed >= 0, "seed", self.seed, "0 or more")
        require(self.folds >= 2, "folds", self.folds, "2 or more")
        require(self.shards >= 1, "shards", self.shards, "1 or more")
        in_range = self.shard is None or 0 <= self.shard < self.shards
        require(in_range, "shard", self.shard, f"from 0 and below shards, which is {self.shards}")
        require_choice("strategies", self.strategies, STRATEGY_SETS)
        Costs(self.verify_seconds, self.draw_seconds)

    @property
    def costs(self) -> Costs:
        return Costs(self.verify_seconds, self.draw_seconds)

    @property
    def nms(self) -> float:
        return self.alpha if self.series.nms is None else self.series.nms
