"""What some audits certify of a job's whole result, in all and by class."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import ceil, floor

import numpy as np

from iad_cli.agents.auto import RISK
from iad_cli.core.arrays import Bools, Floats, Ints
from iad_cli.engine.annotations import KEPT, Annotations
from iad_cli.engine.job import Status
from iad_cli.jobs.objects.unseen.audit import ImageAudit

MIN_OBJECTS = 20
"""A class with fewer objects in the samples is too rare to bound."""
LOW_RECALL, MIN_MISSED = 0.5, 3
"""The detector cannot find a class whose recall is below this, given this many missed objects."""


def precision_and_recall(boxes: Floats | Ints, errors: Floats | Ints) -> Floats:
    """Return them for some `boxes` with (2, ...) wrong ones and missed objects, or their bounds."""
    right = np.maximum(boxes - errors[0], 0)
    is_right = errors == 0
    return np.where(is_right, 1, right / np.maximum([right + errors[0], right + errors[1]], 1e-9))


@dataclass(frozen=True)
class Certificate:
    """The result with the labels of some `audits`, as if all of them had been delivered.

    The images that are `left_out` are not in it, though the bounds still allow for their errors.
    """

    annotations: Annotations
    audits: Sequence[ImageAudit]
    classes: list[str]
    left_out: Sequence[int] = ()

    @cached_property
    def boxes(self) -> Ints:
        """(C,) The boxes of the result."""
        annotations, table = self.annotations, self.annotations.table
        chosen = annotations.in_result(*KEPT)
        labels = table["label"][chosen][self._finished[table["item"][chosen]]]
        counts = np.bincount(labels, minlength=len(self.classes))
        for audit in self.audits:
            if not audit.record.delivered:
                counts += audit.count_labels(untouched(audit.rest, annotations))
        return counts

    @cached_property
    def errors(self) -> Ints:
        """(2,) The most wrong boxes and missed objects."""
        return sum((audit.bounds() for audit in self.audits), np.zeros(2, dtype=int))

    @property
    def bounds(self) -> Floats:
        """(2,) The least precision and recall."""
        return precision_and_recall(self.boxes.sum(), self.errors)

    def reaches(self, target: tuple[float, float] | None) -> bool:
        return target is not None and bool((self.bounds >= target).all())

    def lost_classes(self, recall: float = 1) -> list[str]:
        """Return the classes that the detector cannot find, if their `recall` seems lower."""
        missed, objects = self._sampled
        is_lost = (objects - missed < LOW_RECALL * objects) & (missed >= MIN_MISSED)
        is_lost &= precision_and_recall(self.boxes, self._estimates)[1] < recall
        return [self.classes[label] for label in np.flatnonzero(is_lost)]

    def status(self) -> Status:
        annotations, audits = self.annotations, self.audits
        finished, is_audited = self._finished, np.zeros_like(annotations.finished)
        for audit in audits:
            is_audited[audit.rest] = True
        is_unseen, is_existing = (
            is_audited & annotations.unseen & finished,
            annotations.in_result("existing"),
        )
        image = annotations.table["item"].clip(0)
        is_covered = is_existing & is_unseen[image]
        unseen_boxes = (annotations.in_result("unasked") & finished[image]) | is_covered
        estimates = precision_and_recall(self.boxes, self._estimates)
        has_sample = all(audit.answered.any() for audit in audits)

        def figures(bounds: Floats | None, estimates: Floats | None) -> Status:
            low = [None] * 2 if bounds is None else [floor(1000 * b + 1e-9) / 1000 for b in bounds]
            usual = [None] * 2 if estimates is None else estimates.round(3).tolist()
            keys = "precision", "recall", "precision_estimate", "recall_estimate"
            return dict(zip(keys, low + usual, strict=True))

        def of_class(label: int) -> Status:
            boxes, sampled, bounds = self.boxes[label], int(self._sampled[1, label]), None
            if sampled >= MIN_OBJECTS:
                errors = np.sum([audit.class_bounds(label) for audit in audits], axis=0)
                bounds = precision_and_recall(boxes, errors)
            found = figures(bounds, estimates[:, label] if sampled else None)
            return {"boxes": int(boxes), "audited_objects": sampled} | found

        errors, alone = self._estimates.sum(axis=1), unseen_boxes.sum()
        return figures(
            self.bounds, precision_and_recall(self.boxes.sum(), errors) if has_sample else None
        ) | {
            "confidence": 1 - RISK,
            "images": int(finished.sum()),
            "boxes": int(self.boxes.sum()),
            "unseen": int(is_unseen.sum()),
            "unseen_boxes": int(alone),
            "unseen_existing": int(is_covered.sum()),
            "trusted_existing": int(np.count_nonzero(is_existing & ~is_covered)),
            "unseen_alone": figures(
                precision_and_recall(alone, self.errors),
                precision_and_recall(alone, errors) if has_sample else None,
            ),
            "audited": sum(int(audit.answered.sum()) for audit in audits),
            "unanswered": sum(int((~audit.answered).sum()) for audit in audits),
            "most_missed": max(ceil(audit.excess * audit.plan.most_missed) for audit in audits),
            "most_missed_per_box": ceil(10 * max(audit.excess for audit in audits)) / 10,
            "lost_classes": self.lost_classes(),
            "classes": {name: of_class(label) for label, name in enumerate(self.classes)},
        }

    @cached_property
    def _finished(self) -> Bools:
        finished = self.annotations.ended_as("finished")
        finished[list(self.left_out)] = False
        return finished

    @cached_property
    def _estimates(self) -> Floats:
        return np.sum([audit.estimates() for audit in self.audits], axis=0)

    @cached_property
    def _sampled(self) -> Ints:
        """(2, C) The missed objects and all objects of the samples."""
        samples = [audit.sample for audit in self.audits]
        return np.concatenate([[s.errors[1], s.objects] for s in samples], axis=1).sum(axis=1)


def untouched(images: Ints, annotations: Annotations) -> Ints:
    """Return those of some images that can take the detector's labels."""
    return images[~(annotations.begun | annotations.finished)[images]]
