"""Learning from the answers so far. The server runs this module as a separate process."""

import os
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from iad_cli.campaign.boxes import BoxWork, to_transcript
from iad_cli.campaign.campaign import open_campaign
from iad_cli.campaign.events import Audit
from iad_cli.campaign.learnt import AGENT, Learnt, write_learnt
from iad_cli.core.arrays import owners
from iad_cli.core.errors import IadError
from iad_cli.core.matching import Matcher
from iad_cli.core.records import Collected, Pairs, Proposals
from iad_cli.detectors.base import Request
from iad_cli.detectors.training import DetectorTraining
from iad_cli.dialogs.questions import NO_PROPOSAL, Transcript
from iad_cli.dialogs.series import Series, build_series
from iad_cli.dialogs.state import SAME_BOX, DialogState
from iad_cli.schedules.learner import Learner
from iad_cli.strategies.agent_file import write_agent
from iad_cli.strategies.auto import AutoAccept


class Refit:
    """This is the step between two batches of the vertical schedule, taken from the log."""

    def __init__(self, work: BoxWork, stage: int) -> None:
        self.work, self.settings, self.state, self.stage = work, work.settings, work.state, stage
        job, dialogs = work.state.job, dict(sorted(work.state.dialogs.items()))
        self.pairs = Pairs(job.items.images, job.classes, job.items.image, job.items.label)
        self.transcript = to_transcript(list(dialogs), list(dialogs.values()))

    def run(self) -> None:
        if not self.transcript.delivered.any():
            return
        s, pairs, proposals = self.settings, self.pairs, self.work.learnt.proposals
        method, costs = s.strategy(), self.work.costs
        learner = Learner(method, pairs.image, len(pairs.classes), costs, (s.seed,), alpha=s.alpha)
        series = self._series(proposals)
        learner.observe(series, self._first_boxes(series))
        if s.campaign.retrain:
            proposals = self._retrain(proposals)
            series = self._series(proposals)

        learnt = Learnt(s, self.stage, proposals, costs)
        if method.is_storable:
            agent = learner.refit()
            write_agent(method, agent, pairs.classes, s.alpha, s.nms, self.work.folder / AGENT)
            learnt = replace(learnt, agent=agent, audit=self._audit(learner, series))
        elif method.learns:
            learnt = replace(learnt, answered=learner.answered)
        write_learnt(learnt, self.work.folder)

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
        strategy = learner.strategy_for(state, self.stage, float(in_batch.mean()))
        if not isinstance(strategy, AutoAccept) or not len(strategy.audit.population):
            return None
        audit, items = strategy.audit, strategy.audit.population
        boxes = list(map(tuple, series.boxes[strategy.proposal[items]].tolist()))
        return Audit(self.stage, items.tolist(), boxes, audit.looks, audit.confidence, audit.target)

    def _retrain(self, old: Proposals) -> Proposals:
        """Finished pairs keep the proposals that they were asked about."""
        s, finished, unasked = self.settings, self.state.finished, self.state.unasked
        ends = self.transcript.take(self.transcript.delivered)
        pair = np.append(ends.dialog, list(unasked)).astype(int)
        boxes, order = np.vstack([ends.boxes, *unasked.values()]), np.argsort(pair, kind="stable")
        training = DetectorTraining(s.detector, Request(self.pairs, s.cache, s.device), s.seed)
        done, left = np.flatnonzero(finished), np.flatnonzero(~finished)
        new = training.propose(Collected(pair[order], boxes[order]), left)
        parts = [(done, old.take(done)), (left, new)]
        columns = [(pairs[owners(p.offsets)], p.boxes, p.scores) for pairs, p in parts]
        return Proposals.collect(self.pairs.sizes, *map(np.concatenate, zip(*columns, strict=True)))

    def _series(self, proposals: Proposals) -> Series:
        return build_series(proposals, self.pairs.sizes, self.pairs.label, self.settings.nms)


def learn(folder: Path, stage: int) -> None:
    with open_campaign(folder) as campaign:
        assert isinstance(campaign.work, BoxWork)
    Refit(campaign.work, stage).run()


if __name__ == "__main__":
    if hasattr(os, "nice"):
        os.nice(19)
    try:
        learn(Path(sys.argv[1]), int(sys.argv[2]))
    except IadError as error:
        sys.exit(f"Warning: the campaign goes on as planned, as learning failed. {error}")
