"""What the two jobs on masks share: an item has one mask at most, and may get it unseen."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from math import floor
from typing import Any, ClassVar

import numpy as np

from iad_cli.core.arrays import Floats, Ints, offsets_from_owners
from iad_cli.core.masks import mask_box
from iad_cli.engine.annotations import (
    ENDINGS,
    KEPT,
    NOBODY,
    Annotation,
    ItemState,
    Proposal,
    Rows,
    has_source,
)
from iad_cli.engine.effects import AddBox, BoxSource, ChangeSet
from iad_cli.engine.job import Items, Job, Status
from iad_cli.engine.log import Step
from iad_cli.engine.question import Question
from iad_cli.engine.times import Times
from iad_cli.jobs.audit_status import audit_status, describe_audit

NO_MASK = "no mask"
"""The review's filter for the objects that have none."""


@dataclass(frozen=True)
class Offers:
    """The M masks that a job may ask about.

    Attributes:
        item: (M,) Each mask's item, in rising order.
        counts: Each mask's run-length encoding. A pool without pixels has none.
        boxes: (N, 4) The box that each item was made from, if boxes were given.
        pairs: The image-class pairs that should have a mask, as image * classes + class, if known.
    """

    item: Ints
    scores: Floats
    counts: Sequence[str]
    boxes: Floats | None = None
    pairs: Ints | None = None


