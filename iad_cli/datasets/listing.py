"""A reader returns a listing: a file's boxes as it states them, before matching or cleaning."""

from array import array
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from iad_cli.core.arrays import Bools, Floats, Ints
from iad_cli.core.errors import IadError
from iad_cli.core.records import Numbering


@dataclass(frozen=True)
class Listing:
    """This holds a file's I images, C classes and N boxes as columns."""

    images: list[str]
    sizes: Floats
    """These are the (I, 2) widths and heights, which are zero where the file gives none."""
    classes: list[str]
    image: Ints
    """Each box has one of these (N,) indices into `images`."""
    label: Ints
    """Each box has one of these (N,) indices into `classes`."""
    boxes: Floats
    """These are the (N, 4) corners x0, y0, x1, y1."""
    scores: Floats
    difficult: Bools
    crowd: Bools
    skipped: Counter[str]
    """It counts what was left out, under a description of each kind."""
    fractions: bool = False
    """It is true if `boxes` are in fractions of their image's size, instead of pixels."""
    ordered: bool = False
    """It is true if the file states the order of `classes`."""
    image_ids: dict[str, int] = field(default_factory=dict)
    """It maps the file's ids to indices into `images`."""
    class_ids: dict[str, int] = field(default_factory=dict)
    """It maps the file's ids to indices into `classes`."""
    folder: Path | None = None
    """The format keeps its images here."""
    name: str | None = None
    """This names the dataset, where its path and split would not."""

    def check_units(self, source: Path) -> None:
        """Refuse fractions where pixels are due: they would pass as specks in the corner."""
        if not self.fractions and len(self.boxes) and self.boxes.max() <= 1.5:
            advice = " For fractions, set the format to openimages." * (source.suffix == ".csv")
            raise IadError(
                f"{source} should give pixels, but its boxes look like fractions.{advice}"
            )

    def numbering(self, unless_ordered: list[str]) -> Numbering:
        """Return what the file's numbers mean. `unless_ordered` is the default class order."""
        return Numbering(
            self.classes if self.ordered else unless_ordered,
            {key: self.images[index] for key, index in self.image_ids.items()},
            {key: self.classes[index] for key, index in self.class_ids.items()},
        )

    def with_class_names(self, numbering: Numbering) -> "Listing":
        """Name the classes of a table of detections, if they are ids instead of names."""
        if set(self.classes) & set(numbering.class_order):
            return self
        return replace(self, classes=name_ids(self.classes, numbering.class_ids))


def join_listings(parts: Sequence[Listing]) -> Listing:
    """Join the listings of consecutive parts of one file of detections, which states no sizes."""
    images: dict[str, int] = {}
    classes: dict[str, int] = {}

    def renumber(known: dict[str, int], names: list[str], indices: Ints) -> Ints:
        return np.array([known.setdefault(name, len(known)) for name in names], int)[indices]

    image = np.concatenate([renumber(images, part.images, part.image) for part in parts])
    label = np.concatenate([renumber(classes, part.classes, part.label) for part in parts])
    columns = zip(*((p.boxes, p.scores, p.difficult, p.crowd) for p in parts), strict=True)
    boxes, scores, difficult, crowd = map(np.concatenate, columns)
    rows = image, label, boxes, scores, difficult, crowd
    return Listing(list(images), np.zeros((len(images), 2)), list(classes), *rows, Counter())


def id_text(identifier: object) -> str:
    """Return an id as text. Ids are opaque, and 1, 1.0 and "1" are the same."""
    if isinstance(identifier, float) and identifier.is_integer():
        return str(int(identifier))
    return str(identifier)


def name_ids(ids: list[str], names: dict[str, str]) -> list[str]:
    """Return the name of each id. If `names` knows none of them, they may be names already."""
    if names.keys().isdisjoint(ids):
        return ids
    return [names.get(identifier, f"id {identifier}") for identifier in ids]


class ListingBuilder:
    """A reader gathers its `Listing` with this, a box or a block of boxes at a time."""

    def __init__(self) -> None:
        self.skipped: Counter[str] = Counter()
        self._images: dict[str, int] = {}
        self._sizes: dict[int, tuple[float, float]] = {}
        self._classes: dict[str, int] = {}
        self._image, self._label = array("q"), array("q")
        self._boxes, self._scores = array("d"), array("d")
        self._difficult, self._crowd = array("B"), array("B")

    def __len__(self) -> int:
        return len(self._image)

    def add_image(self, name: str, width: float = 0, height: float = 0) -> int:
        """Return the index of an image, adding it if it is new. A size of zero is unknown."""
        index = self._images.setdefault(name, len(self._images))
        if width > 0 and height > 0:
            self._sizes[index] = width, height
        return index

    def has_image(self, name: str) -> bool:
        """Say whether an image of this name has been added."""
        return name in self._images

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
        )
