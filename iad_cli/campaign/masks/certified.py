"""The method `certified` hands out its rounds. An object's dialog offers one mask after another."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path
from types import MappingProxyType

import numpy as np

from iad_cli.campaign.annotations import Delivered
from iad_cli.campaign.audits import LoggedAudit, risk_taken
from iad_cli.campaign.events import Answer, Audit, Box, Kind
from iad_cli.campaign.masks.work import MaskWork, pack_forest, unpack_forest
from iad_cli.campaign.state import CampaignState
from iad_cli.campaign.work import Progress, Question
from iad_cli.core.arrays import Bools, Floats, Ints, offsets_from_owners
from iad_cli.core.masks import Predicted, mask_box
from iad_cli.core.randomness import Stream
from iad_cli.engine.audit import Certificate
from iad_cli.jobs.masks.certified import Answered, Certifier, Delivery, deliver
from iad_cli.jobs.masks.quality import QualityModel
from iad_cli.jobs.masks.tree import Forest
from iad_cli.storage.tensors import Tensors, with_prefix, without_prefix


def pack_offers(masks: Predicted, item: Ints, forest: Forest) -> Tensors:
    """Return the arrays for N masks, which are of these (N,) items, in rising order."""
    counts = np.frombuffer(" ".join(masks.counts).encode(), np.uint8)
    arrays = {"item": item, "counts": counts, "scores": masks.scores, "features": masks.features}
    return with_prefix(
        "offers", arrays | ({} if masks.cues is None else {"cues": masks.cues})
    ) | pack_forest(forest)


class CertifiedWork(MaskWork):
    """Its items are objects. In the log, the `label` of a question is the number of its mask."""

    ANSWERS = MappingProxyType({"mask": ("yes", "no", "mend", "leave", "skip")})
    UNIT, UNSEEN = "objects", "unasked"

    def __init__(self, state: CampaignState, folder: Path) -> None:
        super().__init__(state, folder)
        stored, items = without_prefix("offers", self.job.arrays), self.job.items
        item, counts = stored["item"], stored["counts"].tobytes().decode().split()
        about = items.image[item], items.label[item], counts, stored["scores"], stored["features"]
        self.masks = Predicted(*about, prompt=item, cues=stored.get("cues"))
        self._item, self._group, self._offsets = (
            item,
            self.masks.group,
            offsets_from_owners(item, len(items)),
        )
        self._round = np.zeros(len(items), dtype=bool)
        self._chance: Floats = self.masks.scores
        self._proposed: Audit | None = None
        self._planned_at, self._removal, self._unasked = -1, 0, 0

    @cached_property
    def certifier(self) -> Certifier:
        s, generator = self.settings, Stream.LEARNING.generator(self.settings.seed)
        model = QualityModel(self.masks, unpack_forest(self.job.arrays), generator)
        return Certifier(model, self._group, s.certify, s.audit.confidence, s.questions)

    @property
    def audit(self) -> LoggedAudit | None:
        return next((audit for audit in self.annotations.audits if not audit.is_withdrawn), None)

    def pending(self) -> Bools:
        """Plan the next round once this one is answered."""
        annotations = self.annotations
        if audit := annotations.open_audit:
            self._round[:] = False
            self._round[audit.items[audit.pending()]] = True
        elif self._planned_at != len(annotations.changed):
            is_over = not (self._round & ~annotations.finished).any()
            if is_over or self._removal != self.state.removal:
                self._plan_round()
        # What somebody holds stays theirs, though a restart may plan another round.
        is_due = self._round | annotations.begun | self.state.held
        return is_due & ~annotations.finished & ~annotations.reserved

    def ask(self, item: int, dialog: list[Answer]) -> Question:
        offers = range(*self._offsets[item : item + 2])
        left = [mask for mask in offers if all(mask != answer.label for answer in dialog)] or [
            *offers
        ]
        frozen = self._frozen.get(item)
        mask = frozen if frozen in left else max(left, key=lambda mask: self._chance[mask])
        return Question("mask", self.box(item), mask, is_last=len(left) == 1)

    def ends(self, kind: Kind, answer: str) -> bool:
        return answer != "no"

    def boxed(self, item: int, dialog: list[Answer], question: Question) -> list[Delivered]:
        return []

    def box(self, item: int) -> Box:
        """Return an object's box: the one that was given, or else its mask's."""
        items, boxes = self.job.items, self.job.arrays.get("boxes")
        size = items.images.sizes[items.image[item]]
        return tuple(
            (mask_box(items.counts[item], size) if boxes is None else boxes[item]).tolist()
        )

    def offered(self, item: int, label: int | None) -> str:
        is_offer = label is not None and self._offsets[item] <= label < self._offsets[item + 1]
        return (
            self.masks.counts[label]
            if label is not None and is_offer
            else self.job.items.counts[item]
        )

    def mask(self, item: int) -> str:
        if given := self.accepting(item):
            return given.mask or self.offered(item, given.label)
        return self.offered(item, self._frozen.get(item))

    def accepted(self) -> Ints:
        return np.setdiff1d(
            np.r_[self.verified(), self._item[self.delivery().unasked]], self.discarded()
        )

    def delivery(self) -> Delivery:
        assert self.settings.certify.precision
        return deliver(
            self._answered(), self._certificate(), self._group, self.settings.certify.precision
        )

    def certified_precision(self) -> float | None:
        return found.bound if len((found := self.delivery()).unasked) else None

    def score(self, items: Ints) -> Floats:
        return self.masks.scores[self._offsets[items].clip(max=len(self._item) - 1)]

    def progress(self) -> Progress:
        """The time left is that of asking about every open object, and so too long at first."""
        asked, total = len(self.annotations.order), int(self._group[-1]) + 1
        done = min(asked + self._unasked, total) if self.pending().any() else total
        return Progress(done, total, (total - done) * self.state.seconds / asked if asked else None)

    def untouched(self) -> Bools:
        """An object whose first mask was refused has had all its others offered."""
        return ~(self.state.held | self.annotations.begun)

    @property
    def proposed_audit(self) -> Audit | None:
        self.pending()
        return self._proposed

    @property
    def _frozen(self) -> dict[int, int]:
        """Return the mask that the audit holds for each of its items."""
        return self.audit.labels if self.audit else {}

    def _plan_round(self) -> None:
        self._planned_at, self._removal = len(self.annotations.changed), self.state.removal
        answered, certificate = self._answered(), self._certificate()
        generator = Stream.AUDIT.generator(self.settings.seed, len(self.annotations.entries))
        found = self.certifier.next_round(answered, certificate, generator)
        self._chance = self.certifier.model.chances(answered.answer, answered.refusals)
        self._unasked, self._proposed, masks = len(self.delivery().unasked), None, found.masks
        if (audit := found.audit) and audit.fallback:
            items, masks = self._item[audit.population].tolist(), audit.pending()
            frozen = (
                items,
                list(map(self.box, items)),
                audit.looks,
                audit.confidence,
                self.certifier.precision,
            )
            self._proposed = Audit(
                len(self.annotations.audits),
                *frozen,
                tuple(audit.population.tolist()),
                delivers=False,
                scores=tuple(audit.fallback.scores.tolist()),
                most_wrong=audit.fallback.most_wrong,
            )
        self._round = np.isin(np.arange(len(self._round)), self._item[masks])

    def _certificate(self) -> Certificate | None:
        if not (self.audit and (found := self.audit.certificate)):
            return None
        masks = np.array(self.audit.event.labels)
        unseen = masks[found.unseen]
        if not self.audit.fallback:
            unseen = np.setdiff1d(unseen, self._rejected_by_auditor(self.audit))
        return replace(found, audited=masks[found.audited], unseen=unseen)

    def _rejected_by_auditor(self, audit: LoggedAudit) -> list[int]:
        """Return the masks that were rejected by the person who answered all of an `audit`.

        An audit of format 3 has no fallback, and relies on taking these off its bound.
        """
        auditors = {self.annotations.entries[number].annotator for number in audit.members}
        return [
            answer.label
            for dialog in self.annotations.dialogs.values()
            for answer in dialog
            if {answer.annotator} == auditors
            and answer.answer not in ("yes", "skip")
            and answer.label is not None
        ]

    def _answered(self) -> Answered:
        answer, refusals, questions = (
            np.full(len(self._item), -1),
            np.zeros(len(self._item), int),
            0,
        )
        for dialog in self.annotations.dialogs.values():
            questions += len(dialog)
            for before, given in enumerate(dialog):
                if given.answer != "skip" and given.label is not None:
                    answer[given.label], refusals[given.label] = given.answer == "yes", before
        is_closed, discarded = self.annotations.begun.copy(), self.discarded()
        is_closed[discarded] = True
        correct = len(np.setdiff1d(self.verified(), discarded))
        closed, risk = is_closed[np.unique(self._item)], risk_taken(self.annotations.audits)
        return Answered(answer, refusals, closed, correct, questions, risk)
