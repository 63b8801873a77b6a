"""When an every-object job may stop: at a certified quality, or at the end of its budget."""

from dataclasses import dataclass
from math import inf

from iad_cli.agents.auto import AutoSettings
from iad_cli.core.settings import OpenShare, Positive


@dataclass
class TargetSettings(AutoSettings):
    recall: OpenShare | None = None
    """With this too, whole images may go unseen. Both then hold for the whole result."""


@dataclass
class HourSettings:
    hours: Positive | None = None
    """The job ends before people have worked this long, and the detector labels the rest."""


@dataclass(frozen=True)
class Goal:
    """The `target` is a precision and a recall. With neither it nor a budget, all is seen."""

    target: tuple[float, float] | None = None
    seconds: float = inf

    def __bool__(self) -> bool:
        return self.target is not None or self.has_budget

    @property
    def has_budget(self) -> bool:
        return self.seconds < inf
