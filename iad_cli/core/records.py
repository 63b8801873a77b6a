"""The stages hand on these columnar records. Only `Dataset` holds true boxes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from iad_cli.core.arrays import (
    Bools,
    Columns,
    Floats,
    Ints,
    distinct,
    offsets_from_owners,
    owners,
    take_groups,
)
from iad_cli.core.boxes import area
from iad_cli.core.ids import SourceIds
from iad_cli.core.parallel import for_blocks, for_group_blocks

Extra = Mapping[str, Sequence[Any]]
"""A writer takes these further fields, each with a value for every object."""


@dataclass(frozen=True)
class Images:
    """Each of I images is known by its name and size.

    Attributes:
        names: (I,) holds the file names, as the annotations give them.
        sizes: (I, 2) is each image's width and height.
        folder: The files are looked for here, if the place is known.
    """

    names: list[str]
    sizes: Floats
    folder: Path | None = None

    def file(self, index: int) -> Path:
        """Return an image's file, where the names are paths in the `folder`."""
        assert self.folder
        return self.folder / self.names[index]

    def take(self, chosen: Ints) -> "Images":
        return Images([self.names[index] for index in chosen], self.sizes[chosen], self.folder)


@dataclass(frozen=True)
class Pairs:
    """Image-level labels are P image-class pairs, by image and then class. Each is an episode.

    Attributes:
        image: (P,) indexes `images`.
        label: (P,) indexes `classes`.
    """

    images: Images
    classes: list[str]
    image: Ints
    label: Ints

    def __len__(self) -> int:
        return len(self.image)

    @property
    def sizes(self) -> Floats:
        """Return the (P, 2) width and height of each pair's image."""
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
class Objects(Columns):
    """Each of N objects has a row, with its true box.

    Attributes:
        image: (N,) indexes the images.
        label: (N,) indexes the classes.
        boxes: (N, 4) holds x0, y0, x1, y1 in pixels.
        difficult: (N,) marks the difficult objects.
        crowd: (N,) marks the crowds. A crowd is never a box to accept or to draw.
    """

    image: Ints
    label: Ints
    boxes: Floats
    difficult: Bools
    crowd: Bools

    def rows(self) -> Iterator[tuple[int, int, list[float], bool, bool]]:
        """Yield each object's fields for a writer, with its box to a ten-thousandth of a pixel."""
        columns = self.image, self.label, self.boxes.round(4), self.difficult, self.crowd
        return zip(*(column.tolist() for column in columns), strict=True)


@dataclass(frozen=True)
class Numbering:
    """The ground truth's file says what the numbers in a detection file stand for.

    Attributes:
        class_order: YOLO's class indices point into this list.
        image_ids: This maps COCO's image ids to names.
        class_ids: This maps COCO's category ids to names.
        is_ordered: It is true if a file states `class_order`, and false if that is the alphabet's.
    """

    class_order: list[str] = field(default_factory=list)
    image_ids: dict[str, str] = field(default_factory=dict)
    class_ids: dict[str, str] = field(default_factory=dict)
    is_ordered: bool = False


@dataclass(frozen=True)
class Dataset:
    """A dataset holds images, classes and true boxes. Images and classes are sorted by name."""

    name: str
    images: Images
    classes: list[str]
    objects: Objects
    notes: tuple[str, ...] = ()
    """The notes say, in sentences, what reading skipped or changed."""
    numbering: Numbering = field(default_factory=Numbering)
    splits: list[str] = field(default_factory=list)
    """This is each image's split, train, val or test, if every image has one."""
    incomplete: Ints = field(default_factory=lambda: np.zeros((0, 2), dtype=int))
    """These (K, 2) images and classes are known to have objects without a box."""
    origin: str = ""
    """This says in words which files were read, and in which format."""
    ids: SourceIds = field(default_factory=SourceIds)

    @cached_property
    def pairs(self) -> Pairs:
        """Return every image and class with at least one object, difficult ones included."""
        keys = self.objects.image * len(self.classes) + self.objects.label
        image, label = np.divmod(distinct(keys[~self.objects.crowd]), len(self.classes))
        return Pairs(self.images, self.classes, image, label)

    def take_images(self, chosen: Ints) -> "Dataset":
        """Return the dataset of the `chosen` images alone, given in rising order."""
        (rows,) = np.isin(self.objects.image, chosen).nonzero()
        objects, ids = self.objects.take(rows), self.ids.take(chosen.tolist(), rows.tolist())
        objects = replace(objects, image=np.searchsorted(chosen, objects.image))
        incomplete = self.incomplete[np.isin(self.incomplete[:, 0], chosen)]
        incomplete[:, 0] = np.searchsorted(chosen, incomplete[:, 0])
        splits = [self.splits[index] for index in chosen] if self.splits else []
        images = self.images.take(chosen)
        return replace(
            self, images=images, objects=objects, splits=splits, incomplete=incomplete, ids=ids
        )

    def with_objects(self, objects: Objects) -> "Dataset":
        """Return the same images and classes with other boxes, which have no ids."""
        return replace(self, objects=objects, ids=self.ids.take(None, []))

    @cached_property
    def truth(self) -> "Collected":
        """Return every object's box, crowds apart, with its pair."""
        objects = self.objects
        pair = self.pairs.find(objects.image, objects.label)
        return Collected(pair[~objects.crowd], objects.boxes[~objects.crowd], complete=True)


@dataclass(frozen=True)
class Proposals:
    """A detector proposes N boxes for P pairs, each pair's by falling score.

    Attributes:
        offsets: (P + 1,) bounds each pair's proposals.
        boxes: (N, 4) holds boxes that lie inside their image and have an area.
        scores: (N,) holds their scores, on any scale.
    """

    offsets: Ints
    boxes: Floats
    scores: Floats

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
        """Return the proposals of a detector that finds nothing for so many pairs."""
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
    """A detector finds N boxes, of any class in any image.

    Attributes:
        image: (N,) indexes the images.
        label: (N,) indexes the classes.
        boxes: (N, 4) holds x0, y0, x1, y1 in pixels.
        scores: (N,) holds their scores.
    """

    image: Ints
    label: Ints
    boxes: Floats
    scores: Floats


@dataclass(frozen=True)
class Collected:
    """A detector may learn from these N boxes.

    Attributes:
        pair: (N,) indexes the pairs.
        boxes: (N, 4) holds x0, y0, x1, y1 in pixels.
        complete: It is true if every object of these pairs is boxed. Dialogs yield only one.
    """

    pair: Ints
    boxes: Floats
    complete: bool = False


@dataclass(frozen=True)
class Detected:
    """A detector gives this answer for a dataset."""

    proposals: Proposals
    notes: tuple[str, ...] = ()
    """The notes say, in sentences, what was skipped or unmatched."""
    unasked: int = 0
    """So many boxes were of a class that their image does not have."""
