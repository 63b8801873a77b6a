"""The settings of `iad every-object`."""

from dataclasses import dataclass, field, fields, replace
from math import inf
from typing import Any, ClassVar

from iad_cli.agents.images.agent import ImageAgent
from iad_cli.agents.images.by_class import as_image_agent
from iad_cli.agents.table import STRATEGIES
from iad_cli.core.errors import IadError, require, require_choice
from iad_cli.core.settings import NonNegative, Positive, PositiveShare
from iad_cli.datasets.images.video import VideoSettings
from iad_cli.datasets.load import HeldOutSettings
from iad_cli.detectors.table import detector_settings, is_incremental
from iad_cli.detectors.trainable import TrainableSettings, is_untrained
from iad_cli.engine.times import ErrorRates, Times
from iad_cli.experiments.settings import RunSettings, ShardSettings
from iad_cli.jobs.objects.existing.settings import ExistingSettings
from iad_cli.jobs.objects.unseen.goal import Goal, HourSettings, TargetSettings
from iad_cli.questions.table import ALL, find_question_types
from iad_cli.reporting.every_object import AUTO, BEST_CUT, BOUND, METHODS, PRE_LABEL, ordered


@dataclass(kw_only=True)
class ImageDialogSettings(RunSettings):
    """The settings of every job that boxes all objects, simulated or live."""

    BUILT_IN_STRATEGIES: ClassVar[bool] = False
    alpha: PositiveShare
    """The IoU at which a box is accepted."""
    verify_seconds: Positive
    draw_seconds: Positive
    scan_seconds: NonNegative
    glance_seconds: Positive = Times.glance_seconds
    click_seconds: Positive = Times.click_seconds
    size_seconds: NonNegative = 0
    crowding_seconds: NonNegative = 0
    error_seconds: NonNegative = 7
    """The time that the agent would spend to prevent one wrong or missing box."""
    questions: list[str] = field(default_factory=lambda: list(ALL))
    auto_accept: TargetSettings = field(default_factory=TargetSettings)
    budget: HourSettings = field(default_factory=HourSettings)
    existing: ExistingSettings = field(default_factory=ExistingSettings)
    video: VideoSettings = field(default_factory=VideoSettings)
    learner_keys: dict[str, Any] = field(default_factory=dict)
    """Beside a detector that does not learn, the keys `detector.*` that are the few-shot one's."""
    strategy_keys: dict[str, Any] = field(default_factory=dict)
    """The plug-ins that have keys, each set up by its section."""

    def __post_init__(self) -> None:
        super().__post_init__()
        precision, recall = self.auto_accept.precision, self.auto_accept.recall
        valid = "set with auto_accept.recall, such as 0.9"
        require(precision or not recall, "auto_accept.precision", precision, valid)
        valid = "set too, for a target within budget.hours"
        require(
            recall or not (precision and self.budget.hours), "auto_accept.recall", recall, valid
        )
        if self.start and (self.start.kind == "weak" or is_untrained(self.start)):
            raise IadError(
                f"detector={self.start.kind} needs labels or a detector.checkpoint, and this job"
                " starts from class names alone. Leave the key out, or bring detections with"
                " detector=file detector.path=PATH."
            )
        valid = "above 0 with auto_accept or budget.hours, which need a detector that learns"
        require(self.learning or not self.has_audits, "detector.effort", 0, valid)
        valid = "set too with existing.check, whose audit is of whole images"
        require(not (self.existing.check and self.box_precision), "auto_accept.recall", None, valid)

    @property
    def times(self) -> Times:
        names = (each.name for each in fields(Times))
        return Times(**{name: getattr(self, name) for name in names if hasattr(self, name)})

    @property
    def goal(self) -> Goal:
        precision, recall = self.auto_accept.precision, self.auto_accept.recall
        target = (precision, recall) if precision and recall else None
        return Goal(target, 3600 * (self.budget.hours or inf))

    @property
    def box_precision(self) -> float | None:
        """The precision for audits of single boxes, in a job whose images are all seen."""
        return None if self.goal else self.auto_accept.precision

    @property
    def has_audits(self) -> bool:
        return bool(self.goal or self.box_precision)

    def check_questions(self, must_verify: bool) -> None:
        kinds = find_question_types(self.questions)
        has_verify, valid = "verify" in kinds, "a list with verify or review, for existing.check"
        can_check = has_verify or "review" in kinds or not self.existing.check
        require(can_check, "questions", self.questions, valid)
        valid = "a list with verify, which audits and controls ask"
        require(has_verify or not must_verify, "questions", self.questions, valid)

    def agent(self, name: str) -> ImageAgent:
        """Return a plug-in as an agent for whole images."""
        part = self.strategy_keys.get(name, STRATEGIES[name].part)
        return as_image_agent(part, self.times, self.seed)

    @property
    def start(self) -> Any:
        """Return the settings of a detector whose boxes are candidates from the first image on."""
        return None if is_incremental(self.detector) else self.detector

    @property
    def learning(self) -> TrainableSettings | None:
        """Return the settings of the detector that learns, unless it is turned off."""
        if self.learner_keys.get("effort") == 0:
            return None
        return detector_settings("fewshot", self.learner_keys) if self.start else self.detector