class MaskJob(Job):
    """The base of label propagation and of the certified method.

    Attributes:
        unseen: The source of a mask that is accepted with no question of its own.
        confidence: The probability with which all the job's audits are to hold.
    """

    has_masks = True
    sources = "verified", "reviewed", "propagated", "mended", "unasked", NO_MASK
    unseen: ClassVar[BoxSource]

    def __init__(
        self, items: Items, k_iou: float, times: Times, offers: Offers, confidence: float
    ) -> None:
        super().__init__(items, k_iou, times)
        self.offers, self.confidence = offers, confidence
        self._offsets = offsets_from_owners(offers.item, len(items))
        self._up_to_date = -1

    @abstractmethod
    def unseen_masks(self) -> Ints:
        """Return the masks that the answers so far allow to be accepted with no question."""

    @abstractmethod
    def certified_precision(self) -> float | None:
        """Return an audit's bound on the precision of all accepted masks, once there is one."""

    @property
    def answered(self) -> int:
        """The number of items that annotators have finished."""
        return int((self.state.annotations.rows(*ENDINGS)["annotator"] > NOBODY).sum())

    def verifiers(self) -> dict[int, set[int]]:
        """Return, for each item that nobody has seen, whose answers stand for it."""
        return {}

    def proposal(self, mask: int) -> Proposal:
        item, counts = self.offers.item[mask], self.offers.counts
        box: Floats = mask_box(counts[mask], self.items.size(item)) if counts else np.zeros(4)
        return Proposal(tuple(box.tolist()), int(self.items.label[item]), mask)

    def first_offer(self, item: int) -> Proposal | None:
        first, end = self._offsets[item : item + 2].tolist()
        return self.proposal(first) if first < end else None

    def object_box(self, item: int) -> list[float]:
        """Return an object's box: the one that was given, or else its first mask's."""
        if self.offers.boxes is None:
            return list(self.proposal(int(self._offsets[item])).box)
        return list(self.offers.boxes[item].tolist())

    def without_mask(self) -> Ints:
        has_mask = self.state.annotations.rows(*KEPT)["item"]
        return np.setdiff1d(np.arange(len(self.items)), has_mask)

    def mask(self, shown: Proposal) -> str:
        return shown.mask or self.offers.counts[shown.candidate]

    def boxed(self, state: ItemState, question: Question) -> list[Annotation]:
        return []

    def auto_accept(self) -> Step | None:
        annotations = self.state.annotations
        if self._up_to_date == self.state.summary.applied:
            return None
        rows, wanted = annotations.rows(self.unseen), self.unseen_masks()
        changes = ChangeSet(annotations, NOBODY)
        gone = rows["id"][~np.isin(rows["candidate"], wanted)].tolist()
        changes.remove(filter(None, map(annotations.get, gone)))
        for mask in np.setdiff1d(wanted, rows["candidate"]).tolist():
            state = ItemState(int(self.offers.item[mask]))
            changes.apply([AddBox(self.proposal(mask), self.unseen)], state)
        if (step := self.step_of("auto-accept", changes)).changes:
            return step
        self._up_to_date = self.state.summary.applied
        return None

    def disagreement(self, rows: Rows) -> Floats:
        return (1 - self.offers.scores[rows["candidate"]].clip(0, 1)) * has_source(rows, *KEPT)

    def lacking(self) -> list[dict[str, Any]]:
        """Return the objects without a mask or, if objects are unknown, such images and classes."""
        items, boxes, count = self.items, self.offers.boxes, len(self.items.classes)
        has_mask = self.state.annotations.rows(*KEPT)["item"]
        if boxes is not None:
            return [
                {
                    "image": items.name(item),
                    "class": items.classes[items.label[item]],
                    "box": boxes[item].round(2).tolist(),
                }
                for item in self.without_mask()
            ]
        keys = items.image * count + items.label
        wanted = keys if self.offers.pairs is None else self.offers.pairs
        return [
            {"image": items.images.names[key // count], "class": items.classes[key % count]}
            for key in np.setdiff1d(wanted, keys[has_mask]).tolist()
        ]

    def result_images(self) -> tuple[Ints, list[str]]:
        items, gaps, total = self.items, [], len(self.items.images.names)
        kept = np.unique(items.image[self.state.annotations.rows(*KEPT)["item"]])
        if self.offers.boxes is None:
            gaps.append("objects whose mask was not accepted are missing")
        elif lacking := len(self.lacking()):
            gaps.append(f"{lacking:,} of {len(items):,} objects have no mask")
        if bare := total - len(kept):
            gaps.append(f"{bare:,} of {total:,} images have no mask, and are left out")
        return kept, gaps + ["the campaign is unfinished"] * bool(self.pending().any())

    def describe_certificate(self) -> str:
        unseen = (
            f"Nobody has seen {self.state.annotations.in_result(self.unseen).sum():,} of the masks"
        )
        if bound := self.certified_precision():
            return (
                f"{unseen}. At {self._joint_confidence:.0%} confidence, an audit certifies that an"
                f" annotator would accept a share of {floor(bound * 1000) / 1000} or more of all"
                f" the masks, at IoU {self.threshold:g}."
            )
        if self.state.annotations.in_result(self.unseen).any():
            return f"{unseen}, and their precision is not certified."
        when = " so far" * bool(self.pending().any())
        return f"A person has verified every mask. No other could be certified{when}."

    @property
    def _joint_confidence(self) -> float:
        return min(self.confidence, 1 - self.state.risk_taken)

    def audit_statuses(self) -> list[Status]:
        return list(map(audit_status, self.state.audits))

    def status(self, most: int | None) -> Status:
        items = self.items
        annotations = self.state.annotations
        seconds = self.state.summary.time.total
        kept, waiting, lacking = annotations.rows(*KEPT), int(self.pending().sum()), self.lacking()
        answered, has_objects = self.answered, self.offers.boxes is not None
        each = seconds / answered if answered and seconds else self.given_times.verify_seconds
        return {
            "masks": len(items),
            "answered": answered,
            "waiting": waiting,
            "accepted": len(kept),
            "certified_precision": self.certified_precision(),
            "confidence": self._joint_confidence,
            "unseen": int(has_source(kept, self.unseen).sum()),
            "objects": len(items) if has_objects else None,
            "coverage": len(kept) / len(items) if has_objects else None,
            "without_mask": lacking[:most],
            "without_mask_count": len(lacking),
            "images_without_mask": len(items.images.names) - len({*items.image[kept["item"]]}),
            "audits": self.audit_statuses(),
            "budget_spent": False,
            "seconds_per_mask": seconds / len(kept) if len(kept) else None,
            "hours_saved": (len(kept) * self.given_times.draw_seconds - seconds) / 3600,
            "hours_left": waiting * each / 3600,
        }

    def describe_results(self, status: Status) -> list[str]:
        s, lacking = status, status["without_mask_count"]
        covered = (
            f"Coverage: {s['coverage']:.1%} of {s['objects']:,} objects have a mask, and"
            f" {lacking:,} have none."
            if s["objects"]
            else "How many objects lack a mask is unknown."
            f" Image-class pairs with none: {lacking:,}."
        )
        return [
            f"Accepted: {s['accepted']:,} of {s['masks']:,} masks, from {s['answered']:,} answers."
            + f" This round awaits {s['waiting']:,} more." * (not s["done"]),
            f"{covered} Images with no mask: {s['images_without_mask']:,}.",
            *(describe_audit(a) for a in s["audits"] if a["passed"] is None or a["withdrawn"]),
            *([self.describe_certificate()] if s["accepted"] else []),
        ]
