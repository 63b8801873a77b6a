"""The settings that the commands share. An experiment hands each algorithm only its part."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, fields
from typing import Any, ClassVar, TypeVar

from iad_cli.agents.auto import AutoSettings
from iad_cli.agents.images.agent import ImageAgent
from iad_cli.agents.table import AUTO, STRATEGIES, Method, Role
from iad_cli.core.errors import require, require_choice
from iad_cli.core.settings import (
    Count,
    Natural,
    Positive,
    PositiveShare,
    defaults_of,
    jsonable,
    validate,
)
from iad_cli.datasets.load import DatasetSettings
from iad_cli.detectors.image_detector import TrainableDetectorSettings
from iad_cli.detectors.incremental import IncrementalDetector
from iad_cli.detectors.table import DETECTORS, detector_settings
from iad_cli.engine.dialogs.questions import Costs
from iad_cli.engine.dialogs.series import SeriesSettings
from iad_cli.simulation.annotator_models import ANNOTATORS
from iad_cli.simulation.bounds import BOUNDS
from iad_cli.storage.cache import Cache

S = TypeVar("S", bound="RunSettings")


def require_device(key: str, name: str) -> None:
    is_known = re.fullmatch(r"auto|cpu|mps|cuda(:(0|[1-9]\d?))?", name)
    require(is_known, key, name, "auto, cpu, cuda, cuda:N or mps")


@dataclass(kw_only=True)
class RunSettings:
    BUILT_IN_STRATEGIES: ClassVar[bool] = True
    """Whether our strategies for pairs, and so their keys, belong to the command."""
    seed: Natural
    detector: Any
    """An instance of the chosen detector's `Settings`."""
    dataset: DatasetSettings = field(default_factory=DatasetSettings)
    cache_dir: str | None = None
    device: str = "auto"
    """Models that look at pixels run here."""

    def __post_init__(self) -> None:
        require_device("device", self.device)

    @property
    def cache(self) -> Cache:
        return Cache.at(self.cache_dir)


@dataclass(kw_only=True)
class ShardSettings:
    shards: Count = 1
    shard: Natural | None = None
    """Only this one of `shards` parts of the images is looked at, counting from 0."""

    def check_shard(self) -> None:
        in_range = self.shard is None or self.shard < self.shards
        require(in_range, "shard", self.shard, f"from 0 and below shards, which is {self.shards}")


@dataclass(kw_only=True)
class BoxSettings(RunSettings):
    """Every job that yields a box for each pair has these, simulated or live."""

    scenario: str
    alpha: PositiveShare
    """A proposal is accepted at this IoU."""
    verify_seconds: Positive
    draw_seconds: Positive
    series: SeriesSettings = field(default_factory=SeriesSettings)
    auto_accept: AutoSettings = field(default_factory=AutoSettings)
    strategy_keys: dict[str, Any] = field(default_factory=dict)
    """The strategies that have keys, each set up by its section, such as `prob`."""

    @property
    def costs(self) -> Costs:
        return Costs(self.verify_seconds, self.draw_seconds)

    @property
    def nms(self) -> float:
        return self.alpha if self.series.nms is None else self.series.nms

    def method(self, key: str, name: str, others: Iterable[str] = ()) -> Method:
        """Return the strategy that the setting `key` names. `others` are valid there too."""
        require_choice(key, name, [*others, *STRATEGIES, *BOUNDS])
        if name in BOUNDS:
            return Method(name, BOUNDS[name].part, Role.BOUND)
        row, precision = STRATEGIES[name], self.auto_accept.precision
        part = self.strategy_keys.get(row.keys or name, row.part)
        part = part() if isinstance(part, type) else part
        valid = "a strategy for image-class pairs, and this agent is for whole images"
        require(not isinstance(part, ImageAgent), key, name, valid)
        agent_name = next((n for n, r in STRATEGIES.built_in.items() if r.part is row.part), "")
        if row.role is not Role.AUTO_ACCEPT:
            return Method(name, part, row.role, agent_name)
        require(precision, "auto_accept.precision", precision, f"set for {name}, such as 0.95")
        return Method(name, part, row.role, agent_name, precision)

    def with_auto(self, names: Iterable[str]) -> list[str]:
        """Return some strategies' names, and IAD-Auto's if its precision is set."""
        return list(dict.fromkeys([*names, *[AUTO] * bool(self.auto_accept.precision)]))


def keyed_strategies(names: Iterable[str]) -> dict[str, type]:
    """Return the dataclass behind each section of keys that these strategies have."""
    rows = {name: STRATEGIES[name] for name in names}
    return {row.keys or name: row.part for name, row in rows.items() if row.has_keys}


def learner_keys(schema: type, kind: str) -> dict[str, Any]:
    """Return the defaults of the few-shot detector's keys that another detector leaves to it.

    It has none unless it learns beside that detector, as in an every-object job.
    """
    is_beside = hasattr(schema, "learning") and not issubclass(DETECTORS[kind], IncrementalDetector)
    own = defaults_of(DETECTORS[kind].Settings)
    ours = defaults_of(DETECTORS["fewshot"].Settings) if is_beside else {}
    return {key: value for key, value in ours.items() if key not in own}


def from_keys(schema: type[S], keys: Mapping[str, Any]) -> S:
    """Return checked settings from the config's keys, or from those that a campaign stored."""
    values, names = dict(keys), {declared.name for declared in fields(schema)}
    if "detector" not in names:
        return validate(schema, {key: value for key, value in values.items() if key in names})
    if (kind := values["detector"]["kind"]) in DETECTORS:
        ours = learner_keys(schema, kind).keys() & values["detector"].keys()
        if ours:
            values["learner_keys"] = {key: values["detector"][key] for key in sorted(ours)}
        theirs = {key: value for key, value in values["detector"].items() if key not in ours}
        values["detector"] = detector_settings(kind, theirs)
    else:  # a campaign's plug-in has been removed, which its status and exports can do without
        values["detector"] = TrainableDetectorSettings(kind=kind)
    if "annotator" in values:
        model = ANNOTATORS.find("annotator", values["annotator"]["kind"])
        values["annotator"] = validate(model, values["annotator"], "annotator")
    if "strategy_keys" in names:
        plugins = [name for name in values if name not in names and name in STRATEGIES]
        sections = keyed_strategies(
            [*STRATEGIES.built_in, *plugins] if schema.BUILT_IN_STRATEGIES else plugins
        )
        values["strategy_keys"] = {
            section: validate(part, values.get(section, {}), section)
            for section, part in sections.items()
        }
    return validate(schema, {key: value for key, value in values.items() if key in names})


def to_keys(settings: RunSettings) -> dict[str, Any]:
    """Return the settings as plain data, under the keys that users write."""
    keys = jsonable(asdict(settings))
    sections = keys.pop("strategy_keys", {})
    if not keys.get("learner_keys", True):
        del keys["learner_keys"]
    return keys | sections
