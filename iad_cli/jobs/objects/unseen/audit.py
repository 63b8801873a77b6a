"""An audit of whole images: people correct the frozen labels of a random sample.

A label is right only if a person accepts it as it is. Every other box that the image ends with is
an object that the labels have missed. All of this is read from the annotations as they are now, so
an undo, an edit or work that is taken out changes the bounds, and needs no handling of its own.
A sampled image without an answer, such as a skipped one, counts as the worst that it can be.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from iad_cli.core.arrays import Bools, Columns, Floats, Ints
from iad_cli.engine.annotations import Annotation, ItemState, Proposal
from iad_cli.engine.confidence_sequence import most_errors
from iad_cli.engine.job_state import ImageAuditRecord, JobState
from iad_cli.engine.log import LABEL

GAP = 30
"""The sample goes on past an unfinished image once this many later ones are finished."""


@dataclass(frozen=True)
class Sample(Columns):
    """The (n, C) frozen `labels`, the `right` ones and the `objects` of n images, by class."""

    labels: Ints
    right: Ints
    objects: Ints

    @property
    def errors(self) -> Ints:
        """(2, n, C) The wrong labels, and the missed objects."""
        return np.array([self.labels, self.objects]) - self.right


class ImageAudit:
    def __init__(self, record: ImageAuditRecord, state: JobState) -> None:
        self.record, self.plan, self._state = record, record.plan, state
        self.items: Ints = np.array(self.plan.items, dtype=int)
        self._labels = np.frombuffer(self.plan.labels, LABEL)
        images = len(state.annotations.finished)
        self.counts: Ints = np.bincount(self._labels["image"], minlength=images)
        self.weights: Ints = np.maximum(self.counts[self.items], self.plan.most_missed)
        self.is_member: Bools = np.isin(np.arange(images), self.items)
        self._offsets, self._read_at = np.r_[0, self.counts.cumsum()], -1
        self._known: dict[int, Ints] = {}

    def labels(self, image: int) -> list[Proposal]:
        own = self._labels[self._offsets[image] : self._offsets[image + 1]]
        return list(map(Proposal, map(tuple, own["box"].tolist()), own["label"].tolist()))

    def count_labels(self, images: Ints) -> Ints:
        """Return the (C,) numbers of some images' labels, by class."""
        is_theirs = np.zeros(len(self.counts), dtype=bool)
        is_theirs[images] = True
        labels = self._labels["label"][is_theirs.repeat(self.counts)]
        return np.bincount(labels, minlength=self.plan.classes)

    @property
    def sample(self) -> Sample:
        """The images from the start of the order. Those that are not `answered` have zeros."""
        if self._read_at != (applied := self._state.summary.applied):
            for image in self._state.changed_since(self._read_at).tolist() if self._known else ():
                self._known.pop(image, None)
            self._read_at, rows = applied, []
            for image in self._reached().tolist():
                if (found := self._known.get(image, None)) is None:
                    if (found := self._judge(self._state.annotations.state(image))) is None:
                        break
                    self._known[image] = found
                rows.append(found)
            stacked = np.array(rows, dtype=int).reshape(-1, 3, self.plan.classes)
            self._sample = Sample(*stacked.transpose(1, 0, 2))
        return self._sample

    @property
    def answered(self) -> Bools:
        """(n,) Tell which images of the sample people have finished, and not skipped."""
        return self._state.annotations.ended_as("finished")[self.items[: self.size]]

    @property
    def size(self) -> int:
        return len(self.sample.labels)

    @property
    def rest(self) -> Ints:
        """The images that are not in the sample."""
        return self.items[self.size :]

    @property
    def shares(self) -> Floats:
        """(2, n) The sampled images' wrong labels and missed objects, over their weights."""
        return self.sample.errors.sum(axis=2) / self.weights[: self.size]

    @property
    def excess(self) -> float:
        """The factor by which a sampled image has exceeded the assumption, which is then widened.

        The bound holds if no image exceeds it more. The factor is then the population's own
        greatest, which no sample changes.
        """
        return float(self.shares.max(initial=1))

    def bounds(self) -> Ints:
        """Return the most wrong labels and missed objects of the `rest`. Both hold together."""
        wrong, missed = self.sample.errors.sum(axis=2)
        most_wrong, most_missed = (
            self._most_wrong(wrong, self.counts, 1),
            self._most_missed(missed, self.excess),
        )
        if (deleted := self._deleted()) > most_wrong:  # so right labels were deleted too
            return np.array([most_wrong, most_missed + deleted])
        return np.array([most_wrong - deleted, most_missed])

    def class_bounds(self, label: int) -> Ints:
        """Return the `bounds` of one class, whose share of an image's weight is limited."""
        errors, weights = self.sample.errors[:, :, label], self.weights[: self.size]
        own = np.bincount(self._labels["image"], self._labels["label"] == label, len(self.counts))
        share = max((own[self.items] / self.weights).max(), 1 / self.plan.most_missed)
        usual = self.sample.objects[:, label].sum() / max(self.sample.objects.sum(), 1)
        excess = (errors[1] / weights).max(initial=max(share, usual))
        return np.array(
            [self._most_wrong(errors[0], own, share), self._most_missed(errors[1], excess)]
        )

    def estimates(self) -> Floats:
        """Return the (2, C) wrong labels and missed objects that the `rest` is expected to have."""
        shares = self.sample.errors / self.weights[: self.size, None]
        found = shares.sum(axis=1) / max(self.answered.sum(), 1) * self.weights[self.size :].sum()
        return np.array([np.minimum(found[0], self.count_labels(self.rest)), found[1]])

    @cached_property
    def order(self) -> Ints:
        return np.r_[np.array(self.plan.first, dtype=int), self.items]

    def _reached(self) -> Ints:
        """Return the start of the order that has no unseen image, and few unfinished ones."""
        annotations = self._state.annotations
        items = self.items[: np.r_[annotations.unseen[self.items], True].argmax()]
        return items[: np.r_[0, np.where(annotations.finished[items], 1, -GAP)].cumsum().argmax()]

    def _deleted(self) -> int:
        """Count the labels of the `rest` that were deleted in a review."""
        rows = self._state.annotations.rows("deleted")
        rows = rows[np.isin(rows["item"], self.rest)] if len(rows) else rows
        images = np.unique(rows["item"]).tolist()
        return sum(map(self._count_deleted, map(self._state.annotations.state, images)))

    def _count_deleted(self, state: ItemState) -> int:
        gone = _tally(self.labels(state.item)) - _tally(state.boxes)
        return (gone & _tally(state.having("deleted"))).total()

    def _most_wrong(self, wrong: Ints, labels: Floats | Ints, scale: float) -> int:
        """Every image of the job has this number of `labels`."""
        bound = self._bound(wrong, scale, labels[self.items[: self.size]])
        return min(bound, int(labels[self.rest].sum()))

    def _most_missed(self, missed: Ints, scale: float) -> int:
        return self._bound(missed, scale, scale * self.weights[: self.size])

    def _bound(self, errors: Ints, scale: float, worst: Floats | Ints) -> int:
        sampled, rest = np.split(scale * self.weights, [self.size])
        rules = self.plan.stake, self.plan.risk / 2, worst * ~self.answered
        return most_errors(errors, sampled, rest.sum(), *rules)

    def _judge(self, state: ItemState) -> Ints | None:
        """Return a row of the `Sample`, unless the image has labels that nobody has seen."""
        if state.having("unasked"):
            return None
        if not state.ending or state.having("skipped"):
            return np.zeros((3, self.plan.classes), dtype=int)
        labels = self.labels(state.item)
        accepted = _tally(each for each in state.boxes if each.source != "existing")
        right = list((_tally(labels) & accepted).elements())
        groups = labels, right, state.boxes
        columns = (np.array([each.label for each in group], dtype=int) for group in groups)
        return np.array([np.bincount(each, minlength=self.plan.classes) for each in columns])


def _tally(boxes: Iterable[Proposal | Annotation]) -> Counter[Proposal]:
    """Count boxes by their place and class, in the precision in which labels are frozen."""
    return Counter(Proposal(tuple(np.array(b.box, np.float32).tolist()), b.label) for b in boxes)
