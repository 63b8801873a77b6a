"""A campaign's settings. They are fixed when it is made."""

from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, get_args

from iad_cli.agents.images.agent import (
    THRESHOLD,
    ImageAgent,
    MostTimeSaved,
    PreLabel,
    ReviewPreLabels,
)
from iad_cli.agents.table import AUTO, PROB, Method, Role
from iad_cli.core.errors import require, require_choice
from iad_cli.core.settings import Count, Natural, Positive, Share
from iad_cli.datasets.load import DatasetSettings
from iad_cli.experiments.every_object.settings import ImageDialogSettings, plug_in_agents
from iad_cli.experiments.masks.settings import SearchedMaskSettings
from iad_cli.experiments.settings import BoxSettings, ShardSettings, require_device
from iad_cli.jobs.pairs.batch import BatchSettings
from iad_cli.questions.table import DRAW, find_question_types
from iad_cli.reporting.every_object import DRAW_ALL, EDITOR, IAD, PRE_LABEL


@dataclass
class ControlSource(DatasetSettings):
    KEY: ClassVar[str] = "controls"


@dataclass
class ControlSettings:
    """The ground truth that controls are made of, and how they are used."""

    path: str | None = None
    split: str | None = None
    format: str | None = None
    per_task: Natural = 6
    """The most proposals that are spoilt, and the most that are hidden, in one image or grid."""
    accuracy: Share = 0.8
    """The share of the test's controls that must be answered right."""
    test_size: Natural = 10
    """The questions of the qualification test. With 0 there is none."""
    tries: Count = 3
    """Whoever has failed the test this often gets no work."""
    failures: Count = 3
    """Nobody is stopped who has failed fewer checks."""

    def __post_init__(self) -> None:
        for key in ("split", "format"):
            value = getattr(self, key)
            require(self.path or value is None, f"controls.{key}", value, "given with --controls")


@dataclass
class TaskSettings:
    task_size: Count = 56
    """The questions of a task that is submitted."""
    lease_seconds: Positive = 300
    idle_seconds: Positive = 60
    """An answer counts as no slower than this."""
    check_share: Share = 0.03
    """The share of an annotator's time that checks take. With 0 there are none."""


@dataclass
class DialogSettings(TaskSettings):
    strategy: str = PROB
    retrain: bool | None = None
    """Whether a detector is retrained. Unset, a trainable one with no checkpoint is."""


@dataclass(kw_only=True)
class BoxCampaignSettings(BoxSettings):
    KIND: ClassVar[str] = "boxes"
    compared: ClassVar[tuple[str, ...]] = ()
    campaign: DialogSettings = field(default_factory=DialogSettings)
    controls: ControlSettings = field(default_factory=ControlSettings)
    retrain: BatchSettings = field(default_factory=BatchSettings)

    def __post_init__(self) -> None:
        super().__post_init__()
        name, precision = self.campaign.strategy, self.auto_accept.precision
        valid = f"unset, unless campaign.strategy={AUTO}"
        require(precision is None or name == AUTO, "auto_accept.precision", precision, valid)

    def strategy(self) -> Method:
        """Look the strategy up. The status and the exports never do, and so need no plug-in."""
        method = self.method("campaign.strategy", self.campaign.strategy)
        valid = "another, as a bound needs the answers before it asks"
        require(method.role is not Role.BOUND, "campaign.strategy", method.name, valid)
        return method

    @property
    def threshold(self) -> float:
        return self.alpha


@dataclass
class MaskTaskSettings(TaskSettings):
    method: Literal["certified", "propagation"] = "certified"
    """The paper's label propagation bounds nothing. An unset `certify.precision` picks it too."""


@dataclass(kw_only=True)
class MaskCampaignSettings(SearchedMaskSettings):
    KIND: ClassVar[str] = "masks"
    compared: ClassVar[tuple[str, ...]] = ()
    campaign: MaskTaskSettings = field(default_factory=MaskTaskSettings)
    controls: ControlSettings = field(default_factory=ControlSettings)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.campaign.method == "propagation" or not self.certify.precision:
            self.campaign.method, self.certify.precision = "propagation", None

    @property
    def threshold(self) -> float:
        return self.k_iou


@dataclass
class ObjectTaskSettings(TaskSettings):
    strategy: str = IAD
    """The agent: ours, or a plug-in."""
    compare: list[str] = field(default_factory=list)
    """The methods that each annotator is timed with, in turn."""
    editor_threshold: Share = THRESHOLD
    """The least score of a box that the method `editor` shows."""


@dataclass(kw_only=True)
class ObjectCampaignSettings(ImageDialogSettings):
    KIND: ClassVar[str] = "objects"
    questions: list[str] = field(default_factory=lambda: ["verify", "draw"])
    """A stored campaign without this key asks these."""
    campaign: ObjectTaskSettings = field(default_factory=ObjectTaskSettings)
    controls: ControlSettings = field(default_factory=ControlSettings)
    starting_detector: dict[str, Any] | None = None
    """The keys of the owner's model, which the campaign keeps for new photos."""

    def campaign_agent(self) -> ImageAgent:
        name = self.campaign.strategy
        require_choice("campaign.strategy", name, [IAD, *plug_in_agents()])
        return MostTimeSaved() if name == IAD else self.agent(name)

    @property
    def compared(self) -> tuple[str, ...]:
        return tuple(self.campaign.compare)

    @property
    def baselines(self) -> dict[str, tuple[ImageAgent, list[str]]]:
        """The agent and the questions of each method that `--compare` can name."""
        return {
            DRAW_ALL: (MostTimeSaved(), [DRAW]),
            PRE_LABEL: (PreLabel(), ["verify", DRAW]),
            EDITOR: (ReviewPreLabels(self.campaign.editor_threshold), ["review", DRAW]),
        }

    def check_plug_ins(self) -> None:
        """Look the agent and the question types up. Status and export never do."""
        self.campaign_agent()
        self.check_questions(bool(self.has_audits or self.controls.path))
        if not (methods := self.campaign.compare):
            return
        is_distinct = len(set(methods)) == len(methods) > 1
        require(is_distinct, "--compare", methods, "two methods or more, without repeats")
        precision, kinds = self.auto_accept.precision, find_question_types(self.questions)
        require(not precision, "auto_accept.precision", precision, "unset with --compare")
        require(not self.existing.check, "existing.check", True, "false with --compare")
        require(not self.goal, "budget.hours", self.budget.hours, "unset with --compare")
        for name in methods:
            require_choice("--compare", name, [*self.baselines, self.campaign.strategy])
            needed = self.baselines[name][1][0] if name in self.baselines else DRAW
            valid = f"a list with {needed}, which {name} asks"
            require(needed in (DRAW, *kinds), "questions", self.questions, valid)

    @property
    def threshold(self) -> float:
        return self.alpha


CampaignSettings = BoxCampaignSettings | MaskCampaignSettings | ObjectCampaignSettings
SETTINGS: dict[str, Any] = {each.KIND: each for each in get_args(CampaignSettings)}


@dataclass(kw_only=True)
class ProposeSettings(ShardSettings):
    """The keys of `iad propose`. All others are the campaign's own."""

    campaign: str | None = None
    device: str = "auto"

    def __post_init__(self) -> None:
        require(self.campaign, "campaign", self.campaign, "the folder of a campaign")
        require_device("device", self.device)
        self.check_shard()
