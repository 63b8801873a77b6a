"""Grouping of runs that have equal settings, apart from their seeds."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

import pandas as pd

from iad_cli.simulation.annotator_models import ANNOTATORS

NO_EFFECT = (
    "cache_dir",
    "dataset.images",
    "test.images",
    "shard",
    "device",
    "episodes",
    "detector.cache_gb",
)
_DIGESTED = ("dataset.", "test.", "detector.", "masks.")
"""The sections whose files are part of a run's input digest."""
_ERROR_RATES = "annotator.verify_error", "annotator.review_error", "annotator.overlook"
"""A run that lacks these keys had an annotator without such errors."""
_PATHS = ("path", "names", "checkpoint", "masks.features")


class Grouped(Protocol):
    @property
    def settings(self) -> dict[str, Any]: ...

    @property
    def inputs(self) -> str: ...


R = TypeVar("R", bound=Grouped)
Place = tuple[Any, ...]
"""A run's dataset and detector, followed by any other values that a report always shows."""


@dataclass(frozen=True)
class Group(Generic[R]):
    place: Place
    others: dict[str, str]
    """The other settings that vary between the report's runs."""
    runs: list[R]

    @property
    def phrases(self) -> list[str]:
        return [f"{key}={value}" for key, value in self.others.items()]


def group(runs: Sequence[R], places: Sequence[Place], ignored: tuple[str, ...]) -> list[Group[R]]:
    """Group by place, and by all settings except the keys with an `ignored` prefix."""
    flat = [flatten(run.settings, (*NO_EFFECT, "seed", "detector.kind", *ignored)) for run in runs]
    for keys in flat:  # the built-in annotators differ only in their other keys
        keys |= {key: keys.get(key, "0.0") for key in _ERROR_RATES}
        if keys.get("annotator.kind", "exact") in ANNOTATORS.built_in:
            keys["annotator.kind"] = "built-in"
    spelling: dict[tuple[str, str], str] = {}
    for run, keys in zip(runs, flat, strict=True):  # the same files, by whatever path
        paths = [key for key in keys if key.startswith(_DIGESTED) and key.endswith(_PATHS)]
        keys |= {key: spelling.setdefault((run.inputs, key), keys[key]) for key in paths}
    alike = defaultdict(list)
    for run, place, settings in zip(runs, places, _varying(flat, places), strict=True):
        alike[place, tuple(settings.items())].append(run)

    groups = []
    for (place, items), members in alike.items():
        # Equal settings on files that changed in between are different experiments.
        versions = dict.fromkeys(run.inputs for run in members)
        for inputs in versions:
            others = {**dict(items), **({"inputs": inputs[:8]} if len(versions) > 1 else {})}
            groups.append(Group(place, others, [run for run in members if run.inputs == inputs]))
    return groups


def _varying(settings: list[dict[str, str]], places: Sequence[Place]) -> list[dict[str, str]]:
    """Keep the keys that vary. Dataset and detector keys are compared only within the same one."""

    def scope(key: str, place: Place) -> tuple[str, Place]:
        return key, place[: {"dataset": 1, "detector": 2}.get(key.partition(".")[0], 0)]

    values = defaultdict(set)
    for keys, place in zip(settings, places, strict=True):
        for key, value in keys.items():
            values[scope(key, place)].add(value)
    return [
        {key: keys[key] for key in sorted(keys) if len(values[scope(key, place)]) > 1}
        for keys, place in zip(settings, places, strict=True)
    ]


def latest_rows(
    tables: Sequence[pd.DataFrame | None], keys: list[str], columns: list[str] | None = None
) -> pd.DataFrame:
    """Join the runs' tables, with these `columns`. Of rows with equal `keys`, the last stays."""
    present = [table for table in tables if table is not None]
    joined = pd.concat(present) if present else pd.DataFrame(columns=columns)
    return joined.drop_duplicates(keys, keep="last")


def latest_parts(tables: Iterable[pd.DataFrame], keys: list[str]) -> list[pd.DataFrame]:
    """Split the runs' tables by `keys`. Of parts with equal `keys`, the last stays."""
    parts = {key: rows for table in tables for key, rows in table.groupby(keys, sort=False)}
    return list(parts.values())


def flatten(settings: dict[str, Any], without: tuple[str, ...] = NO_EFFECT) -> dict[str, str]:
    """Return dotted keys and their values as text, except the keys with a prefix in `without`."""
    flat = {}
    for key, value in settings.items():
        inner = value if isinstance(value, dict) else {"": value}
        for name, leaf in inner.items():
            flat[f"{key}.{name}".rstrip(".")] = "unset" if leaf is None else str(leaf)
    return {key: value for key, value in flat.items() if not key.startswith(without)}
