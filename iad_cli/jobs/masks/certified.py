"""The job of the method `certified`: rounds of questions about objects, each with some masks."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import msgspec
import numpy as np

from iad_cli.core.arrays import Bools, Floats, Ints, offsets_from_owners, ranks
from iad_cli.engine.annotations import ACCEPTED, ItemState, Proposal, has_source
from iad_cli.engine.audit import Certificate
from iad_cli.engine.job import Items, Progress
from iad_cli.engine.job_audit import JobAudit, plan_of
from iad_cli.engine.log import AuditPlan
from iad_cli.engine.question import Question
from iad_cli.engine.question_type import QuestionType
from iad_cli.engine.times import Profile, Times
from iad_cli.jobs.masks.certifier import Answered, Certifier, Delivery, deliver
from iad_cli.jobs.masks.job import MaskJob, Offers
from iad_cli.questions.mask import EditMask
from iad_cli.questions.review import ReviewMasks


class CertifiedJob(MaskJob):
    """Plans a round whenever the last is answered.

    After a no, a person is offered the object's next mask at once, while its picture is open. A
    simulation leaves that to the next plan.

    Args:
        certifier: A function that makes the planner, which only asking needs.
        generator: A function that gives the random numbers for a plan after this many answers.
        has_grids: Whether masks are reviewed in grids, where that is quicker.
    """

    unit, unseen = "objects", "unasked"

    def __init__(
        self,
        items: Items,
        k_iou: float,
        times: Times,
        offers: Offers,
        confidence: float,
        precision: float,
        certifier: Callable[[], Certifier],
        generator: Callable[[int], np.random.Generator],
        has_grids: bool = False,
    ) -> None:
        super().__init__(items, k_iou, times, offers, confidence)
        self.precision, self._make_certifier, self._generator = precision, certifier, generator
        self.has_grids = has_grids
        self._with_masks, self._group = np.unique(offers.item, return_inverse=True)
        self._round: Ints = np.zeros(0, dtype=int)
        self._probability: Floats = offers.scores
        self._proposed: AuditPlan | None = None
        self._planned_at, self._removal = -1, 0

    @cached_property
    def question_types(self) -> Mapping[str, QuestionType]:
        return {"mask": EditMask()} | ({"review": ReviewMasks()} if self.has_grids else {})

    @cached_property
    def certifier(self) -> Certifier:
        return self._make_certifier()

    @property
    def audit(self) -> JobAudit | None:
        return next((audit for audit in self.state.audits if not audit.is_withdrawn), None)

    def batch(self) -> Ints:
        if audit := self.state.open_audit:
            return audit.items[audit.pending()]
        summary = self.state.summary
        if self._planned_at < 0 or len(self.state.changed_since(self._planned_at)):
            is_over = not len(self._unanswered())
            if is_over or self._removal != summary.removal:
                self.plan_round()
        return self.offers.item[self._unanswered()]

    def pending(self) -> Bools:
        annotations, due = self.state.annotations, np.zeros(len(self.items), dtype=bool)
        due[self.batch()] = True
        if self.is_live:  # what somebody holds stays theirs, though a restart may plan anew
            due |= annotations.begun | self.held()
        return due & super().pending()

    def untouched(self) -> Bools:
        return ~(self.held() | self._closed())

    def grid_size(self, state: ItemState, profile: Profile) -> int:
        return len(self.items) if self.ask([state], profile)[0].is_grid else 1

    def ask(self, states: Sequence[ItemState], profile: Profile) -> list[Question]:
        """Join the questions into grids where that is quicker, an audit's like any others."""
        asked, state_of = super().ask(states, profile), {state.item: state for state in states}
        for place, each in enumerate(asked):
            if self._suits_a_grid(state_of[each.item], each.proposal.candidate, profile):
                cell = msgspec.structs.replace(each.proposal, item=each.item)
                asked[place] = Question("review", each.item, (cell,))
        return self.question_types["review"].regroup(asked) if self.has_grids else asked

    def choose(self, states: Sequence[ItemState], profile: Profile) -> list[Question]:
        audit = self.audit
        frozen = {each.candidate for each in audit.plan.proposals} if audit and self.is_live else ()
        asked = []
        for state in states:
            mask = max(self._left(state), key=lambda m: (m in frozen, self._probability[m]))
            asked.append(self.verification(state, self.proposal(mask)))
        return asked

    def _suits_a_grid(self, state: ItemState, mask: int, profile: Profile) -> bool:
        """An object that has lost a mask is shown alone, where it can be edited."""
        if not self.has_grids or "review" in profile.dropped or state.annotations or state.layer:
            return False
        times, errors, wrong = profile.times, profile.errors, 1 - self._probability[mask]
        more_errors = max(errors.review - errors.verify, 0) * wrong
        in_grid = times.seconds({"reviewed": 1, "clicks": wrong})
        return bool(in_grid + more_errors * times.draw_seconds < times.verify_seconds)

    def verification(self, state: ItemState, proposal: Proposal) -> Question:
        return Question("mask", state.item, (proposal,), is_last=len(self._left(state)) == 1)

    def view(self, state: ItemState, question: Question) -> dict[str, Any]:
        return {"box": self.object_box(state.item)} if state.item >= 0 else {}

    def plan_round(self) -> None:
        summary, answered = self.state.summary, self._answered()
        self._planned_at, self._removal = summary.applied, summary.removal
        generator = self._generator(sum(summary.time.counts.values()))
        found = self.certifier.next_round(answered, self._certificate(), generator)
        self._probability, self._round, self._proposed = found.probability, found.masks, None
        if audit := found.audit:
            members, self._round = audit.population, audit.pending()
            frozen = self.offers.item[members], list(map(self.proposal, members.tolist()))
            self._proposed = plan_of(audit, len(self.state.audits), *frozen, self.precision)

    @property
    def proposed_audit(self) -> AuditPlan | None:
        self.batch()
        return self._proposed

    def delivery(self) -> Delivery:
        return deliver(self._answered(), self._certificate(), self._group, self.precision)

    def unseen_masks(self) -> Ints:
        return self.delivery().auto_accepted if self.audit else np.zeros(0, dtype=int)

    def certified_precision(self) -> float | None:
        return found.bound if len((found := self.delivery()).auto_accepted) else None

    def progress(self) -> Progress:
        """The time left is that of asking about every open object, and so too long at first."""
        annotations, total = self.state.annotations, len(self._with_masks)
        asked, unseen = annotations.finished_count, int(annotations.in_result(self.unseen).sum())
        done = min(asked + unseen, total) if self.pending().any() else total
        left = (total - done) * self.state.summary.time.total / asked if asked else None
        return Progress(done, total, left)

    def _left(self, state: ItemState) -> list[int]:
        """Return an object's masks that were not refused, or all if none is left."""
        refused = {each.candidate for each in state.having("rejected", "deleted")}
        masks = list(range(*self._offsets[state.item : state.item + 2]))
        return [mask for mask in masks if mask not in refused] or masks

    def _unanswered(self) -> Ints:
        annotations, masks = self.state.annotations, self._round
        masks = masks[~annotations.finished[self.offers.item[masks]]]
        if self.is_live:
            return masks
        return masks[~np.isin(masks, annotations.rows("rejected")["candidate"])]

    def _closed(self) -> Bools:
        annotations = self.state.annotations
        return annotations.begun if self.is_live else annotations.finished

    def _certificate(self) -> Certificate | None:
        if not (self.audit and (found := self.audit.certificate)):
            return None
        masks = np.array([each.candidate for each in self.audit.plan.proposals])
        unseen = masks[found.unseen]
        if not self.audit.fallback:
            unseen = np.setdiff1d(unseen, self._rejected_by_auditor(self.audit))
        return replace(found, audited=masks[found.audited], unseen=unseen)

    def _rejected_by_auditor(self, audit: JobAudit) -> Ints:
        """Return the masks that were rejected by the person who answered all of an `audit`.

        An audit of format 3 has no fallback, and relies on taking these off its bound.
        """
        annotations = self.state.annotations
        auditors = np.unique(annotations.table["annotator"][list(audit.relies_on())])
        rejected = annotations.rows("rejected")
        return rejected["candidate"][(rejected["annotator"] == auditors[0]) & (len(auditors) == 1)]

    def _answered(self) -> Answered:
        annotations, item = self.state.annotations, self.offers.item
        rows = annotations.rows(*ACCEPTED, "rejected")
        rows, answer = rows[np.argsort(rows["item"], kind="stable")], np.full(len(item), -1)
        answer[rows["candidate"]] = is_yes = has_source(rows, *ACCEPTED)
        refusals = np.bincount(rows["item"][~is_yes], minlength=len(self.items))[item]
        refusals[rows["candidate"]] = ranks(offsets_from_owners(rows["item"], 0))
        correct = int(annotations.in_result(*ACCEPTED, "mended").sum())
        questions = len(rows) + int(annotations.ended_as("skipped").sum())
        closed = self._closed()[self._with_masks]
        return Answered(answer, refusals, closed, correct, questions, self.state.risk_taken)
