"""The true objects of a campaign's control images, by the item that they belong to."""

from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from iad_cli.core.arrays import Bools, Floats, Ints
from iad_cli.core.names import class_key
from iad_cli.core.records import Dataset, Images
from iad_cli.storage.tensors import Tensors


@dataclass(frozen=True)
class ControlTruth:
    """T true objects, which only the checks of annotators read: no model does, and no export.

    Attributes:
        items: All the items whose objects are known, empty ones too.
        classes: The job's classes that the ground truth covers.
        item: (T,) Each object's item, in rising order.
        difficult: (T,) Whether it may be left without a box.
    """

    items: Ints
    classes: Ints
    item: Ints
    label: Ints
    boxes: Floats
    difficult: Bools

    @classmethod
    def none(cls) -> "ControlTruth":
        none = np.zeros(0, dtype=int)
        return cls(none, none, none, none, np.zeros((0, 4)), none > 0)

    @classmethod
    def of(
        cls, known: Dataset, images: Images, classes: list[str], image: Ints, label: Ints
    ) -> "ControlTruth":
        """Match a dataset with items of these (N,) images and, if they are pairs, classes.

        An image with a crowd is left out, as any number of boxes could be right for it.
        """
        places = {name: index for index, name in enumerate(images.names)}
        labels = {class_key(name): index for index, name in enumerate(classes)}
        place = np.array([places.get(name, -1) for name in known.images.names], dtype=int)
        covered = np.array([labels.get(class_key(name), -1) for name in known.classes])
        objects = known.objects
        place[objects.image[objects.crowd]] = -1
        objects = objects.take((place[objects.image] >= 0) & (covered[objects.label] >= 0))
        scale = images.sizes[place[objects.image]] / known.images.sizes[objects.image]

        is_known, item = np.isin(image, place), place[objects.image]
        if (label >= 0).all():
            is_known &= np.isin(label, covered)
            keys = image * len(classes) + label
            wanted = item * len(classes) + covered[objects.label]
            item = keys.searchsorted(wanted).clip(max=len(keys) - 1)
            item[keys[item] != wanted] = -1
        rows = np.argsort(item, kind="stable")[np.count_nonzero(item < 0) :]
        boxes = objects.boxes * np.tile(scale, 2)
        columns = item[rows], covered[objects.label[rows]], boxes[rows], objects.difficult[rows]
        return cls(np.flatnonzero(is_known), covered[covered >= 0], *columns)

    def __contains__(self, item: int) -> bool:
        return item in self.item_set

    def clear_rows(self, item: int) -> Ints:
        """Return the rows of an item's objects that are not difficult."""
        rows = np.arange(*self.item.searchsorted([item, item + 1]))
        return rows[~self.difficult[rows]]

    def to_tensors(self) -> Tensors:
        return {each.name: getattr(self, each.name) for each in fields(self)}

    @cached_property
    def item_set(self) -> set[int]:
        return set(self.items.tolist())
