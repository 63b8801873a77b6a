"""Learning from the answers about pairs, once another batch of them is done."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from iad_cli.agents.agent_file import write_agent
from iad_cli.agents.auto import RISK, AutoAccept
from iad_cli.campaign.audits import risk_taken
from iad_cli.campaign.boxes import BoxWork, to_transcript
from iad_cli.campaign.events import Audit
from iad_cli.campaign.learnt import AGENT, Learnt, write_learnt
from iad_cli.campaign.settings import BoxCampaignSettings
from iad_cli.core.arrays import owners
from iad_cli.core.matching import Matcher
from iad_cli.core.progress import stderr
from iad_cli.core.records import Collected, Detected, Pairs, Proposals
from iad_cli.detectors.base import Request
from iad_cli.detectors.trainable import is_untrained
from iad_cli.detectors.training import DetectorTraining
from iad_cli.engine.audit import MIN_RISK
from iad_cli.engine.dialogs.questions import NO_PROPOSAL, Transcript
from iad_cli.engine.dialogs.series import Series, build_series
from iad_cli.engine.dialogs.state import SAME_BOX, DialogState
from iad_cli.jobs.pairs.improving_detector import ImprovingDetector
from iad_cli.jobs.pairs.learner import Learner


def first_proposals(settings: BoxCampaignSettings, request: Request) -> Detected:
    """Return the proposals from before the first box."""
    trainable = settings.detector if is_untrained(settings.detector) else None
    return ImprovingDetector(settings.detector, trainable, request, settings.seed).initial


class Refit:
    """This is the step between two batches of the vertical schedule, taken from the log."""

    def __init__(self, work: BoxWork, device: str, tell: Callable[[str], None]) -> None:
        self.work, self.settings, self.tell = work, work.settings, tell
        self.annotations = work.annotations
        self.stage = work.stage_due if work.stage_due >= 0 else max(work.learnt.stage, 0)
        job, dialogs = work.job, dict(sorted(work.annotations.dialogs.items()))
        self.pairs = Pairs(job.items.images, job.classes, job.items.image, job.items.label)
        self.request = Request(self.pairs, self.settings.cache, device, job.labelled)
        asked = [[a for a in dialog if a.answer != "unasked"] for dialog in dialogs.values()]
        self.transcript = to_transcript(list(dialogs), asked)

    def run(self) -> None:
        """With no box to learn from, as after all work was taken out, there is no agent."""
        learnt = Learnt(self.settings, self.stage, self.work.learnt.proposals, self.work.costs)
        if self.work.learnt.stage < 0:
            self.tell("proposing the first boxes")
            found = first_proposals(self.settings, self.request)
            for note in found.notes:
                stderr.print(f"Warning: {note}")
            learnt = replace(learnt, stage=0, proposals=found.proposals)
        elif self.stage and self.transcript.delivered.any():
            self.tell(f"learning from batch {self.stage}")
            learnt = self._learn(learnt.proposals)
        if learnt.agent is None:
            (self.work.folder / AGENT).unlink(missing_ok=True)
        write_learnt(replace(learnt, removal=self.work.state.removal), self.work.folder)

    def _learn(self, proposals: Proposals) -> Learnt:
        s, pairs, method, costs = (
            self.settings,
            self.pairs,
            self.settings.strategy(),
            self.work.costs,
        )
        learner = Learner(method, pairs.image, len(pairs.classes), costs, (s.seed,), alpha=s.alpha)
        series = self._series(proposals)
        if has_examples := len(series.rows) > 0:
            learner.observe(series, self._first_boxes(series))
        if s.campaign.retrain:
            proposals = self._retrain(proposals)
            series = self._series(proposals)

        learnt = Learnt(s, self.stage, proposals, costs)
        if has_examples and method.is_storable:
            agent = learner.refit()
            write_agent(method, agent, pairs.classes, s.alpha, s.nms, self.work.folder / AGENT)
            return replace(learnt, agent=agent, audit=self._audit(learner, series))
        return (
            replace(learnt, answered=learner.answered) if has_examples and method.learns else learnt
        )

    def _first_boxes(self, series: Series) -> Transcript:
        """Return each dialog up to its first box, with the proposals that it asked about.

        Of a detector that is retrained, only the last batch's are much like the next one's.
        """
        transcript, count = self.transcript, len(self.pairs)
        (delivering,) = transcript.delivered.nonzero()
        boxed, first = np.unique(transcript.dialog[delivering], return_index=True)
        recent = self.work.batch[boxed] >= self.stage - 1
        if self.settings.campaign.retrain and recent.any():
            boxed, first = boxed[recent], first[recent]
        last_row = np.full(count, -1)
        last_row[boxed] = delivering[first]
        kept = transcript.take(np.arange(len(transcript.dialog)) <= last_row[transcript.dialog])
        overlap, found = Matcher(series.boxes, owners(series.offsets), count)(
            kept.boxes, kept.dialog
        )
        return replace(kept, proposal=np.where(overlap > SAME_BOX, found, NO_PROPOSAL))

    def _audit(self, learner: Learner, series: Series) -> Audit | None:
        in_batch = self.work.batch == self.stage
        state = DialogState.start(series, np.flatnonzero(in_batch & self.work.untouched()))
        # A job that has gained photos has more batches than its first shares allowed for.
        share = min(float(in_batch.mean()), 1 - risk_taken(self.annotations.audits) / RISK)
        if share * RISK < MIN_RISK and share < in_batch.mean():
            return None
        strategy = learner.strategy_for(state, self.stage, share)
        if not isinstance(strategy, AutoAccept) or not len(strategy.audit.population):
            return None
        audit, items = strategy.audit, strategy.audit.population
        boxes = list(map(tuple, series.boxes[strategy.proposal[items]].tolist()))
        return Audit(self.stage, items.tolist(), boxes, audit.looks, audit.confidence, audit.target)

    def _retrain(self, old: Proposals) -> Proposals:
        """Finished pairs keep the proposals that they were asked about."""
        s, finished = self.settings, self.annotations.finished
        boxed = [
            (p, each.box)
            for p in sorted(self.annotations.dialogs)
            for each in self.annotations.boxes(p)
        ]
        collected = Collected(np.array([p for p, _ in boxed]), np.array([box for _, box in boxed]))
        training = DetectorTraining(s.detector, self.request, s.seed)
        done, left = np.flatnonzero(finished), np.flatnonzero(~finished)
        new = training.propose(collected, left)
        parts = [(done, old.take(done)), (left, new)]
        columns = [(pairs[owners(p.offsets)], p.boxes, p.scores) for pairs, p in parts]
        return Proposals.collect(self.pairs.sizes, *map(np.concatenate, zip(*columns, strict=True)))

    def _series(self, proposals: Proposals) -> Series:
        return build_series(proposals, self.pairs.sizes, self.pairs.label, self.settings.nms)
