"""The audits of an every-object job, its budget, and the delivery of the labels that they allow."""

from collections.abc import Callable, Sequence
from itertools import compress
from typing import Literal

import numpy as np
from msgspec.structs import replace

from iad_cli.core.arrays import Bools, Ints
from iad_cli.core.boxes import pairwise_iou
from iad_cli.engine.annotations import NOBODY, ItemState, Proposal
from iad_cli.engine.effects import AddBox, ChangeSet, FinishImage
from iad_cli.engine.image_state import corners
from iad_cli.engine.job import Job, Status
from iad_cli.engine.job_state import OUT_OF_BUDGET, RESUME
from iad_cli.engine.log import ImageAuditPlan, Step
from iad_cli.jobs.objects.unseen.audit import ImageAudit
from iad_cli.jobs.objects.unseen.certificate import Certificate, untouched
from iad_cli.jobs.objects.unseen.goal import Goal
from iad_cli.jobs.objects.unseen.projection import MIN_SAMPLE, images_to_target, is_hopeless

AT_ONCE = 1000
"""One step of the log delivers or removes the labels of this many images."""
PACED, SLACK = 50, 2
"""Under a budget, an image is begun if there is time for twice the mean of the last 50."""
FEW = 30
"""So many images outside an audit go before it. More of them may get an audit of their own."""
MOVED = 0.5
"""A label is not shown again if an edited box has this IoU with it. It counts as wrong."""
Verdict = Literal["open", "passed", "failed"]


