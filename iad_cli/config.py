"""From `key=value` overrides to validated settings, with errors that name the valid choices."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

from hydra import compose, initialize_config_module
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, Quote, QuotedString
from hydra.errors import HydraException, OverrideParseException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from iad_cli.agents.table import STRATEGIES
from iad_cli.campaign.spec.settings import (
    BoxCampaignSettings,
    MaskCampaignSettings,
    ObjectCampaignSettings,
    ProposeSettings,
)
from iad_cli.core.errors import IadError, did_you_mean, require_choice
from iad_cli.core.registry import Registry
from iad_cli.core.settings import defaults_of
from iad_cli.detectors.table import DETECTORS
from iad_cli.experiments.every_object.plan import ImagePlanSettings
from iad_cli.experiments.every_object.settings import EveryObjectSettings
from iad_cli.experiments.masks.settings import MaskSettings
from iad_cli.experiments.plan import PlanSettings
from iad_cli.experiments.retraining.settings import RetrainSettings
from iad_cli.experiments.settings import from_keys, keyed_strategies, learner_keys
from iad_cli.experiments.table.settings import TableSettings
from iad_cli.simulation.annotator_models import ANNOTATORS

CONFIG_MODULE = "iad_cli.conf"
PARTS: dict[str, Registry[Any]] = {"detector": DETECTORS, "annotator": ANNOTATORS}
GROUPS = ("scenario", *PARTS)
CONFIGS: dict[str, Any] = {
    "config": TableSettings,
    "plan": PlanSettings,
    "retrain": RetrainSettings,
    "every_object": EveryObjectSettings,
    "image_plan": ImagePlanSettings,
    "propagate": MaskSettings,
    "campaign": BoxCampaignSettings,
    "mask_campaign": MaskCampaignSettings,
    "object_campaign": ObjectCampaignSettings,
    "propose": ProposeSettings,
}
"""The class of the settings that each file in conf/ gives."""

_TEXT_KEYS = (
    "campaign",
    *("cache_dir", "pool", "masks.path", "masks.features", "masks.names", "segmenter.model"),
    *(
        f"{data}.{key}"
        for data in ("dataset", "test", "controls", "existing")
        for key in ("path", "split", "images")
    ),
    *(
        f"detector.{key}"
        for key in ("path", "name", "names", "model", "query_model", "classes", "checkpoint")
    ),
    *(f"hydra.{key}.dir" for key in ("run", "sweep")),
)
ALL_OBJECTS = 300
"""The default of `detector.proposals` where every object is wanted, and not one of a class."""
_STRATEGY_KEYS = ("strategies", "methods", "retrain.methods", "campaign.strategy")
_FREE_KEYS = ("hydra.", "hydra/")
_registered: dict[str, str] = {}
"""The keys and defaults that Hydra was last given for each config, as text."""


def load_settings(overrides: Sequence[str], name: str = "config") -> Any:
    """Return the settings of a single run."""
    quoted_overrides = [quote_text(override, False) for override in overrides]
    register_keys(quoted_overrides, name)
    return to_settings(compose_config(quoted_overrides, name), name)


def register_keys(overrides: Sequence[str], name: str) -> None:
    """Tell Hydra the keys and defaults of a config, of our parts, and of named plug-ins."""

    def named(parts: Registry[Any], keys: Sequence[str]) -> list[str]:
        values = [o.partition("=")[2] for o in overrides if o.partition("=")[0] in keys]
        words = {word.strip("'\" ") for value in values for word in re.split(r"[\[\],]", value)}
        return [part for part in parts if part in parts.built_in or part in words]

    store, keys, given = ConfigStore.instance(), defaults_of(CONFIGS[name]), []
    for group, parts in PARTS.items():
        keys.pop(group, None)
        for kind in named(parts, [group]):
            schema = getattr(parts[kind], "Settings", parts[kind])
            given.append(defaults_of(schema) | {"kind": kind})
            if group == "detector" and (ours := learner_keys(CONFIGS[name], kind)):
                given[-1] |= ours | {"proposals": ALL_OBJECTS} if kind == "strong" else ours
            store.store(kind, given[-1], group)
    keys.pop("learner_keys", None)
    keys.pop("starting_detector", None)
    if keys.pop("strategy_keys", None) is not None:
        names = named(STRATEGIES, _STRATEGY_KEYS)
        if not CONFIGS[name].BUILT_IN_STRATEGIES:
            names = [each for each in names if each not in STRATEGIES.built_in]
        for section, schema in keyed_strategies(names).items():
            if section in (*keys, *GROUPS):
                raise IadError(f"The strategy {section} has the name of a key. Give it another.")
            keys[section] = defaults_of(schema)
    store.store(f"{name}_schema", keys)
    _registered[name] = repr([keys, given])


def quote_text(override: str, sweep: bool) -> str:
    """Quote a path or a name, of which Hydra would refuse `a (1)` and make `000012` a number."""
    key, _, value = override.partition("=")
    if mapped := re.fullmatch(r"\+*detector\.classes\.(.+)", key):
        # As a dictionary's key, a class may have spaces. It is always new to Hydra.
        is_text = not value.startswith(("[", "'", '"'))
        return f"++detector.classes={{{mapped[1]}:{quoted(value) if is_text else value}}}"
    if key == "detector.classes" and value.startswith("{"):
        return f"++{override}"
    if key.lstrip("+") not in _TEXT_KEYS or value == "null" or value.startswith(("'", '"', "{")):
        return override
    several = sweep and not key.startswith("hydra.") and not Path(value).exists()
    return f"{key}=" + ",".join(
        _quoted_path(key, each) for each in (value.split(",") if several else [value])
    )


def quoted(text: str) -> str:
    """Return `text` as a value that stays as it is, even if it has a `${`."""
    return _in_quotes(re.sub(r"(\\*)\$\{", r"\1\1\\${", text))


def _in_quotes(text: str) -> str:
    return QuotedString(text, Quote.single).with_quotes()


def _quoted_path(key: str, text: str) -> str:
    """Leave `${...}` to Hydra only where it is a resolver's call, or in a run's folder.

    Even then it is part of the path, if there is a file or a folder of that name.
    """
    named = re.match(r".*\$\{[^/\\]*", text)
    is_hydras = key.startswith("hydra.") or re.search(r"\$\{[\w.]+:", text)
    return (
        _in_quotes(text) if named and is_hydras and not os.path.lexists(named[0]) else quoted(text)
    )


def parse(overrides: Sequence[str]) -> list[Override]:
    try:
        return OverridesParser.create().parse_overrides(list(overrides))
    except OverrideParseException as error:
        if "detector.classes" in error.override:
            raise IadError("Cannot read detector.classes. Give it a YAML file instead.") from None
        raise IadError(
            f"Cannot read '{error.override}'. Write key=value, such as alpha=0.7; a value with"
            " brackets or other signs needs inner quotes: \"key='a (b)'\"."
        ) from None


def compose_config(overrides: Sequence[str], name: str) -> DictConfig:
    """Compose one job's config, with Hydra's part, after `register_keys`."""
    parsed = parse(overrides)
    for override in parsed:
        if override.is_sweep_override():
            advice = "Add -m to sweep them." if override.is_discrete_sweep() else "Use range()."
            raise IadError(f"{override.input_line} names several values. {advice}")
    with _our_hydra(), _short_errors():
        groups = [group for group in GROUPS if group in CONFIGS[name].__dataclass_fields__]
        chosen = [override for override in parsed if override.key_or_group in groups]
        for choice in chosen:
            group, loader = choice.key_or_group, GlobalHydra.instance().config_loader()
            require_choice(
                group, choice.value(), list(PARTS.get(group) or loader.get_group_options(group))
            )
        defaults = _defaults(name, _registered[name], *(str(each.input_line) for each in chosen))
        for override in parsed:
            _check_key(override.key_or_group, defaults)
        return compose(name, list(overrides), return_hydra_config=True)


@lru_cache(maxsize=64)
def _defaults(name: str, registered: str, *choices: str) -> DictConfig:
    """Compose a config with only its groups chosen, once for each set of `registered` keys."""
    return compose(name, list(choices))


def to_settings(config: DictConfig, name: str) -> Any:
    with _short_errors():
        ours = OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"])
        keys: Any = OmegaConf.to_container(ours, resolve=True)
    return from_keys(CONFIGS[name], keys)


def _check_key(key: str, defaults: DictConfig) -> None:
    if key.startswith(_FREE_KEYS):
        return
    sections = {str(k): value for k, value in defaults.items() if isinstance(value, DictConfig)}
    nested = [f"{name}.{inner!s}" for name, section in sections.items() for inner in section]
    nested = [name for name in nested if name not in ("detector.kind", "annotator.kind")]
    top = [str(name) for name in defaults if name in GROUPS or name not in sections]
    if key not in (*top, *nested):
        near = [valid for valid in nested if valid.startswith(f"{key.partition('.')[0]}.")]
        hint = did_you_mean(key, [*top, *nested])
        if key == "detector.path":
            hint = " It needs detector=file or detector=onnx."
        elif key == "campaign.every_object":
            hint = " For every object, give --objects."
        raise IadError(
            f"There is no key '{key}'.{hint}"
            f" Choose from: {', '.join(near or [*top, *(f'{name}.*' for name in sections)])}."
        )


@contextmanager
def _our_hydra() -> Iterator[None]:
    """Point Hydra at our config, and give a calling program that uses Hydra its state back."""
    theirs = GlobalHydra.instance().hydra
    GlobalHydra.instance().clear()
    try:
        with initialize_config_module(CONFIG_MODULE, version_base="1.3"):
            yield
    finally:
        GlobalHydra.instance().hydra = theirs


@contextmanager
def _short_errors() -> Iterator[None]:
    try:
        yield
    except (HydraException, OmegaConfBaseException) as error:
        cause = error.__cause__ if isinstance(error.__cause__, OmegaConfBaseException) else error
        key = getattr(cause, "full_key", None)
        message = str(cause).partition("\n    full_key")[0].partition("Config search path")[0]
        raise IadError((f"{key}: " if key else "") + " ".join(message.split())) from None
