"""The paper's job: one box for each image and class, in batches between which it learns."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from iad_cli.agents.agent_file import write_agent
from iad_cli.agents.auto import RISK, AutoAccept
from iad_cli.agents.fixed import VerifyAtMost
from iad_cli.agents.table import Method
from iad_cli.core.arrays import Floats, Ints, owners
from iad_cli.core.boxes import iou
from iad_cli.core.progress import stderr
from iad_cli.core.records import Collected, Proposals
from iad_cli.engine.annotations import KEPT, REFUSED, ItemState, Proposal, Rows, has_source
from iad_cli.engine.audit import MIN_RISK
from iad_cli.engine.dialogs.loop import Strategy, next_questions
from iad_cli.engine.dialogs.questions import DRAW, Costs
from iad_cli.engine.dialogs.series import Series, build_series
from iad_cli.engine.dialogs.state import DialogState
from iad_cli.engine.job import Items, Status
from iad_cli.engine.job_audit import plan_of
from iad_cli.engine.log import AuditPlan
from iad_cli.engine.question import Question
from iad_cli.engine.question_type import QuestionType
from iad_cli.engine.times import Profile, Times
from iad_cli.jobs.boxes import BoxJob
from iad_cli.jobs.pairs.improving_detector import ImprovingDetector
from iad_cli.jobs.pairs.learner import Learner
from iad_cli.jobs.pairs.model_store import AGENT, MODEL, PairModel, read_model, write_model
from iad_cli.jobs.pairs.transcript import to_transcript
from iad_cli.questions.draw import Draw
from iad_cli.questions.present import Present
from iad_cli.questions.verify import VerifyPair
from iad_cli.storage.files import FileWatch

COMPARED = 3
"""The detector disagrees with a box that is like none of its pair's first this many proposals."""


@dataclass(frozen=True)
class PairParts:
    """The parts of a job on P pairs. Those that are functions are called on first use.

    Attributes:
        batch: (P,) The number of each pair's batch.
        proposals: The first proposals. Without them, the `detector` makes them.
        labelled: Whether each pair's class is known to be in its image.
        retrains: Whether the detector learns from the boxes.
        draws_first_batch: Whether even a fixed strategy begins with a drawn batch.
        switch_seconds: The time that the annotator loses when the action changes.
        folder: Where a campaign keeps what it has learnt.
    """

    method: Callable[[], Method]
    batch: Ints
    nms: float
    seed: int
    proposals: Proposals | None
    detector: Callable[[], ImprovingDetector]
    labelled: bool = True
    retrains: bool = False
    draws_first_batch: bool = False
    switch_seconds: float = 0
    folder: Path | None = None


