"""A job's annotations: its boxes and masks, the rejected proposals, and tags on whole items.

An item is what a dialog is about: an image, an image-class pair, or an object that needs a mask.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from msgspec import Struct

from iad_cli.core.arrays import Bools, Ints

Box = tuple[float, float, float, float]
Rows = np.ndarray
"""Annotations as a structured array of `ROW`."""

NOBODY, OWNER = 0, -1
"""The annotator of an auto-accepted box, and whoever runs the campaign."""
NONE = -1
"""No class, or no candidate."""

AUTOMATIC = "unasked", "propagated"
ADDED = "drawn", "clicked"
"""The sources of a box on an object that the person has found: drawn, or completed from clicks."""
ACCEPTED = "verified", "reviewed", "relabelled"
"""The sources of a proposal that fits as it was shown."""
KEPT = *ADDED, *ACCEPTED, "mended", "existing", *AUTOMATIC
"""The sources of the boxes and masks that are in the result."""
REFUSED = "rejected", "deleted"
ENDINGS = "finished", "skipped", "absent"
"""The tags that end an item."""
SOURCES = *KEPT, *REFUSED, *ENDINGS, "present", "outdated"
"""`outdated` replaces an ending when the job gains classes. Its label is the first new class."""

ROW = np.dtype(
    [
        ("id", "i4"),
        ("item", "i4"),
        ("source", "i1"),
        ("box", "f8", 4),
        ("label", "i4"),
        ("candidate", "i4"),
        ("annotator", "i4"),
        ("seconds", "f8"),
        ("layer", "i8"),
        ("approved", "?"),
        ("placed", "u1"),
    ]
)
"""A row's `id` is its index, or 0 if it was removed. Its `source` indexes `SOURCES`."""
MOST_DECODED = 5000
"""The annotations of at most this many items are kept as objects, beside their rows."""
_NO_BOX = (np.nan,) * 4


class Proposal(Struct, frozen=True, gc=False, omit_defaults=True):
    """A box or a mask that a question shows.

    Attributes:
        box: x0, y0, x1, y1 in pixels.
        label: The index of its class.
        candidate: Its number among the job's masks or existing labels, or its pair's proposals.
        mask: The run-length encoding of a mask that a person has edited.
        item: Its item, if it is part of a grid.
    """

    box: Box
    label: int = NONE
    candidate: int = NONE
    mask: str = ""
    item: int = NONE


class Annotation(Struct, frozen=True, gc=False, omit_defaults=True):
    """A box, a mask, a refused proposal or a tag, with the fields of a `Proposal`.

    Attributes:
        id: A number from 1 that stays the same however it is edited.
        annotator: Who made it, or edited it last.
        seconds: The time of its answer and of its edits.
        layer: 0 in the result. A second opinion, a control and an unsubmitted answer have another.
        approved: Whether the owner has approved it.
        placed: A bit for each edge that a person has moved or clicked, from the lowest for x0.
    """

    id: int
    item: int
    source: str
    box: Box | None = None
    label: int = NONE
    candidate: int = NONE
    annotator: int = NOBODY
    seconds: float = 0
    layer: int = 0
    approved: bool = False
    placed: int = 0
    mask: str = ""

    @property
    def is_kept(self) -> bool:
        return self.source in KEPT

    @property
    def proposal(self) -> Proposal:
        assert self.box
        return Proposal(self.box, self.label, self.candidate, self.mask)

    @property
    def exact_edges(self) -> list[bool]:
        """Whether each edge is a person's. Those of an accepted proposal are only near enough."""
        is_whole = self.source in ("drawn", "mended") and not self.placed
        return [is_whole or bool(self.placed >> edge & 1) for edge in range(4)]

    def shows(self, proposal: Proposal) -> bool:
        return self.box == proposal.box and self.candidate == proposal.candidate


class Change(Struct, frozen=True, gc=False, omit_defaults=True):
    """One annotation before and after an effect. None means that it does not exist."""

    before: Annotation | None = None
    after: Annotation | None = None

    @property
    def subject(self) -> Annotation:
        found = self.after or self.before
        assert found
        return found

    @property
    def is_idle(self) -> bool:
        """Whether it leaves a box that somebody has seen with the place and the class it had."""
        old, new = self.before, self.after
        if not (old and new and new.is_kept):
            return False
        return old.proposal == new.proposal and old.source != "existing"

    @property
    def inverse(self) -> "Change":
        return Change(self.after, self.before)


@dataclass(frozen=True)
class ItemState:
    """One item's annotations, oldest first, and the layer that new ones go to.

    Attributes:
        hidden: The boxes of objects on which nothing is proposed, to see whether they are noticed.
    """

    item: int
    annotations: tuple[Annotation, ...] = ()
    layer: int = 0
    hidden: tuple[Box, ...] = ()

    def having(self, *sources: str) -> list[Annotation]:
        return [each for each in self.annotations if each.source in sources]

    @cached_property
    def boxes(self) -> list[Annotation]:
        """The boxes or masks that the item has."""
        return self.having(*KEPT)

    @property
    def ending(self) -> Annotation | None:
        """The tag that has ended the item, if any."""
        return next(iter(self.having(*ENDINGS)), None)


def has_source(rows: Rows, *sources: str) -> Bools:
    return np.array([name in sources for name in SOURCES])[rows["source"]]


