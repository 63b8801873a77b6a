"""Existing labels on a job's images. Each becomes an annotation whose `candidate` is its row."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from iad_cli.core.arrays import Bools, Ints, rows_by_group
from iad_cli.core.errors import IadError, some_of
from iad_cli.core.names import class_key
from iad_cli.core.records import Dataset, Images, Objects
from iad_cli.engine.annotations import NOBODY, NONE, OWNER, Annotation, Annotations, ItemState
from iad_cli.engine.effects import ChangeSet
from iad_cli.engine.job_state import IMPORT
from iad_cli.engine.log import Step
from iad_cli.jobs.objects.existing.settings import ExistingSettings
from iad_cli.storage.tensors import Tensors

AT_ONCE = 200
"""One step of the log takes in this many images."""
ALL_EDGES = 0b1111


def _no_objects() -> Objects:
    none, no = np.zeros(0, dtype=int), np.zeros(0, dtype=bool)
    return Objects(none, none, np.zeros((0, 4)), no, no)


@dataclass(frozen=True)
class ExistingLabels:
    """The labelled `images` of a job, in rising order, with their `objects`, crowds too.

    Attributes:
        first_new: The first class that the labels do not cover, if the job has such classes.
        last_id: The highest id of a box in the source, whether or not its image is in the job.
    """

    images: Ints = field(default_factory=lambda: np.zeros(0, dtype=int))
    objects: Objects = field(default_factory=_no_objects)
    first_new: int = NONE
    last_id: int = 0

    @classmethod
    def match(
        cls, dataset: Dataset, index: Ints, images: Images, classes: list[str], empty: str
    ) -> tuple["ExistingLabels", Ints]:
        """Return a dataset's labels, and their rows in it.

        The (I,) `index` gives each of its images' place among the job's `images`, or -1.
        """
        places, given = {class_key(name): at for at, name in enumerate(classes)}, dataset.objects
        label = np.array([places.get(class_key(name), NONE) for name in dataset.classes])
        rows = np.flatnonzero(index[given.image] >= 0)
        given = given.take(rows)
        if unknown := [dataset.classes[c] for c in np.unique(given.label) if label[c] < 0]:
            raise IadError(f"{dataset.name} has classes that the job lacks: {some_of(unknown)}.")
        image = index[given.image]
        scale = np.tile(images.sizes[image] / dataset.images.sizes[given.image], 2)
        objects = replace(given, image=image, label=label[given.label], boxes=given.boxes * scale)
        return cls(np.unique(index[index >= 0] if empty == "background" else image), objects), rows

    @classmethod
    def from_tensors(cls, tensors: Tensors) -> "ExistingLabels":
        if not tensors:
            return cls()
        objects = Objects(*(tensors[name] for name in vars(_no_objects())))
        return cls(tensors["images"], objects, *tensors["numbers"].tolist())

    def to_tensors(self) -> Tensors:
        return vars(self.objects) | {
            "images": self.images,
            "numbers": np.array([self.first_new, self.last_id]),
        }

    def describe(self, total: int) -> str:
        """Count the labels, in a job with this `total` of images."""
        return (
            f"Existing labels: {len(self.objects.image):,} boxes in {len(self.images):,} images."
            f" Unlabelled images: {total - len(self.images):,}."
        )

    def __bool__(self) -> bool:
        return bool(len(self.images))

    def is_finished(self, count: int) -> Bools:
        """Tell which of a job's images they have finished from the start."""
        finished = np.zeros(count, dtype=bool)
        finished[self.images] = self.first_new == NONE
        return finished

    def stands(self, state: ItemState) -> bool:
        """Tell whether an image has its labels, edited or not, and was not sent back whole."""
        if state.layer or state.having("outdated") or state.item not in self._is_boxed:
            return False
        return not self._is_boxed[state.item] or any(a.candidate >= 0 for a in state.annotations)

    @cached_property
    def _is_boxed(self) -> dict[int, bool]:
        is_boxed = np.isin(self.images, self.objects.image[~self.objects.crowd])
        return dict(zip(self.images.tolist(), is_boxed.tolist(), strict=True))

    def steps(self, are_trusted: bool) -> Iterator[Step]:
        """Yield a new job's first entries. Labels that are not trusted count as unseen."""
        count, objects = int(self.images.max(initial=0)) + 1, self.objects
        annotations, rows = Annotations(count), rows_by_group(objects.image, count)
        ending = "finished" if self.first_new == NONE else "outdated"
        for start in range(0, len(self.images), AT_ONCE):
            changes = ChangeSet(annotations, NOBODY)
            for image in self.images[start : start + AT_ONCE].tolist():
                for row in rows[image][~objects.crowd[rows[image]]].tolist():
                    shown = tuple(objects.boxes[row].tolist()), int(objects.label[row]), row
                    changes.add(Annotation(0, image, "existing", *shown, OWNER, placed=ALL_EDGES))
                who = OWNER if are_trusted else NOBODY
                changes.add(Annotation(0, image, ending, label=self.first_new, annotator=who))
            step = Step(IMPORT, NOBODY, changes.changes, annotations.size)
            annotations.apply(step.changes)
            yield step


def tell_empty(labels: ExistingLabels, listed: int, s: ExistingSettings) -> list[str]:
    """Say how those of a dataset's `listed` images were taken that have no box."""
    empty = listed - len(np.unique(labels.objects.image))
    taken = {
        "ask": "They count as unlabelled. If they show no object, set existing.empty=background.",
        "background": "They count as finished, with no object.",
    }
    return [f"Images that the labels list with no box: {empty:,}. {taken[s.empty]}"] * bool(empty)
