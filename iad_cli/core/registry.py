"""Lookup by name: built-in parts from a table, and plug-ins from entry points."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any, TypeVar

from iad_cli.core.errors import IadError, require_choice

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Registry(Mapping[str, T]):
    """The parts of one kind. A plug-in is imported only when it is looked up."""

    group: str
    """The name of the entry points, such as `iad.strategies`."""
    built_in: Mapping[str, T]
    adopt: Callable[[Any], T]
    """Converter from a plug-in's object to a part. Its TypeError says what is expected."""

    def find(self, key: str, name: object) -> T:
        """Return the part that the setting `key` names, or list the valid names."""
        require_choice(key, name, list(self))
        return self[str(name)]

    def plug_in_modules(self) -> list[str]:
        """Return the modules that the installed plug-ins are in, without importing them."""
        return sorted({p.module for points in _installed(self.group).values() for p in points})

    def __getitem__(self, name: str) -> T:
        points = _installed(self.group).get(name, [])
        if len(points) + (name in self.built_in) > 1:
            owners = ["iad"] * (name in self.built_in) + [point.value for point in points]
            raise IadError(f"{' and '.join(owners)} both take the name {name} in {self.group}.")
        if not points:
            return self.built_in[name]
        try:
            return self.adopt(points[0].load())
        except Exception as error:  # importing another package can raise anything
            raise IadError(
                f"The plug-in {name} ({self.group}: {points[0].value}) cannot be used:"
                f" {type(error).__name__}: {error}"
            ) from error

    def __contains__(self, name: object) -> bool:
        return name in self.built_in or name in _installed(self.group)

    def __iter__(self) -> Iterator[str]:
        return iter(dict.fromkeys([*self.built_in, *sorted(_installed(self.group))]))

    def __len__(self) -> int:
        return len(list(iter(self)))


@cache
def _installed(group: str) -> dict[str, list[EntryPoint]]:
    found: dict[str, list[EntryPoint]] = {}
    for point in entry_points(group=group):
        found.setdefault(point.name, []).append(point)
    return found
