"""The `Listing` that every reader returns: a file's boxes before matching or cleaning."""

from array import array
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from pathlib import Path
from typing import Any, Literal

import numpy as np

from iad_cli.core.arrays import Bools, Floats, Ints
from iad_cli.core.boxes import BoxForm
from iad_cli.core.errors import IadError
from iad_cli.core.ids import SourceIds
from iad_cli.core.limits import MAX_QUANTITY
from iad_cli.core.records import Numbering
from iad_cli.datasets.notes import count_notes

NO_CLASS = "object"
"""Class name for boxes that have no class in their file."""


@dataclass(frozen=True)
class Listing:
    """A file's I images, C classes and N boxes, stored as columns."""

    images: list[str]
    sizes: Floats
    """(I, 2) widths and heights, or zeros where the file gives none."""
    classes: list[str]
    image: Ints
    """(N,) indices into `images`."""
    label: Ints
    """(N,) indices into `classes`."""
    boxes: Floats
    """(N, 4) corners x0, y0, x1, y1."""
    scores: Floats
    difficult: Bools
    crowd: Bools
    skipped: Counter[str]
    """Number of skipped items, keyed by a description of their kind."""
    fractions: bool = False
    """True if `boxes` are fractions of the image size, not pixels."""
    box_form: BoxForm = "xyxy"
    """How the four numbers of each box in the file were read."""
    class_order: list[str] = field(default_factory=list)
    """Class names by index, if the file states an order."""
    numbered: Literal["names", "cells", "ids", "indices"] = "names"
    """What detections give as classes: names, table cells (names or ids), COCO ids, or indices."""
    image_ids: dict[str, int] = field(default_factory=dict)
    """Index into `images` for each id in the file, or -1 for an id that cannot be used."""
    class_ids: dict[str, int] = field(default_factory=dict)
    """Index into `classes` for each id in the file."""
    folder: Path | None = None
    """Folder of the images, if the format defines one."""
    name: str | None = None
    """Name of the dataset, if it differs from the default made of path and split."""
    splits: list[str] = field(default_factory=list)
    """Each image's split (train, val or test), if the file gives one for every image."""
    incomplete: Ints = field(default_factory=lambda: np.zeros((0, 2), dtype=int))
    """(K, 2) pairs of image and class that are known to have objects without a box."""
    notes: tuple[str, ...] = ()
    """The reader's guesses and warnings, as sentences."""
    ids: SourceIds = field(default_factory=SourceIds)

    def check_numbers(self, source: Path) -> None:
        """Reject numbers that are too large for any image, and fractions given as pixels.

        Such fractions would otherwise be read as tiny boxes in the top left corner.
        """
        for values, image in (self.boxes, self.image), (self.sizes, range(len(self.sizes))):
            if not -MAX_QUANTITY <= values.min(initial=0) <= values.max(initial=0) <= MAX_QUANTITY:
                name = self.images[image[int((abs(values) <= MAX_QUANTITY).all(axis=1).argmin())]]
                raise IadError(
                    f"{source}: a size or a box of {name} is past the limit of {MAX_QUANTITY:,}."
                )
        if not self.fractions and len(self.boxes) and self.boxes.max() <= 1.5:
            advice = " For fractions, set the format to openimages." * (source.suffix == ".csv")
            raise IadError(
                f"{source} should give pixels, but its boxes look like fractions.{advice}"
            )

    def numbering(self, alphabet: list[str]) -> Numbering:
        """Return what the file's ids mean. If it has no class order, `alphabet` is the order."""
        return Numbering(
            self.class_order or alphabet,
            {
                key: self.images[index] if index >= 0 else f"id {key} of another or several splits"
                for key, index in self.image_ids.items()
            },
            {key: self.classes[index] for key, index in self.class_ids.items()},
            bool(self.class_order),
        )

    def tell(self) -> list[str]:
        """Return the notes, including the counts of skipped items."""
        skipped = {f"{what}, skipped": count for what, count in self.skipped.items()}
        return [*count_notes(skipped), *self.notes]

    def take_images(self, is_kept: Bools) -> "Listing":
        """Return a listing of only the images marked in the (I,) mask."""
        new, rows = np.where(is_kept, is_kept.cumsum() - 1, -1), is_kept[self.image]
        incomplete = self.incomplete[is_kept[self.incomplete[:, 0]]]
        return replace(
            self,
            images=list(compress(self.images, is_kept)),
            sizes=self.sizes[is_kept],
            image=new[self.image[rows]],
            **{column: getattr(self, column)[rows] for column in _BOX_COLUMNS},
            image_ids={key: int(new[i]) if i >= 0 else -1 for key, i in self.image_ids.items()},
            splits=list(compress(self.splits, is_kept)),
            incomplete=np.c_[new[incomplete[:, 0]], incomplete[:, 1]],
            ids=self.ids.take(is_kept.nonzero()[0].tolist(), rows.nonzero()[0].tolist()),
        )


_BOX_COLUMNS = "label", "boxes", "scores", "difficult", "crowd"


