"""From `key=value` overrides to validated settings, with errors that name the valid choices."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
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

from iad_cli.campaign.settings import BoxCampaignSettings, MaskCampaignSettings
from iad_cli.core.errors import IadError, did_you_mean, require_choice
from iad_cli.detectors.settings import DETECTORS
from iad_cli.dialogs.imperfect import AnnotatorSettings
from iad_cli.experiments.mask_settings import MaskSettings
from iad_cli.experiments.settings import PlanSettings, RetrainSettings, Settings

CONFIG_MODULE = "iad_cli.conf"
GROUPS = ("scenario", "detector", "annotator")
CONFIGS: dict[str, Any] = {
    "config": Settings,
    "plan": PlanSettings,
    "retrain": RetrainSettings,
    "propagate": MaskSettings,
    "campaign": BoxCampaignSettings,
    "mask_campaign": MaskCampaignSettings,
}
"""The files in conf/ that a command can start from, and their schemas."""

_TEXT_KEYS = (
    *("cache_dir", "pool", "masks.path", "masks.features", "masks.names", "segmenter.model"),
    *(
        f"{data}.{key}"
        for data in ("dataset", "test", "controls")
        for key in ("path", "split", "images")
    ),
    *(f"detector.{key}" for key in ("path", "name", "names", "model", "classes", "checkpoint")),
    *(f"hydra.{key}.dir" for key in ("run", "sweep")),
)
_FREE_KEYS = ("hydra.", "hydra/")

for _name, _schema in {**CONFIGS, **DETECTORS, "annotator": AnnotatorSettings}.items():
    ConfigStore.instance().store(f"{_name}_schema", _schema)


def load_settings(overrides: Sequence[str], name: str = "config") -> Any:
    """Return the settings of a single run."""
    return to_settings(compose_config([quote_text(own, False) for own in overrides], name), name)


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
    return f"{key}=" + ",".join(map(quoted, value.split(",") if several else [value]))


def quoted(text: str) -> str:
    return QuotedString(text, Quote.single).with_quotes()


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
    """Compose one job's config, with Hydra's own part."""
    parsed = parse(overrides)
    for override in parsed:
        if override.is_sweep_override():
            advice = "Add -m to sweep them." if override.is_discrete_sweep() else "Use range()."
            raise IadError(f"{override.input_line} names several values. {advice}")
    with _own_hydra(), _short_errors():
        groups = [group for group in GROUPS if group in CONFIGS[name].__dataclass_fields__]
        chosen = [override for override in parsed if override.key_or_group in groups]
        for choice in chosen:
            options = GlobalHydra.instance().config_loader().get_group_options(choice.key_or_group)
            require_choice(choice.key_or_group, choice.value(), options)
        defaults = compose(name, [str(choice.input_line) for choice in chosen])
        for override in parsed:
            _check_key(override.key_or_group, defaults)
        return compose(name, list(overrides), return_hydra_config=True)


def to_settings(config: DictConfig, name: str) -> Any:
    with _short_errors():
        own = {key: config[key] for key in config if key != "hydra"}
        return OmegaConf.to_object(OmegaConf.merge(CONFIGS[name], own))


def _check_key(key: str, defaults: DictConfig) -> None:
    if key.startswith(_FREE_KEYS):
        return
    sections = {str(k): value for k, value in defaults.items() if isinstance(value, DictConfig)}
    nested = [f"{name}.{inner!s}" for name, section in sections.items() for inner in section]
    top = [str(name) for name in defaults if name in GROUPS or name not in sections]
    if key not in (*top, *nested):
        near = [valid for valid in nested if valid.startswith(f"{key.partition('.')[0]}.")]
        hint = did_you_mean(key, [*top, *nested])
        if key == "detector.path":
            hint = " It needs detector=file."
        raise IadError(
            f"There is no key '{key}'.{hint}"
            f" Choose from: {', '.join(near or [*top, *(f'{name}.*' for name in sections)])}."
        )


@contextmanager
def _own_hydra() -> Iterator[None]:
    """Point Hydra at our config, and give a calling program that uses Hydra its own back."""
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
