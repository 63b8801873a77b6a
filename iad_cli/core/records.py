"""The columnar records that the stages hand on. Only `Dataset` holds true boxes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from iad_cli.core.arrays import (
    Bools,
    Floats,
    Ints,
    distinct,
    offsets_from_owners,
    owners,
    take_groups,
)
from iad_cli.core.boxes import area
from iad_cli.core.parallel import for_blocks, for_group_blocks

Extra = Mapping[str, Sequence[Any]]
"""More fields for a writer, each with a value for every object."""


@dataclass(frozen=True)
class Images:
    names: list[str]
    """File names, as the annotations give them."""
    sizes: Floats
    """(I, 2) width and height."""
    folder: Path | None = None
    """Where to look for the files, if that is known."""

    def take(self, chosen: Ints) -> "Images":
        return Images([self.names[index] for index in chosen], self.sizes[chosen], self.folder)


@dataclass(frozen=True)
class Pairs:
    """Image-level labels: the image-class pairs, by image and then class. One is an episode."""

    images: Images
    classes: list[str]
    image: Ints
    """(P,) index into `images`."""
    label: Ints
    """(P,) index into `classes`."""

    def __len__(self) -> int:
        return len(self.image)

    @property
    def sizes(self) -> Floats:
        """(P, 2) width and height of each pair's image."""
        return self.images.sizes[self.image]

    def take(self, chosen: Ints) -> "Pairs":
        """Return the `chosen` pairs alone, given in rising order."""
        return replace(self, image=self.image[chosen], label=self.label[chosen])

    def find(self, image: Ints, label: Ints) -> Ints:
        """Return the pair of each image and class index, or -1 where there is none."""
        keys = self.image * len(self.classes) + self.label
        pair = np.empty(len(image), dtype=np.int64)

        def find_block(rows: slice) -> None:
            wanted = image[rows] * len(self.classes) + label[rows]
            found = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
            is_there = (keys[found] == wanted) & (image[rows] >= 0) & (label[rows] >= 0)
            pair[rows] = np.where(is_there, found, -1)

        for_blocks(find_block, len(image))
        return pair


@dataclass(frozen=True)
class Objects:
    """True boxes, a row an object."""

    image: Ints
    label: Ints
    boxes: Floats
    difficult: Bools
    crowd: Bools
    """A crowd is never a box to accept or to draw."""

    def rows(self) -> Iterator[tuple[int, int, list[float], bool, bool]]:
        """Yield each object's fields for a writer, with its box to a ten-thousandth of a pixel."""
        columns = self.image, self.label, self.boxes.round(4), self.difficult, self.crowd
        return zip(*(column.tolist() for column in columns), strict=True)


@dataclass(frozen=True)
class Numbering:
    """What the numbers in a detection file stand for, by the ground truth's own file."""

    class_order: list[str] = field(default_factory=list)
    """For YOLO's class indices."""
    image_ids: dict[str, str] = field(default_factory=dict)
    class_ids: dict[str, str] = field(default_factory=dict)
    """From COCO's ids to names."""


@dataclass(frozen=True)
class Dataset:
    """Images, classes and true boxes. Images and classes are sorted by name."""

    name: str
    images: Images
    classes: list[str]
    objects: Objects
    notes: tuple[str, ...] = ()
    """What reading skipped or changed, as sentences."""
    numbering: Numbering = field(default_factory=Numbering)

    @cached_property
    def pairs(self) -> Pairs:
        """Every image and class with at least one object, difficult ones included."""
        keys = self.objects.image * len(self.classes) + self.objects.label
        image, label = np.divmod(distinct(keys[~self.objects.crowd]), len(self.classes))
        return Pairs(self.images, self.classes, image, label)

    def take_images(self, chosen: Ints) -> "Dataset":
        """Return the dataset of the `chosen` images alone, given in rising order."""
        kept = np.isin(self.objects.image, chosen)
        objects = Objects(*(column[kept] for column in vars(self.objects).values()))
        objects = replace(objects, image=np.searchsorted(chosen, objects.image))
        return replace(self, images=self.images.take(chosen), objects=objects)

    @cached_property
    def truth(self) -> "Collected":
        """Every object's box, crowds apart, with its pair."""
        objects = self.objects
        pair = self.pairs.find(objects.image, objects.label)
        return Collected(pair[~objects.crowd], objects.boxes[~objects.crowd], complete=True)


@dataclass(frozen=True)
class Proposals:
    """A detector's boxes for each pair, by falling score."""

    offsets: Ints
    """(P + 1,)"""
    boxes: Floats
    """(N, 4), inside the image and with an area."""
    scores: Floats
    """(N,), on any scale."""

    @classmethod
    def collect(cls, sizes: Floats, pair: Ints, boxes: Floats, scores: Floats) -> "Proposals":
        """Clip loose boxes to their pairs' (P, 2) image sizes, drop empty ones, and sort them.

        Equal scores keep the order given. A box whose `pair` is -1 is left out.
        """
        limits, owner = np.tile(sizes, 2), np.empty(len(pair), dtype=np.int64)

        def find_owners(rows: slice) -> None:
            inside = boxes[rows].clip(0, limits.take(pair[rows], axis=0))
            owner[rows] = np.where((area(inside) > 0) & (pair[rows] >= 0), pair[rows], len(sizes))

        for_blocks(find_owners, len(pair))
        offsets = offsets_from_owners(owner, len(sizes) + 1)[:-1]
        order = np.argsort(owner, kind="stable")
        kept = cls(offsets, np.empty((offsets[-1], 4)), np.empty(offsets[-1]))

        def sort_by_score(pairs: slice, bounds: Ints) -> None:
            places, group = slice(bounds[0], bounds[-1]), owners(bounds)
            rows = order[places]
            rows = rows[np.lexsort((-scores[rows], group))]
            kept.boxes[places] = boxes.take(rows, 0).clip(0, limits[pairs].take(group, 0))
            kept.scores[places] = scores[rows]

        for_group_blocks(sort_by_score, offsets)
        return kept

    @classmethod
    def none(cls, pairs: int) -> "Proposals":
        """Return those of a detector that finds nothing for so many pairs."""
        return cls(np.zeros(pairs + 1, dtype=np.int64), np.zeros((0, 4)), np.zeros(0))

    def take(self, pairs: Ints) -> "Proposals":
        """Return the proposals of `pairs` alone."""
        offsets, rows = take_groups(self.offsets, pairs)
        return Proposals(offsets, self.boxes[rows], self.scores[rows])

    def detections(self, pairs: Pairs) -> "Detections":
        pair = owners(self.offsets)
        return Detections(pairs.image[pair], pairs.label[pair], self.boxes, self.scores)


@dataclass(frozen=True)
class Detections:
    """A detector's boxes of any class in any image, a row a box."""

    image: Ints
    label: Ints
    boxes: Floats
    scores: Floats


@dataclass(frozen=True)
class Collected:
    """Boxes that a detector may learn from, a row a box."""

    pair: Ints
    boxes: Floats
    complete: bool = False
    """Whether every object of these pairs is boxed. Dialogs yield only one."""


@dataclass(frozen=True)
class Detected:
    """A detector's answer for a dataset."""

    proposals: Proposals
    notes: tuple[str, ...] = ()
    """What was skipped or unmatched, as sentences."""
    unasked: int = 0
    """How many boxes were of a class that their image does not have."""
