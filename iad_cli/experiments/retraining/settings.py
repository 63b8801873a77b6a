"""The settings of `iad retrain` and `iad train-detector`."""

from dataclasses import dataclass, field
from typing import Any

from iad_cli.agents.table import DRAW_ALL, PROB, Method, Role
from iad_cli.core.errors import require
from iad_cli.core.settings import Count
from iad_cli.datasets.load import HeldOutSettings
from iad_cli.detectors.table import detector_settings
from iad_cli.detectors.trainable import TrainableSettings, is_untrained
from iad_cli.experiments.settings import BoxSettings
from iad_cli.jobs.pairs.batch import BatchSettings
from iad_cli.reporting.retraining import DRAW_EACH, HORIZONTAL


@dataclass
class ScheduleSettings(BatchSettings):
    methods: list[str] = field(default_factory=lambda: [PROB, HORIZONTAL, DRAW_EACH])
    rounds: Count = 6
    """The rounds of V-hor."""
    map: bool = True
    """Whether the detectors that the boxes train are scored on the test set."""
    switch_to: str | None = None
    """A trainable detector that takes over from one that cannot learn, after the first batch."""


@dataclass(kw_only=True)
class RetrainSettings(BoxSettings):
    annotator: Any
    """An `AnnotatorModel`."""
    retrain: ScheduleSettings = field(default_factory=ScheduleSettings)
    test: HeldOutSettings = field(default_factory=HeldOutSettings)

    def __post_init__(self) -> None:
        super().__post_init__()
        names, detector, later = self.retrain.methods, self.detector, self.retrain.switch_to
        once = 0 < len(names) == len(set(names))
        require(once, "retrain.methods", names, "one name or more, without repeats")
        for name, method in self.methods().items():
            valid = "another: a bound holds for one detector's proposals, as in `iad run`"
            require(method.role is not Role.BOUND, "retrain.methods", name, valid)
        if is_untrained(detector):
            why = f"as detector={detector.kind} starts from the weak one and is trained afresh"
            valid = f"weak_fast or weak_slow, {why}. To keep the strong one, add detector=strong"
            require(self.scenario.startswith("weak"), "scenario", self.scenario, valid)
            require(not detector.classes, "detector.classes", detector.classes, f"unset, {why}")
            require(later is None, "retrain.switch_to", later, f"unset, {why}")
        if later is not None:
            valid = "a trainable detector: fewshot, light, fasterrcnn or a plug-in"
            require(self.trainable, "retrain.switch_to", later, valid)

    @property
    def trainable(self) -> TrainableSettings | None:
        """Return the settings of the detector that learns from the boxes, if one does."""
        later = self.retrain.switch_to
        chosen = (
            self.detector if later is None else detector_settings(later, key="retrain.switch_to")
        )
        return chosen if is_untrained(chosen) else None

    def methods(self) -> dict[str, Method]:
        """Return each method's strategy. V-hor is a schedule, and like X it ends in drawing."""
        schedules = HORIZONTAL, DRAW_EACH
        return {
            name: self.method("retrain.methods", DRAW_ALL if name in schedules else name, schedules)
            for name in self.with_auto(self.retrain.methods)
        }