@dataclass(kw_only=True)
class ImageJobSettings(ImageDialogSettings):
    """The settings that simulating this job and planning it share."""

    annotator: Any
    """An `AnnotatorModel`."""
    methods: list[str]
    replay: str | None = None
    """The folder of an earlier run, whose candidates are used in place of a detector's."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (self.dataset.path or self.dataset.download):
            raise IadError("This job needs images and their true boxes. Set dataset.path.")
        once = 0 < len(self.methods) == len(set(self.methods))
        require(once, "methods", self.methods, "one name or more, without repeats")
        for name in self.methods:
            require_choice("methods", name, [*METHODS, *plug_in_agents()])
        self.check_questions(must_verify=False)
        order = self.annotator.order
        require(order == "image", "annotator.order", order, "image, as each dialog is about one")

    @property
    def times(self) -> Times:
        switches = "action_switch_seconds", "class_switch_seconds"
        return replace(super().times, **{key: getattr(self.annotator, key) for key in switches})

    @property
    def errors(self) -> ErrorRates:
        """The agent is told the annotator's error rates, as it is told their times."""
        a = self.annotator
        return ErrorRates(a.verify_error, a.review_error, a.overlook, self.error_seconds)


@dataclass(kw_only=True)
class EveryObjectSettings(ImageJobSettings, ShardSettings):
    test: HeldOutSettings = field(default_factory=HeldOutSettings)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.check_shard()
        precision, valid = self.auto_accept.precision, f"set for {AUTO}, such as 0.9"
        is_set = self.has_audits or AUTO not in self.methods
        require(is_set, "auto_accept.precision", precision, valid)
        self.check_questions(must_verify=self.has_audits)
        require(self.listed, "methods", self.methods, "others, as these cannot check labels")
        valid = "above 0 with a test set or a shard, which need a detector that learns"
        is_needed = self.test.path or self.test.split or self.shard is not None
        require(self.learning or not is_needed, "detector.effort", 0, valid)
        is_alone = not (
            self.has_audits or self.test.path or self.test.split or self.shard is not None
        )
        valid = "unset with auto_accept, a budget, a test set or a shard, which need the detector"
        require(is_alone or not self.replay, "replay", self.replay, valid)

    @property
    def listed(self) -> list[str]:
        """Return the methods in the table's order, with IAD-Auto if it has a target or a budget.

        A check of existing labels has no pre-labels and no lower bound.
        """
        unfit = (PRE_LABEL, BEST_CUT, BOUND) if self.existing.check else ()
        return ordered([*(m for m in self.methods if m not in unfit), *[AUTO] * self.has_audits])


def plug_in_agents() -> list[str]:
    return [name for name in STRATEGIES if name not in STRATEGIES.built_in]
