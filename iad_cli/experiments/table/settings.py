"""The settings of dialogs with a fixed detector."""

from dataclasses import dataclass
from typing import Annotated, Any

from annotated_types import Interval

from iad_cli.agents.table import AUTO, FIXED, PROB, RL, STRATEGIES, Method
from iad_cli.core.errors import require
from iad_cli.detectors.trainable import is_untrained
from iad_cli.experiments.settings import BoxSettings, ShardSettings
from iad_cli.simulation.bounds import BOUNDS, LOWER_BOUND

STRATEGY_SETS = {
    "paper": (*FIXED, PROB, RL, LOWER_BOUND),
    "fixed": (*FIXED, LOWER_BOUND),
    "all": tuple(name for name in (*STRATEGIES.built_in, *BOUNDS) if name != AUTO),
}


@dataclass(kw_only=True)
class TableSettings(ShardSettings, BoxSettings):
    folds: Annotated[int, Interval(ge=2)]
    strategies: list[str] | str
    """A list of names, or one of the `STRATEGY_SETS`."""
    annotator: Any
    """An `AnnotatorModel`."""
    episodes: bool | None = None
    """Whether to write episodes.parquet. Default: yes, unless it would be very large."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.check_shard()
        valid = "a file from `iad train-detector`"
        require(not is_untrained(self.detector), "detector.checkpoint", None, valid)
        once = 0 < len(self.listed) == len(set(self.listed))
        require(once, "strategies", self.strategies, "one name or more, without repeats")
        self.methods()

    @property
    def listed(self) -> list[str]:
        if isinstance(self.strategies, str):
            return list(STRATEGY_SETS.get(self.strategies, [self.strategies]))
        return self.strategies

    def methods(self) -> list[Method]:
        """Return the strategies of a run, in their order, but with the bounds last."""
        names = sorted(self.with_auto(self.listed), key=BOUNDS.__contains__)
        sets = STRATEGY_SETS if isinstance(self.strategies, str) else ()
        return [self.method("strategies", name, sets) for name in names]
