"""The columnar records that pass between stages. Only `Dataset` holds true boxes."""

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
"""Extra fields for an export, each with a value for every object."""


@dataclass(frozen=True)
class Images:
    """The names and sizes of I images.

    Attributes:
        names: (I,) holds the file names, as the annotations give them.
        sizes: (I, 2) is each image's width and height.
        folder: The folder of the image files, if known.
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
    """Image-level labels: P image-class pairs, sorted by image and class. Each is an episode.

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
        """Return only the `chosen` pairs, which must be in ascending order."""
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
    """N objects with their ground-truth boxes.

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
        """Yield each object's fields for an export, with the box rounded to four decimals."""
        columns = self.image, self.label, self.boxes.round(4), self.difficult, self.crowd
        return zip(*(column.tolist() for column in columns), strict=True)


@dataclass(frozen=True)
class Numbering:
    """The meaning of the ids in a detection file, as the ground-truth file defines it.

    Attributes:
        class_order: The class names, by YOLO's class index.
        image_ids: The image names, by COCO's image id.
        class_ids: The class names, by COCO's category id.
        is_ordered: True if a file gives `class_order`, false if the order is alphabetical.
    """

    class_order: list[str] = field(default_factory=list)
    image_ids: dict[str, str] = field(default_factory=dict)
    class_ids: dict[str, str] = field(default_factory=dict)
    is_ordered: bool = False


@dataclass(frozen=True)
class Dataset:
    """Images, classes and ground-truth boxes. Images and classes are sorted by name."""

    name: str
    images: Images
    classes: list[str]
    objects: Objects
    notes: tuple[str, ...] = ()
    """Warnings about what was skipped or changed while reading."""
    numbering: Numbering = field(default_factory=Numbering)
    splits: list[str] = field(default_factory=list)
    """Each image's split (train, val or test), if every image has one."""
    incomplete: Ints = field(default_factory=lambda: np.zeros((0, 2), dtype=int))
    """(K, 2) image-class pairs that are known to have objects without a box."""
    origin: str = ""
    """A description of the files that were read, and their format."""
    ids: SourceIds = field(default_factory=SourceIds)

    @cached_property
    def pairs(self) -> Pairs:
        """Return every image and class with at least one object, difficult ones included."""
        keys = self.objects.image * len(self.classes) + self.objects.label
        image, label = np.divmod(distinct(keys[~self.objects.crowd]), len(self.classes))
        return Pairs(self.images, self.classes, image, label)

    def take_images(self, chosen: Ints) -> "Dataset":
        """Return a dataset of only the `chosen` images, which must be in ascending order."""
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
        """Return the box and the pair of every object that is not a crowd."""
        objects = self.objects
        pair = self.pairs.find(objects.image, objects.label)
        return Collected(pair[~objects.crowd], objects.boxes[~objects.crowd], complete=True)


@dataclass(frozen=True)
class Proposals:
    """A detector's N boxes for P pairs, sorted by descending score within each pair.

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
        """Clip boxes to their pairs' (P, 2) image sizes, drop empty ones, and sort them.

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
        """Return the proposals of a detector that finds nothing for any of the `pairs`."""
        return cls(np.zeros(pairs + 1, dtype=np.int64), np.zeros((0, 4)), np.zeros(0))

    def take(self, pairs: Ints) -> "Proposals":
        offsets, rows = take_groups(self.offsets, pairs)
        return Proposals(offsets, self.boxes[rows], self.scores[rows])

    def detections(self, pairs: Pairs) -> "Detections":
        pair = owners(self.offsets)
        return Detections(pairs.image[pair], pairs.label[pair], self.boxes, self.scores)


@dataclass(frozen=True)
class Detections(Columns):
    """A detector's N boxes, of any class in any image.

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
    """N annotated boxes to train a detector on.

    Attributes:
        pair: (N,) indexes the pairs.
        boxes: (N, 4) holds x0, y0, x1, y1 in pixels.
        complete: True if every object of these pairs has a box. A dialog gives only one.
    """

    pair: Ints
    boxes: Floats
    complete: bool = False


@dataclass(frozen=True)
class Detected:
    """A detector's output for a dataset."""

    proposals: Proposals
    notes: tuple[str, ...] = ()
    """Warnings about what was skipped or not matched."""
    ignored: int = 0
    """The number of boxes whose class is not a label of their image."""
