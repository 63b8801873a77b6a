"""The schedules' settings."""

from dataclasses import dataclass, field
from math import isclose

from iad_cli.core.errors import require, require_choice
from iad_cli.dialogs.plans import FIXED, PROB

DRAW_ALL, HORIZONTAL = "X", "V-hor"
METHODS = (PROB, HORIZONTAL, DRAW_ALL, *(name for name, most in FIXED.items() if most))


@dataclass
class BatchSettings:
    batches: list[float] = field(default_factory=lambda: [3.125, 3.125, 6.25, 12.5, 25, 50])
    """Each one's percentage of the images."""

    def __post_init__(self) -> None:
        whole = (
            self.batches and min(self.batches) > 0 and isclose(sum(self.batches), 100, abs_tol=0.1)
        )
        require(whole, "retrain.batches", self.batches, "percentages above 0 that sum to 100")


@dataclass
class ScheduleSettings(BatchSettings):
    methods: list[str] = field(default_factory=lambda: [PROB, HORIZONTAL, DRAW_ALL])
    rounds: int = 6
    """Of V-hor."""
    map: bool = True
    """Whether to score, on the test set, the detectors that the boxes train."""

    def __post_init__(self) -> None:
        super().__post_init__()
        once = 0 < len(self.methods) == len(set(self.methods))
        require(once, "retrain.methods", self.methods, "a list without repeats")
        for method in self.methods:
            require_choice("retrain.methods", method, METHODS)
        require(self.rounds >= 1, "retrain.rounds", self.rounds, "1 or more")
