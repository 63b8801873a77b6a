"""The ids, the attributes and the class order of a source file, which exports keep."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any

from iad_cli.core.names import class_key, tidy

Id = int | float | str


@dataclass(frozen=True)
class SourceIds:
    """The ids in a dataset's file. A list is empty if the file has no such ids.

    Attributes:
        class_order: The class names by YOLO's index, or in the order in which they are listed.
        categories: COCO's categories, each with its id, name and supercategory.
        images: The id of each image of the dataset, or None for an image without one.
        objects: The same for each object.
        attributes: Each object's further fields, as a COCO file has them, where they were wanted.
    """

    class_order: list[str] = field(default_factory=list)
    categories: list[dict[str, Any]] = field(default_factory=list)
    images: list[Id | None] = field(default_factory=list)
    objects: list[Id | None] = field(default_factory=list)
    attributes: list[dict[str, Any] | None] = field(default_factory=list)

    def take(self, images: Sequence[int] | None, objects: Sequence[int]) -> "SourceIds":
        """Return the ids of some images (None means all) and of some objects (-1 has none)."""
        return replace(
            self,
            images=self.images if images is None else _take(self.images, images),
            objects=_take(self.objects, objects),
            attributes=_take(self.attributes, objects),
        )

    def fields_of(self, row: int) -> dict[str, Any]:
        return (self.attributes[row] if self.attributes else None) or {}

    def attributes_of(self, row: int) -> dict[str, Any]:
        """Return an object's named attributes, such as `occluded`."""
        found = self.fields_of(row).get("attributes")
        return found if isinstance(found, dict) else {}

    def class_indices(self, classes: Sequence[str]) -> tuple[list[str], list[int]]:
        """Return the class names in the source's order, and the index of each of `classes`."""
        names = list(map(tidy, self.class_order))
        places = {class_key(name): index for index, name in reversed(list(enumerate(names)))}
        for name in classes:
            place = places.setdefault(class_key(name), len(names))
            names[place : place + 1] = [name]
        return names, [places[class_key(name)] for name in classes]

    def in_order(self, classes: Sequence[str]) -> list[str]:
        """Sort class names as the source lists them."""
        return [
            name for _, name in sorted(zip(self.class_indices(classes)[1], classes, strict=True))
        ]

    def coco_categories(self, classes: Sequence[str]) -> tuple[list[dict[str, Any]], list[Id]]:
        """Return the categories to write, and the id of each of `classes`."""
        listed = self.categories
        known = {class_key(str(category["name"])) for category in listed}
        places = dict(zip(classes, self.class_indices(classes)[1], strict=True))
        listed = listed + [
            {"id": None if listed else places[name] + 1, "name": name, "supercategory": ""}
            for name in self.in_order(classes)
            if class_key(name) not in known
        ]
        ids = unique_ids([category["id"] for category in listed], len(listed))
        listed = [category | {"id": key} for category, key in zip(listed, ids, strict=True)]
        by_name = {class_key(str(each["name"])): each["id"] for each in reversed(listed)}
        return listed, [by_name[class_key(name)] for name in classes]


def unique_ids(ids: Sequence[Id | None], length: int) -> list[Id]:
    """Return `length` different ids. A missing or repeated one gets a number above all others."""
    fresh = count(max((key for key in ids if isinstance(key, int)), default=0) + 1)
    given, used = set(map(str, ids)), dict[str, Id]()
    for key in [*ids, *[None] * (length - len(ids))]:
        if key is None or str(key) in used:
            key = next(number for number in fresh if str(number) not in given)
        used[str(key)] = key
    return list(used.values())


def count_repeated(ids: Sequence[Id | None]) -> int:
    """Count the ids that `unique_ids` cannot keep."""
    given = [str(key) for key in ids if key is not None]
    return len(given) - len(set(given))


def _take(ids: list[Any], rows: Sequence[int]) -> list[Any]:
    return [ids[row] if 0 <= row < len(ids) else None for row in rows] if ids else []
