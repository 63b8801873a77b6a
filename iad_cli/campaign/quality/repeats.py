"""Repeats: a finished item or a control image is shown again, with its boxes as the proposals.

That gives checks where no detector proposes anything, and a second look at the first person's work.
"""

import numpy as np

from iad_cli.campaign.quality.marks import agree, author
from iad_cli.campaign.quality.records import KINDS, Records
from iad_cli.core.arrays import Bools
from iad_cli.engine.annotations import ADDED, ItemState, Proposal
from iad_cli.engine.question import Question

MOST = 0.25
"""At most this share of a job's items is repeated, unless somebody is under suspicion."""
RECENT = 200
"""A repeat is of one of this many items that were finished last, or of a control image."""
USUAL_BOXES = 10


class Repeats:
    def __init__(self, records: Records) -> None:
        self.records, self.job, self.team = records, records.job, records.team
        self.truth, self.annotations = records.spec.truth, records.job.state.annotations

    @property
    def _share(self) -> float:
        return 0 if self.job.has_masks else self.records.spec.settings.campaign.check_share

    def is_urgent(self, annotator: int) -> bool:
        """Tell whether somebody is not cleared yet, of a fault that only repeats can show."""
        found, kinds = self.records.evidence(annotator), ["agree"]
        if self.job.question_types.keys() & {"verify", "review"}:
            kinds = ["overlook", "draw"] if self.job.whole_images else ["verify", "agree"]
        is_open = not all(found[kind].is_cleared for kind in kinds)
        return is_open and self._has_room(annotator)

    def choose(self, annotator: int, showable: Bools, generator: np.random.Generator) -> int | None:
        """Return an item to repeat, if one is due. Other people's and control images go first."""
        person, record = self.team.person(annotator), self.records.of(annotator)
        is_waiting = person.task and person.task.repeats.intersection(person.task.upcoming)
        usual = self.job.given_times.verify_seconds * (USUAL_BOXES if self.job.whole_images else 1)
        is_urgent = record.is_unchecked and self.is_urgent(annotator)
        share = self._share / (KINDS if self.job.whole_images else 2)
        is_due = record.spending("repeat").is_due(share, person.time.total, usual)
        if is_waiting or not (is_urgent or is_due) or not self._has_room(annotator):
            return None
        recent = self.annotations.seen_order()[-RECENT:]
        last = {person.task.items[p] for p in list(person.task.ended)[-1:]} if person.task else ()
        fallback = None
        for item in generator.permutation(np.union1d(recent, self.truth.items)).tolist():
            if not showable[item] or annotator in self.team.repeated.get(item, ()):
                continue
            state = self.annotations.state(item)
            is_own = any(each.annotator == annotator for each in state.annotations)
            is_fresh = item in last and not self._is_suspect(annotator)
            if is_fresh or not self._serves(state, is_urgent):
                continue
            # One pair's drawing is only tested by a look at that very box.
            if is_own == (is_urgent and not self.job.whole_images):
                return int(item)
            fallback = item
        return fallback

    def can_show(self, item: int) -> bool:
        return item in self.truth or bool(self.annotations.finished[item])

    def question(self, state: ItemState) -> Question:
        """Return the next question of a repeat, which begins as the item's own dialog would."""
        item, kinds, known = state.item, self.job.question_types, self._boxes(state.item)
        if not self.job.whole_images:
            if not known or not (self.records.spec.labelled or state.annotations):
                return Question("present", item, is_last=not known)
            return Question("verify", item, known[:1], is_last=True)

        def is_open(shown: Proposal) -> bool:
            is_boxed = any(agree(a.proposal, shown, self.job.threshold) for a in state.boxes)
            is_judged = any(each.shows(shown) for each in state.annotations)
            return not (is_judged or is_boxed or shown.box in state.hidden)

        left = () if state.having(*ADDED) else tuple(filter(is_open, known))
        if not (left and kinds.keys() & {"verify", "review"}):
            return Question("complete", item)
        if "review" in kinds and not state.annotations:
            return Question("review", item, left)
        return self.job.verification(state, left[0])

    def _boxes(self, item: int) -> tuple[Proposal, ...]:
        if item not in self.truth:
            return tuple(each.proposal for each in self.annotations.state(item).boxes)
        rows = self.truth.clear_rows(item)
        boxes = map(tuple, self.truth.boxes[rows].round(2).tolist())
        return tuple(map(Proposal, boxes, self.truth.label[rows].tolist()))

    def _serves(self, state: ItemState, needs_boxes: bool) -> bool:
        if state.item in self.truth:
            return bool(len(self.truth.clear_rows(state.item)))
        is_tested = self.job.whole_images or state.having("drawn") or not state.boxes
        return bool(author(state) and is_tested and (state.boxes or not needs_boxes))

    def _is_suspect(self, annotator: int) -> bool:
        return any(each.level > 0 for each in self.records.evidence(annotator).values())

    def _has_room(self, annotator: int) -> bool:
        is_few = len(self.team.repeated) + 1 <= max(MOST, self._share) * len(self.job.items)
        return bool(self._share) and (is_few or self._is_suspect(annotator))
