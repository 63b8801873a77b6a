"""The job of the method `certified`: rounds of questions about objects, each with some masks."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

import msgspec
import numpy as np

from iad_cli.core.arrays import Bools, Floats, Ints, offsets_from_owners, ranks
from iad_cli.engine.annotations import ACCEPTED, ItemState, Proposal, has_source
from iad_cli.engine.confidence_sequence import risk_of_attempt
from iad_cli.engine.job import Items, Progress, Status
from iad_cli.engine.log import Entry, MaskAuditPlan
from iad_cli.engine.question import Question
from iad_cli.engine.question_type import QuestionType
from iad_cli.engine.times import Profile, Times
from iad_cli.jobs.masks.audit import Answered, Delivery, MaskAudit, deliver
from iad_cli.jobs.masks.certifier import Certifier
from iad_cli.jobs.masks.fixed_audit import read_fixed_audit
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
        self._with_masks = np.unique(offers.item)
        self._round: Ints = np.zeros(0, dtype=int)
        self._probability: Floats = offers.scores
        self._proposed: MaskAuditPlan | None = None
        self._planned_at, self._removal = -1, 0
        self._frozen: dict[int, int] = {}
        self._frozen_audits = 0

    @cached_property
    def question_types(self) -> Mapping[str, QuestionType]:
        return {"mask": EditMask()} | ({"review": ReviewMasks()} if self.has_grids else {})

    @cached_property
    def certifier(self) -> Certifier:
        return self._make_certifier()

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
        frozen, planned, asked = self.frozen if self.is_live else {}, {*self._round.tolist()}, []
        for state in states:
            first = frozen.get(state.item)
            mask = max(
                self._left(state), key=lambda m: (m == first, m in planned, self._probability[m])
            )
            asked.append(self.verification(state, self.proposal(mask)))
        return asked

    @property
    def frozen(self) -> dict[int, int]:
        """The mask of each item that the last audit of it has frozen."""
        for plan in self.state.summary.mask_audits[self._frozen_audits :]:
            self._frozen |= zip(self.offers.item[plan.masks].tolist(), plan.masks, strict=True)
            self._frozen_audits += 1
        return self._frozen

    def is_audited(self, item: int) -> bool:
        return item in self.frozen or super().is_audited(item)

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
        attempt = len(summary.mask_audits)
        risk = risk_of_attempt(1 - self.confidence - self.state.risk_taken, attempt)
        audits = list(self._audits(answered).values())
        found = self.certifier.next_round(answered, audits, attempt, risk, generator)
        self._probability, self._round, self._proposed = found.probability, found.masks, found.audit

    def due(self) -> Entry | None:
        if step := self.auto_accept():
            return step
        self.batch()
        if not (plan := self._proposed) or plan.batch < len(self.state.summary.mask_audits):
            return None
        masks = np.array(plan.masks)
        masks = masks[self.untouched()[self.offers.item[masks]]]
        return msgspec.structs.replace(plan, masks=masks.tolist()) if len(masks) else None

    def delivery(self) -> Delivery:
        if not (self.state.summary.mask_audits or self.state.audits):
            return Delivery()
        answered = self._answered()
        return deliver(list(self._audits(answered).values()), answered.correct, self.precision)

    def unseen_masks(self) -> Ints:
        return self.delivery().auto_accepted

    def audit_answers(self) -> list[tuple[int, bool]]:
        rows = self.state.annotations.rows(*ACCEPTED, "rejected")
        sampled = [mask for audit in self.delivery().audits for mask in audit.sample.tolist()]
        rows = rows[np.isin(rows["candidate"], sampled)]
        return list(zip(rows["id"].tolist(), has_source(rows, *ACCEPTED).tolist(), strict=True))

    def audit_statuses(self) -> list[Status]:
        answered, statuses = self._answered(), super().audit_statuses()
        standing = self._audits(answered)
        delivery = deliver(list(standing.values()), answered.correct, self.precision)
        for plan in self.state.summary.mask_audits:
            audit = standing.get(plan.batch) or MaskAudit.read(plan, answered)
            goes_on = plan.batch in standing and audit.left and not delivery.holds(audit)
            bound = 1 - audit.most_wrong / max(len(audit.unseen), 1)
            statuses.append(
                {
                    "selected": len(plan.masks),
                    "audited": len(audit.sample),
                    "precision": self.precision,
                    "confidence": 1 - plan.risk,
                    "bound": None if goes_on else bound,
                    "passed": None if goes_on else delivery.holds(audit),
                    "withdrawn": False,
                }
            )
        return statuses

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

    def _audits(self, answered: Answered) -> dict[int, MaskAudit]:
        """Return the audits whose unseen masks no later one has taken over, by their numbers."""
        found: dict[int, MaskAudit] = {}
        for fixed in self.state.audits:
            if fixed.certificate and not fixed.is_withdrawn:
                found[-1] = read_fixed_audit(fixed, self.state.annotations, answered)
        for plan in self.state.summary.mask_audits:
            items = self.offers.item[plan.masks]
            found = {
                number: audit
                for number, audit in found.items()
                if not np.isin(self.offers.item[audit.unseen], items).any()
            }
            found[plan.batch] = MaskAudit.read(plan, answered)
        return found

    def _answered(self) -> Answered:
        annotations, item = self.state.annotations, self.offers.item
        rows = annotations.rows(*ACCEPTED, "rejected")
        rows, answer = rows[np.argsort(rows["item"], kind="stable")], np.full(len(item), -1)
        answer[rows["candidate"]] = is_yes = has_source(rows, *ACCEPTED)
        refusals = np.bincount(rows["item"][~is_yes], minlength=len(self.items))[item]
        refusals[rows["candidate"]] = ranks(offsets_from_owners(rows["item"], 0))
        correct = int(annotations.in_result(*ACCEPTED, "mended").sum())
        questions = len(rows) + int(annotations.ended_as("skipped").sum())
        return Answered(answer, refusals, self._closed()[item], correct, questions)