def join_listings(parts: Sequence[Listing]) -> Listing:
    """Join listings of one format. Images or classes with the same name are merged.

    An id that the parts give to different images maps to -1. One that they give to different
    classes is dropped.
    """
    images: dict[str, int] = {}
    classes: dict[str, int] = {}

    def renumber(known: dict[str, int], names: list[str]) -> Ints:
        return np.array([known.setdefault(name, len(known)) for name in names], int)

    image_ids: dict[str, int] = {}
    class_ids: dict[str, int] = {}
    numbered = [(p, renumber(images, p.images), renumber(classes, p.classes)) for p in parts]
    sizes = np.zeros((len(images), 2))
    for part, image, label in numbered:
        sizes[image] = part.sizes
        for ids, own, new in (image_ids, part.image_ids, image), (class_ids, part.class_ids, label):
            for key, index in zip(own, new[list(own.values())].tolist(), strict=True):
                ids[key] = index if ids.get(key, index) == index else -1
    columns: dict[str, Any] = {
        name: np.concatenate([getattr(part, name) for part in parts]) for name in _BOX_COLUMNS[1:]
    }
    return replace(
        parts[0],
        images=list(images),
        sizes=sizes,
        classes=list(classes),
        image=np.concatenate([image[part.image] for part, image, _ in numbered]),
        label=np.concatenate([label[part.label] for part, _, label in numbered]),
        **columns,
        skipped=sum((part.skipped for part in parts), Counter()),
        notes=tuple(dict.fromkeys(note for part in parts for note in part.notes)),
        class_order=list(dict.fromkeys(name for part in parts for name in part.class_order)),
        image_ids=image_ids,
        class_ids={key: index for key, index in class_ids.items() if index >= 0},
        splits=[split for part in parts for split in part.splits],
        incomplete=np.vstack(
            [np.c_[i[p.incomplete[:, 0]], c[p.incomplete[:, 1]]] for p, i, c in numbered]
        ),
        ids=_join_ids(parts),
    )


def _join_ids(parts: Sequence[Listing]) -> SourceIds:
    """Join the source ids. Parts that have ids are splits of a dataset, and share no image."""
    categories = {str(each["name"]): each for part in parts[::-1] for each in part.ids.categories}
    names = dict.fromkeys(str(each["name"]) for part in parts for each in part.ids.categories)
    has_any = any(part.ids.attributes for part in parts)
    return SourceIds(
        categories=[categories[name] for name in names],
        images=[key for part in parts for key in part.ids.images],
        objects=[key for part in parts for key in part.ids.objects],
        attributes=[
            each for p in parts for each in p.ids.attributes or [None] * len(p.image) * has_any
        ],
    )


def id_text(identifier: object) -> str:
    """Return an id as text. Ids are opaque, and 1, 1.0 and "1" are the same."""
    if isinstance(identifier, float) and identifier.is_integer():
        return str(int(identifier))
    return str(identifier)


class ListingBuilder:
    """Builder of a `Listing`, one box or one block of boxes at a time."""

    def __init__(self) -> None:
        self.skipped: Counter[str] = Counter()
        self._images: dict[str, int] = {}
        self._sizes: dict[int, tuple[float, float]] = {}
        self._classes: dict[str, int] = {}
        self._image, self._label = array("q"), array("q")
        self._boxes, self._scores = array("d"), array("d")
        self._difficult, self._crowd = array("B"), array("B")
        self._attributes: dict[int, dict[str, Any]] = {}

    def __len__(self) -> int:
        return len(self._image)

    def add_image(self, name: str, width: float = 0, height: float = 0) -> int:
        """Return the index of an image, adding it if it is new. A size of zero is unknown."""
        index = self._images.setdefault(name, len(self._images))
        if width > 0 and height > 0:
            self._sizes[index] = width, height
        return index

    def has_image(self, name: str) -> bool:
        return name in self._images

    def add_new_image(self, name: str, width: float, height: float, source: object) -> int:
        """Add an image like `add_image`, but raise an error if `source` has listed it before."""
        if self.has_image(name):
            raise IadError(f"{source} lists the image {name} twice.")
        return self.add_image(name, width, height)

    def add_class(self, name: str) -> int:
        """Return the index of a class, adding it if it is new."""
        return self._classes.setdefault(name, len(self._classes))

    def add_box(
        self,
        image: int,
        label: int,
        box: Iterable[float],
        score: float = 0,
        difficult: bool = False,
        crowd: bool = False,
    ) -> None:
        """Add one box, with the indices that `add_image` and `add_class` returned."""
        self._image.append(image)
        self._label.append(label)
        self._boxes.extend(box)
        self._scores.append(score)
        self._difficult.append(difficult)
        self._crowd.append(crowd)

    def add_attributes(self, attributes: dict[str, Any]) -> None:
        """Give the last box some named attributes."""
        if attributes:
            self._attributes[len(self) - 1] = {"attributes": attributes}

    def add_boxes(
        self,
        image: Ints,
        label: Ints,
        boxes: Floats,
        scores: Floats,
        difficult: Bools,
        crowd: Bools,
    ) -> None:
        """Add (N, 4) boxes at once. The other arguments are (N,), as `add_box` takes them."""
        columns: list[array] = [self._image, self._label, self._boxes, self._scores]
        columns += [self._difficult, self._crowd]
        added = image, label, boxes, scores, difficult, crowd
        for column, values in zip(columns, added, strict=True):
            column.frombytes(np.asarray(values, column.typecode).tobytes())

    def build(self) -> Listing:
        """Return the listing. It shares the builder's memory, so nothing can be added later."""
        sizes = np.zeros((len(self._images), 2))
        sizes[list(self._sizes)] = np.reshape(list(self._sizes.values()), (-1, 2))
        rows = range(len(self) if self._attributes else 0)
        return Listing(
            images=list(self._images),
            sizes=sizes,
            classes=list(self._classes),
            image=np.asarray(self._image),
            label=np.asarray(self._label),
            boxes=np.asarray(self._boxes).reshape(-1, 4),
            scores=np.asarray(self._scores),
            difficult=np.asarray(self._difficult).view(bool),
            crowd=np.asarray(self._crowd).view(bool),
            skipped=self.skipped,
            ids=SourceIds(attributes=[*map(self._attributes.get, rows)]),
        )