class PairJob(BoxJob):
    unit = "pairs"
    sources = "drawn", "verified", "mended", "unasked", "absent", "empty", "skipped"

    def __init__(self, items: Items, alpha: float, times: Times, parts: PairParts) -> None:
        super().__init__(items, alpha, times)
        self.parts, given, folder = parts, parts.proposals, parts.folder
        self._watch = folder and FileWatch(folder / MODEL)
        initial = PairModel(0, given) if given else PairModel(-1, Proposals.none(len(items)))
        self.model = (read_model(folder, len(items)) if folder else None) or initial
        self._fitted: tuple[PairModel | None, Strategy | None] = None, None

    @cached_property
    def question_types(self) -> Mapping[str, QuestionType]:
        return {each.kind: each for each in (Present(), VerifyPair(), Draw())}

    @cached_property
    def method(self) -> Method:
        return self.parts.method()

    @property
    def group(self) -> Ints:
        return self.parts.batch

    def batch(self) -> Ints:
        return np.flatnonzero(self.group == self.group[self.pending()].min())

    def series(self, pairs: Ints, proposals: Proposals | None = None) -> Series:
        found, items = (proposals or self.model.proposals).take(pairs), self.items
        sizes = items.images.sizes[items.image[pairs]]
        return build_series(found, sizes, items.label[pairs], self.parts.nms)

    def choose(self, states: Sequence[ItemState], profile: Profile) -> list[Question]:
        is_new = [not (self.parts.labelled or state.annotations) for state in states]
        asked = [Question("present", s.item) for s, new in zip(states, is_new, strict=True) if new]
        states = [state for state, new in zip(states, is_new, strict=True) if not new]
        if not states:
            return asked
        pairs, table = np.array([s.item for s in states]), self.state.annotations.table
        refused = [[each.id for each in state.having(*REFUSED)] for state in states]
        dialog = np.repeat(np.arange(len(pairs)), list(map(len, refused)))
        past = to_transcript(table[[id for ids in refused for id in ids]])
        series = self.series(pairs)
        state = DialogState.resume(
            series, np.arange(len(pairs)), replace(past, dialog=dialog), self.parts.nms
        )
        chosen = next_questions(self._strategy(self.group[pairs].max()), state)
        for dialog, action, row in zip(*vars(chosen).values(), strict=True):
            shown = () if action == DRAW else (_proposal(series, dialog, row),)
            asked.append(Question("verify" if shown else "draw", int(pairs[dialog]), shown))
        return asked

    def _strategy(self, batch: int) -> Strategy:
        """An agent's first batch is drawn. If the next begins before it has learnt, V1D plays."""
        if not batch and self.parts.draws_first_batch:
            return VerifyAtMost(0)
        fitted = self._fit(self.model) if self.method.learns else self.method.part
        return VerifyAtMost(int(batch > 0)) if fitted is None else fitted

    def _fit(self, model: PairModel) -> Strategy | None:
        """Return a model's agent. One that could not be stored is fitted here, once."""
        if model.answered is None:
            return model.agent
        if self._fitted[0] is not model:
            trainer, costs = self.method.part, model.costs or self.given_times
            generator = trainer.stream.generator(self.parts.seed)
            self._fitted = model, trainer.fit_copy(model.answered, costs, generator)
        return self._fitted[1]

    @property
    def stage_due(self) -> int:
        """How many batches' worth of pairs are done, or -1 if nothing is left to learn for."""
        if (finished := self.state.annotations.finished_count) == len(self.items):
            return -1
        ends = np.bincount(self.group).cumsum()[:-1]
        learns = self.parts.retrains or self.method.learns
        return int(ends.searchsorted(finished, side="right")) if learns else 0

    @property
    def wants_learner(self) -> bool:
        must_forget = self.model.stage > 0 and self.model.removal != self.state.summary.removal
        return must_forget or self.stage_due > self.model.stage

    @property
    def learning_lags(self) -> bool:
        return self.stage_due > max(self.model.stage, 0)

    def learn_step(self) -> bool:
        """Refit. With no box to learn from, as after all work was taken out, there is no agent."""
        if not self.wants_learner:
            return False
        stage = self.stage_due if self.stage_due >= 0 else max(self.model.stage, 0)
        model = PairModel(stage, self.model.proposals, removal=self.state.summary.removal)
        if self.model.stage < 0:
            self.report("proposing the first boxes")
            found = self._detector.initial
            for note in found.notes if self.is_live else ():
                stderr.print(f"Warning: {note}")
            model = replace(model, stage=0, proposals=found.proposals)
        elif stage and self.state.annotations.in_result(*KEPT).any():
            self.report(f"learning from batch {stage}")
            model = self._learn(model)
        self.model = model
        if folder := self.parts.folder:
            if model.agent is None:
                (folder / AGENT).unlink(missing_ok=True)
            else:
                about = self.items.classes, self.threshold, self.parts.nms
                write_agent(self.method, model.agent, *about, folder / AGENT)
            write_model(model, folder)
        return True

    @cached_property
    def _detector(self) -> ImprovingDetector:
        return self.parts.detector()

    def _learn(self, model: PairModel) -> PairModel:
        """The agent learns from one detector's proposals, and plays the next one's."""
        items, parts, times = self.items, self.parts, self.times
        costs, everything = Costs(times.verify_seconds, times.draw_seconds), np.arange(len(items))
        rules = len(items.classes), costs, (parts.seed,), parts.switch_seconds, self.threshold
        learner = Learner(self.method, items.image, *rules, forgets=parts.retrains)
        rows, series = self.state.annotations.rows(*KEPT, *REFUSED), self.series(everything)
        rows = rows[np.isin(rows["item"], rows["item"][has_source(rows, *KEPT)])]
        batch = np.minimum(self.group[rows["item"]], model.stage - 1)
        for number in np.unique(batch) if len(series.rows) else ():
            learner.observe(series, to_transcript(rows[batch == number], series))
        if parts.retrains:
            model = replace(model, proposals=self._retrain(rows, model.stage))
        if learner.answered is None:
            return model
        if not self.method.is_storable:
            return replace(model, answered=learner.answered, costs=learner.planning_costs)
        audit = self._design_audit(learner, self.series(everything, model.proposals), model.stage)
        return replace(model, agent=learner.refit(), audit=audit)

    def _retrain(self, rows: Rows, stage: int) -> Proposals:
        """Return new proposals. Finished pairs keep those that they were asked about."""
        rows = np.sort(rows[has_source(rows, *KEPT)], order="item")
        is_due = ~self.state.annotations.finished & (self.is_live | (self.group == stage))
        due, others = np.flatnonzero(is_due), np.flatnonzero(~is_due)
        new = self._detector.propose(Collected(rows["item"].astype(int), rows["box"].copy()), due)
        old = self.model.proposals.take(others)
        pair = np.r_[others[owners(old.offsets)], owners(new.offsets)]
        sizes = self.items.images.sizes[self.items.image]
        return Proposals.collect(
            sizes, pair, np.r_[old.boxes, new.boxes], np.r_[old.scores, new.scores]
        )

    def _design_audit(self, learner: Learner, series: Series, stage: int) -> AuditPlan | None:
        in_batch = self.group == stage
        # A job that has gained photos has more batches than its first shares allowed for.
        share = min(float(in_batch.mean()), 1 - self.state.risk_taken / RISK + 1e-9)
        if share * RISK < MIN_RISK and share < in_batch.mean():
            return None
        state = DialogState.start(series, np.flatnonzero(in_batch & self.untouched()))
        chosen = learner.strategy_for(state, stage, share)
        if not isinstance(chosen, AutoAccept) or not len(pairs := chosen.audit.population):
            return None
        proposals = [_proposal(series, pair, chosen.proposal[pair]) for pair in pairs]
        return plan_of(chosen.audit, stage, pairs, proposals, chosen.audit.target)

    @property
    def proposed_audit(self) -> AuditPlan | None:
        return self.model.audit

    def load_learnt(self) -> None:
        if self._watch and self.parts.folder and self._watch.has_changed():
            self._adopt(read_model(self.parts.folder, len(self.items)) or self.model)

    def make_ready(self) -> None:
        _ = self.method
        self._adopt(self.model)

    def _adopt(self, model: PairModel) -> None:
        try:
            self._fit(model)
        except Exception:  # a plug-in's fault must not end the work or later learning
            logging.exception("The campaign goes on as planned, as learning failed.")
            model = replace(model, answered=None)
        self.model = model

    def disagreement(self, rows: Rows) -> Floats:
        found, score = self.model.proposals, np.full(len(rows), np.nan)
        counts = np.diff(found.offsets)[rows["item"]] * has_source(rows, *KEPT)
        for rank in range(COMPARED):
            (own,) = (counts > rank).nonzero()
            overlap = iou(rows["box"][own], found.boxes[found.offsets[rows["item"][own]] + rank])
            score[own] = np.fmin(score[own], 1 - np.minimum(overlap / self.threshold, 1))
        return np.nan_to_num(score)

    def result_images(self) -> tuple[Ints, list[str]]:
        """An image that nobody has got to is left out, or it would pass for an empty one."""
        annotations, items = self.state.annotations, self.items
        unsettled = ~annotations.finished | annotations.ended_as("skipped")
        absent = annotations.ended_as("absent") & self.parts.labelled
        untouched = np.setdiff1d(
            items.image[unsettled], items.image[annotations.rows(*KEPT)["item"]]
        )
        gaps = ["there is one box for each image and class, and other objects are not boxed"]
        if unsettled.any():
            gaps.append(f"{unsettled.sum():,} of {len(items):,} pairs are unfinished or skipped")
        if absent.any():
            gaps.append(
                f"{absent.sum():,} of {len(items):,} pairs were answered 'not in this image',"
                " against their labels"
            )
        return np.setdiff1d(np.arange(len(items.images.names)), untouched), gaps

    def describe_certificate(self) -> str | None:
        has_unseen = self.state.annotations.in_result("unasked").any()
        return super().describe_certificate() if has_unseen else None

    def status(self, most: int | None) -> Status:
        found = super().status(most) | {"learnt_from_batches": max(self.model.stage, 0)}
        return {key: value for key, value in found.items() if key != "scan_seconds"}


def _proposal(series: Series, dialog: int, row: int) -> Proposal:
    rank = int(row - series.offsets[dialog])
    return Proposal(tuple(series.boxes[row].tolist()), int(series.labels[dialog]), rank)
