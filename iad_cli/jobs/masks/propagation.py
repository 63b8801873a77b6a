"""The job of the paper's label propagation: the tree search hands out the questions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from iad_cli.core.arrays import Bools, Ints
from iad_cli.core.randomness import Stream
from iad_cli.engine.annotations import KEPT, OWNER, ItemState, Proposal
from iad_cli.engine.audit import Audit
from iad_cli.engine.job import Items, Progress, Status
from iad_cli.engine.question import Question
from iad_cli.engine.question_type import QuestionType
from iad_cli.engine.times import Profile, Times
from iad_cli.jobs.masks.job import MaskJob, Offers
from iad_cli.jobs.masks.search import Search, Verdict
from iad_cli.jobs.masks.search_audit import freeze_audit
from iad_cli.jobs.masks.settings import SearchSettings
from iad_cli.jobs.masks.tree import Forest
from iad_cli.questions.mask import VerifyMask


@dataclass(frozen=True)
class SearchPlan:
    """A search of a forest within a `budget` of questions, and an audit after it."""

    forest: Forest
    settings: SearchSettings
    budget: float
    audit_size: int
    seed: int


class PropagationJob(MaskJob):
    """Each item is a mask. The search and its audit follow from the seed and the answers."""

    unit, unseen, needs_submission = "questions", "propagated", True

    def __init__(
        self,
        items: Items,
        k_iou: float,
        times: Times,
        offers: Offers,
        confidence: float,
        plan: SearchPlan,
    ) -> None:
        super().__init__(items, k_iou, times, offers, confidence)
        self.plan = plan
        self._start_search()

    def _start_search(self) -> None:
        plan, self._removal = self.plan, self.state.summary.removal
        generator = Stream.SEARCH.generator(plan.seed)
        self.search = Search(plan.forest, plan.settings, generator, plan.budget - plan.audit_size)
        self.audit: Audit | None = None

    @cached_property
    def question_types(self) -> Mapping[str, QuestionType]:
        return {"mask": VerifyMask()}

    def batch(self) -> Ints:
        """Hand on the answers that count by now, and return the masks that are still awaited."""
        if self._removal != self.state.summary.removal:  # what followed from those answers goes too
            self._start_search()
        plan, awaited = self.plan, self._catch_up(self.search)
        if plan.audit_size and not len(awaited):
            rules = plan.audit_size, self.confidence, Stream.AUDIT.generator(plan.seed)
            self.audit = self.audit or freeze_audit(self.search, *rules)
            awaited = self._catch_up(self.audit)
        return awaited

    def pending(self) -> Bools:
        pending = np.zeros(len(self.items), dtype=bool)
        pending[self.batch()] = True
        return pending

    def choose(self, states: Sequence[ItemState], profile: Profile) -> list[Question]:
        return [self.verification(each, self.proposal(each.item)) for each in states]

    def verification(self, state: ItemState, proposal: Proposal) -> Question:
        return Question("mask", state.item, (proposal,), is_last=True)

    def progress(self) -> Progress:
        """How many rounds will follow is not known, so this counts up to the end of this one."""
        done, waiting = self.state.annotations.finished_count, len(self.batch())
        each = self.state.summary.time.total / done if done else 0
        return Progress(done, done + waiting, waiting * (each or self.given_times.verify_seconds))

    def unseen_masks(self) -> Ints:
        """A mask that was answered yes is kept anyway, whatever becomes of its cluster."""
        self.batch()
        annotations, masks = self.state.annotations, self.search.outcome().accepted
        if not self.plan.settings.keep_no:
            masks = masks[~annotations.finished[masks]]
        return np.setdiff1d(masks, annotations.rows("verified", "mended", "deleted")["item"])

    def certified_precision(self) -> float | None:
        self.batch()
        annotations = self.state.annotations
        accepted, discarded = (annotations.in_result(*s).sum() for s in (KEPT, ["deleted"]))
        if not (accepted and self.audit and self.audit.certificate):
            return None
        correct = self._is_yes().sum() + self.audit.certificate.fewest_correct
        return float(max(correct - discarded, 0) / accepted)

    def verifiers(self) -> dict[int, set[int]]:
        annotations, search, found = self.state.annotations, self.search, dict[int, set[int]]()
        for node, decision in search.decisions.items():
            if decision.verdict is Verdict.ACCEPTED:
                endings = annotations.ending[search.sample(node, self.plan.settings.n_s)]
                people = set(annotations.table["annotator"][endings].tolist())
                found |= dict.fromkeys(search.forest.members(node).tolist(), people)
        return found

    def status(self, most: int | None) -> Status:
        return super().status(most) | {"budget_spent": self.search.cut_short}

    def _catch_up(self, asker: Search | Audit) -> Ints:
        while len(known := (asked := asker.pending())[self.state.annotations.finished[asked]]):
            asker.record(known, self._is_yes()[known])
        return asked

    def _is_yes(self) -> Bools:
        """Tell which masks an annotator has accepted, even if the owner has discarded them."""
        annotations = self.state.annotations
        is_yes = annotations.ended_as("finished")
        is_yes[annotations.rows("rejected")["item"]] = False
        return is_yes & (annotations.table["annotator"][annotations.ending] != OWNER)