class Delivery:
    """Decides which images go unseen.

    Args:
        shown: A function that tells how many boxes an image's first question may show.
    """

    def __init__(self, job: Job, goal: Goal, shown: Callable[[int], int]) -> None:
        self.job, self.goal, self._shown = job, goal, shown
        self._audits: list[ImageAudit] = []
        self._verdict: tuple[object, Verdict] = None, "open"
        self._judged: Certificate  # on which the verdict rests
        self._images_left: tuple[object, Ints | None] = None, None
        self._affordable: tuple[int, bool] = -1, True

    @property
    def audits(self) -> list[ImageAudit]:
        """All the audits, apart from those that a new class has made void."""
        state, classes = self.job.state, len(self.job.items.classes)
        records = state.summary.image_audits[len(self._audits) :]
        self._audits += [ImageAudit(record, state) for record in records]
        return [audit for audit in self._audits if audit.plan.classes == classes]

    @property
    def delivered(self) -> list[ImageAudit]:
        return [audit for audit in self.audits if audit.record.delivered]

    @property
    def waiting(self) -> ImageAudit | None:
        """The last audit whose labels are not delivered, and may yet be."""
        records = ((audit, audit.record) for audit in reversed(self.audits))
        return next((a for a, r in records if not (r.delivered or r.is_abandoned)), None)

    @property
    def open(self) -> ImageAudit | None:
        audit = self.waiting
        return audit if audit and self._decide(audit) != "failed" else None

    def certificate(self, *further: ImageAudit, left_out: Sequence[int] = ()) -> Certificate:
        audits = [*self.delivered, *further]
        return Certificate(self.job.state.annotations, audits, self.job.items.classes, left_out)

    def labels(self, image: int) -> list[Proposal] | None:
        """Return the frozen labels of an image that an audit may sample."""
        audits = filter(None, (self.open, *reversed(self.delivered))) if image >= 0 else ()
        return next((audit.labels(image) for audit in audits if audit.is_member[image]), None)

    def awaited(self, state: ItemState) -> tuple[Proposal, ...]:
        """Return the frozen labels that a person has yet to judge."""
        if not (labels := self.labels(state.item)) or state.having("unasked"):
            return ()
        judged = {each.box for each in state.annotations}.union(state.hidden)
        boxes, moved = np.array([each.box for each in labels]), corners(state.having("mended"))
        unmoved = compress(labels, pairwise_iou(boxes, moved).max(axis=1, initial=0) < MOVED)
        return tuple(each for each in unmoved if each.box not in judged)

    # The budget

    @property
    def seconds_left(self) -> float:
        return self.goal.seconds - self.job.state.summary.time.total

    def allowed(self) -> Bools | bool:
        """Tell which images the budget has time for."""
        if not self.goal.has_budget:
            return True
        is_over = self.job.state.summary.is_out_of_budget
        if is_over or self.seconds_left < SLACK * self.job.times.draw_seconds:
            return False
        return self._affords_another() or self.job.state.annotations.begun

    @property
    def is_spent(self) -> bool:
        """Whether the budget has ended the job."""
        is_unfinished = self.job.state.annotations.finished_count < len(self.job.items)
        is_cut = self.goal.has_budget and is_unfinished and not self.job.pending().any()
        return is_cut or self.job.state.summary.is_out_of_budget

    def reconsider(self, seconds: float) -> list[Step]:
        """Return the steps for a budget of so many `seconds`, which is larger or has more to do.

        An audit that was to take the rest of the budget is abandoned if there is time for twice its
        sample, as a better detector then pays. Otherwise it goes on.
        """
        summary, seen = self.job.state.summary, self.job.state.annotations.completed.sum()
        images = (seconds - summary.time.total) * seen / max(summary.time.total, 1)
        audits = [each for each in self.delivered if each.record.delivered == OUT_OF_BUDGET]
        if (audit := self.open) and audit.plan.longest >= len(audit.items):
            audits = [audit] * (images >= 2 * audit.size)
        return [
            self.withdraw([each], RESUME if images < 2 * each.size else "withdraw")
            for each in audits
        ]

    def _affords_another(self) -> bool:
        annotations, summary = self.job.state.annotations, self.job.state.summary
        if self._affordable[0] != summary.applied:
            seconds = [0, *(total for total, _ in summary.timeline)][-PACED:]
            pace = (seconds[-1] - seconds[0]) / max(len(seconds) - 1, 1)
            under_way = np.count_nonzero(annotations.begun & ~annotations.finished)
            upcoming = untouched(self.job.order, annotations)[:1].tolist()
            review = sum(map(self._shown, upcoming)) * self.job.times.verify_seconds
            needed = SLACK * ((1 + under_way) * pace + review)
            self._affordable = summary.applied, bool(self.seconds_left >= needed)
        return self._affordable[1]

    # The job's own entries

    def begin(self, plan: ImageAuditPlan | None) -> ImageAuditPlan | None:
        """Return a new plan without the images that were taken since. The rest stay at random."""
        job, annotations = self.job, self.job.state.annotations
        rules = len(job.state.summary.image_audits), len(job.items.classes)
        if plan is None or (plan.batch, plan.classes) != rules:
            return None
        items = untouched(np.array(plan.items, dtype=int), annotations)
        items = items if self.is_spent else items[~job.held()[items]]
        return replace(plan, items=items.tolist()) if len(items) else None

    def step(self) -> Step | None:
        """Return the next step that delivers labels, or that opens an image for its audit again.

        An edit, or work that is taken out, may lower the bounds. If they miss the target once all
        is finished, the sample grows until they reach it.
        """
        if (audit := self.waiting) and self._decide(audit) == "passed":
            return self._deliver(audit, "auto-accept")
        if audit and self.is_spent:
            return self._deliver(audit, OUT_OF_BUDGET)
        if self.delivered and not (self.is_spent or self._holds()):
            longest = max(self.delivered, key=lambda audit: audit.bounds().sum())
            if (changes := self._reopen(longest.rest[:1])).changes:
                return self.job.step_of("audit on", changes)
        return None

    def withdraw(self, audits: list[ImageAudit], action: str = "withdraw") -> Step:
        """Remove the labels that some audits have delivered."""
        images = np.concatenate([np.zeros(0, dtype=int), *(audit.rest for audit in audits)])
        batches = tuple(audit.plan.batch for audit in audits)
        return self.job.step_of(action, self._reopen(images), withdrawn=batches)

    def _reopen(self, images: Ints) -> ChangeSet:
        """Remove the detector's labels from some images. People's edits stay."""
        annotations = self.job.state.annotations
        changes, is_labelled = ChangeSet(annotations, NOBODY), annotations.unseen
        is_labelled[annotations.rows("unasked")["item"]] = True
        for state in map(annotations.state, images[is_labelled[images]].tolist()):
            changes.remove(state.having("unasked", "finished"))
        return changes

    def _deliver(self, audit: ImageAudit, action: str) -> Step:
        annotations = self.job.state.annotations
        changes, images = ChangeSet(annotations, NOBODY), untouched(audit.rest, annotations)
        for image in np.sort(images)[:AT_ONCE].tolist():
            boxes = (AddBox(each, "unasked") for each in audit.labels(image))
            changes.apply([*boxes, FinishImage()], ItemState(image))
        is_last = len(images) <= AT_ONCE
        return self.job.step_of(action, changes, delivers=audit.plan.batch if is_last else None)

    def _holds(self) -> bool:
        is_unfinished = self.job.state.annotations.finished_count < len(self.job.items)
        if is_unfinished or not self.goal.target:
            return True
        if self._verdict[0] != (key := self.job.state.summary.applied):
            holds = self.certificate().reaches(self.goal.target)
            self._verdict = key, "passed" if holds else "failed"
        return self._verdict[1] == "passed"

    def _decide(self, audit: ImageAudit) -> Verdict:
        """Judge the last audit, whenever the finished images have changed."""
        annotations = self.job.state.annotations
        key = audit.plan.batch, annotations.finished_count, self.job.state.summary.removal
        if self._verdict[0] != key:
            self._judged = found = self.certificate(audit)
            if (target := self.goal.target) and found.reaches(target):
                verdict: Verdict = "failed" if found.lost_classes(target[1]) else "passed"
            else:
                verdict = "failed" if self._has_failed(audit, found) else "open"
            self._verdict = key, verdict
        return self._verdict[1]

    def _has_failed(self, audit: ImageAudit, found: Certificate) -> bool:
        plan, size, target = audit.plan, audit.size, self.goal.target
        if plan.longest >= len(audit.items) or size < min(MIN_SAMPLE, plan.longest):
            return False
        return size >= plan.longest or bool(target and is_hopeless(audit, found, target))

    def images_left(self) -> Ints | None:
        """Return the images that people will still see, with an interval, if an audit tells."""
        audit, target = self.open, self.goal.target
        if not (audit and target) or audit.size < MIN_SAMPLE:
            return None
        if self._images_left[0] != (key := self._verdict[0]):
            outside = np.count_nonzero(~(self.job.state.annotations.finished | audit.is_member))
            self._images_left = key, images_to_target(audit, self._judged, target) + outside
        return self._images_left[1]

    def status(self, left_out: Sequence[int] = ()) -> Status:
        """The certificate is that of the result without the images that are `left_out`."""

        def describe(audit: ImageAudit) -> Status:
            is_open = audit is self.open
            bounds = self.certificate(audit).bounds.round(3).tolist() if is_open else [None] * 2
            return {
                "selected": len(audit.items),
                "audited": int(audit.answered.sum()),
                "unanswered": int((~audit.answered).sum()),
                "sent_to_people": len(audit.plan.first),
                "delivered": None if is_open else bool(audit.record.delivered),
                **dict(zip(("precision", "recall"), bounds, strict=True)),
            }

        found = self.certificate(left_out=left_out) if self._has_unseen_labels() else None
        return {
            "target": self.goal.target and list(self.goal.target),
            "budget_hours": self.goal.seconds / 3600 if self.goal.has_budget else None,
            "budget_spent": self.is_spent,
            "image_audits": list(map(describe, self.audits)),
            "certificate": found and found.status(),
        }

    def _has_unseen_labels(self) -> bool:
        return any(len(audit.rest) for audit in self.delivered)

    def in_order(self, order: Ints) -> Ints:
        """Put the images of the open audit first, unless only a few lie outside it."""
        if not (audit := self.open):
            return order
        is_other = np.ones(len(order), dtype=bool)
        is_other[audit.order] = False
        others = order[is_other[order]]
        return np.r_[others, audit.order] if len(others) <= FEW else np.r_[audit.order, others]