class Annotations:
    """A table of annotations, in columns so that a million load and add up at once.

    Attributes:
        size: The next free id.
        masks: The masks that people have edited, by id.
        ending: (N,) The id of each item's ending, or 0.
        finished: (N,) Whether an item has an ending.
        begun: (N,) Whether an item has an annotation by a person.
    """

    def __init__(self, items: int, rows: Rows | None = None, masks: dict[int, str] | None = None):
        self._rows = np.zeros(1, ROW) if rows is None else rows
        self.size, self.masks = len(self._rows), masks or {}
        self._decoded: dict[int, dict[int, Annotation]] = {}
        self._stored_items = self._rows["item"].copy()
        is_shared = (self._rows["id"] > 0) & (self._rows["layer"] == 0)
        # Each row's source if it is in the result. A plain column is far quicker to scan.
        self._result_source = np.where(is_shared, self._rows["source"], np.int8(NONE))
        ends = self.rows(*ENDINGS)
        self.ending: Ints = np.zeros(items, dtype=int)
        self.ending[ends["item"]] = ends["id"]
        self.finished, self.begun = self.ending > 0, np.zeros(items, dtype=bool)
        self.begun[self._stored_items[is_shared & (self._rows["annotator"] != NOBODY)]] = True
        self.finished_count = int(self.finished.sum())

    @property
    def table(self) -> Rows:
        return self._rows[: self.size]

    def in_result(self, *sources: str) -> Bools:
        """Tell which rows of the `table` exist in layer 0, with any of these sources if given."""
        wanted = [name in (sources or SOURCES) for name in SOURCES]
        return np.array([*wanted, False]).take(self._result_source[: self.size])

    def rows(self, *sources: str) -> Rows:
        return self.table.compress(self.in_result(*sources))

    def ended_as(self, source: str) -> Bools:
        """Tell which items have this ending."""
        return self.finished & (self.table["source"][self.ending] == SOURCES.index(source))

    @property
    def unseen(self) -> Bools:
        """Tell which items were finished with no person's answer."""
        return self.finished & (self.table["annotator"][self.ending] == NOBODY)

    @property
    def completed(self) -> Bools:
        """Tell of which items a person has said that nothing is missing."""
        return self.ended_as("finished") & ~self.unseen

    def fit_to_learn(self, given: Bools) -> Bools:
        """Tell which items are complete, by people or by labels that were `given`."""
        return self.ended_as("finished") & (given | ~self.unseen)

    def finish_order(self) -> Ints:
        """Return the finished items, from the first that was finished."""
        return self.table["item"][np.sort(self.ending[self.finished])].astype(int)

    def seen_order(self) -> Ints:
        """Return the items that people have finished, from the first."""
        order = self.finish_order()
        return order[~self.unseen[order]]

    def get(self, id: int) -> Annotation | None:
        return self._of(int(self._rows["item"][id])).get(id) if 0 < id < self.size else None

    def state(self, item: int, layer: int = 0, with_result: bool = False) -> ItemState:
        """Return an item's annotations in a layer, and `with_result` those of layer 0 too."""
        layers = layer, layer * (not with_result)
        found = sorted(self._of(item).items())
        return ItemState(item, tuple(each for _, each in found if each.layer in layers), layer)

    def apply(self, changes: Iterable[Change]) -> None:
        if len(self._decoded) > MOST_DECODED:
            self._decoded, self._stored_items = {}, self.table["item"].copy()
            vars(self).pop("_index", None)
        for change in changes:
            before, after, subject = change.before, change.after, change.subject
            own, item = self._of(subject.item), subject.item
            if after:
                own[after.id] = after
                self._write(after)
            else:
                del own[subject.id]
                self._rows["id"][subject.id], self._result_source[subject.id] = 0, NONE
            if subject.layer:
                continue
            if before and self.ending[item] == before.id:
                self._set_ending(item, 0)
            if after and after.source in ENDINGS:
                self._set_ending(item, after.id)
            self.begun[item] = any(a.annotator != NOBODY and not a.layer for a in own.values())

    def _set_ending(self, item: int, id: int) -> None:
        self.finished_count += bool(id) - bool(self.finished[item])
        self.ending[item], self.finished[item] = id, bool(id)

    def _write(self, a: Annotation) -> None:
        if a.id >= len(self._rows):
            more = a.id // 2 + 64
            self._rows = np.concatenate([self._rows, np.zeros(more, ROW)])
            self._result_source = np.pad(self._result_source, (0, more), constant_values=NONE)
        self.size = max(self.size, a.id + 1)
        about = a.label, a.candidate, a.annotator, a.seconds, a.layer, a.approved, a.placed
        self._rows[a.id] = a.id, a.item, SOURCES.index(a.source), a.box or _NO_BOX, *about
        self._result_source[a.id] = NONE if a.layer else SOURCES.index(a.source)
        if a.mask:
            self.masks[a.id] = a.mask
        else:
            self.masks.pop(a.id, None)

    def _of(self, item: int) -> dict[int, Annotation]:
        """Return an item's annotations in all layers. Its rows are decoded on first use."""
        if item not in self._decoded:
            order, items = self._index
            start, stop = items.searchsorted(np.array([item, item + 1], items.dtype))
            rows, decoded = self._rows[order[start:stop]], {}
            for id, _, code, corners, *rest in rows[rows["id"] > 0].tolist():
                box = None if np.isnan(corners[0]) else tuple(corners.tolist())
                fields: tuple[Any, ...] = (
                    id,
                    item,
                    SOURCES[code],
                    box,
                    *rest,
                    self.masks.get(id, ""),
                )
                decoded[id] = Annotation(*fields)
            self._decoded[item] = decoded
        return self._decoded[item]

    @cached_property
    def _index(self) -> tuple[Ints, Ints]:
        """The rows of the items that are not decoded, sorted by item, and their items."""
        order = np.argsort(self._stored_items, kind="stable")
        return order, self._stored_items[order]
