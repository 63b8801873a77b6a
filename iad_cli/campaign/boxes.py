"""The dialog about a pair: is it there, the engine's questions, and are there more."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from types import MappingProxyType

import numpy as np

from iad_cli.agents.fixed import VerifyAtMost
from iad_cli.campaign.events import Answer, Audit, Kind
from iad_cli.campaign.learnt import LEARNT, Learnt, read_learnt, unpack_proposals
from iad_cli.campaign.settings import BoxCampaignSettings
from iad_cli.campaign.state import CampaignState
from iad_cli.campaign.work import Question, Work
from iad_cli.core.arrays import Floats, Ints
from iad_cli.core.boxes import iou
from iad_cli.engine.dialogs.loop import next_questions
from iad_cli.engine.dialogs.questions import DRAW, NO_PROPOSAL, VERIFY, Costs, Transcript
from iad_cli.engine.dialogs.series import build_series
from iad_cli.engine.dialogs.state import DialogState
from iad_cli.storage.files import FileWatch

DEFERRED = "deferred"
"""A job with this array leaves its first proposals to the learning process."""
COMPARED = 3
"""A box is in doubt if it is like none of so many proposals."""
TOUCHING = 0.1
"""Boxes that overlap no more than this are taken to be of two objects, whatever alpha is."""


class BoxWork(Work):
    """Its items are image-class pairs."""

    ANSWERS = MappingProxyType(
        {
            "present": ("yes", "no", "absent", "skip"),
            "verify": ("yes", "no", "absent", "skip"),
            "draw": ("box", "absent", "skip"),
            "more": ("yes", "no", "skip"),
        }
    )
    UNIT = "pairs"

    def __init__(self, state: CampaignState, folder: Path) -> None:
        super().__init__(state, folder)
        assert isinstance(self.job.settings, BoxCampaignSettings)
        self.settings = s = self.job.settings
        self.batch: Ints = self.job.arrays["batch"]
        self.group = self.batch
        self._stage_ends = np.bincount(self.batch).cumsum()[:-1]
        self._watch = FileWatch(folder / LEARNT)
        stage = -1 if DEFERRED in self.job.arrays else 0
        initial = Learnt(s, stage, unpack_proposals(self.job.arrays, len(self.batch)), s.costs)
        self.learnt = read_learnt(s, folder, len(self.batch)) or initial

    @property
    def stage_due(self) -> int:
        """Return how many batches' worth of pairs are done, if anything is left to learn for."""
        finished = len(self.annotations.order)
        if finished == len(self.batch):
            return -1
        learns = self.settings.strategy().learns or self.settings.campaign.retrain
        return int(self._stage_ends.searchsorted(finished, side="right")) if learns else 0

    @property
    def costs(self) -> Costs:
        """Return the measured times."""
        return Costs(
            *map(self.mean_seconds, ("verify", "draw"), vars(self.settings.costs).values())
        )

    def ask(self, item: int, dialog: list[Answer]) -> Question:
        if not dialog and not self.job.labelled:
            return Question("present")
        if dialog and dialog[-1].gives_box:
            return Question("more")
        if not dialog and (audit := self.annotations.audit_of(item)):
            return Question("verify", *audit.shown(audit.awaited(item)[0]))

        items, learnt, pair = self.job.items, self.learnt, np.array([item])
        sizes, nms = items.images.sizes[items.image[pair]], self.settings.nms
        series = build_series(learnt.proposals.take(pair), sizes, items.label[pair], nms)
        # Two boxes that both reach alpha with one object overlap by 2 alpha - 1 at least.
        apart = min(max(2 * self.settings.alpha - 1, TOUCHING), 0.5)
        state = DialogState.resume(series, np.array([0]), to_transcript([0], [dialog]), nms, apart)
        # An agent's first batch is drawn. Should the next begin before it has learnt, V1D plays.
        untrained = VerifyAtMost(int(self.batch[item] > 0))
        question = next_questions(untrained if learnt.strategy is None else learnt.strategy, state)
        if question.action[0] == DRAW:
            return Question("draw")
        return Question("verify", tuple(series.boxes[question.proposal[0]].tolist()))

    def ends(self, kind: Kind, answer: str) -> bool:
        if (kind, answer) in (("verify", "yes"), ("draw", "box")):
            return not self.settings.campaign.every_object
        return (kind, answer) not in (("present", "yes"), ("more", "yes"), ("verify", "no"))

    @property
    def doubter(self) -> object:
        return self.learnt

    def doubts(self, item: Ints, number: Ints, boxes: Floats) -> Floats:
        """Compare each box with its pair's first proposals."""
        found, doubt = self.learnt.proposals, np.full(len(item), np.nan)
        counts = np.diff(found.offsets)[item] * (number != 0)
        for rank in range(COMPARED):
            (rows,) = (counts > rank).nonzero()
            overlap = iou(boxes[rows], found.boxes[found.offsets[item[rows]] + rank])
            doubt[rows] = np.fmin(doubt[rows], 1 - np.minimum(overlap / self.settings.alpha, 1))
        return doubt

    @property
    def wants_learner(self) -> bool:
        must_forget = self.learnt.stage > 0 and self.learnt.removal != self.state.removal
        return must_forget or self.stage_due > self.learnt.stage

    @property
    def learning_lags(self) -> bool:
        return self.stage_due > max(self.learnt.stage, 0)

    def take_up_learnt(self) -> None:
        if self._watch.has_changed():
            learnt = read_learnt(self.settings, self.folder, len(self.batch))
            self.learnt = _made_ready(learnt or self.learnt)

    def make_ready(self) -> None:
        """Prepare to ask. That fails if the strategy's plug-in has gone."""
        self.settings.strategy()
        self.learnt = _made_ready(self.learnt)

    @property
    def proposed_audit(self) -> Audit | None:
        return self.learnt.audit


def _made_ready(learnt: Learnt) -> Learnt:
    """Fit a strategy that could not be stored."""
    try:
        _ = learnt.strategy
    except Exception:  # a plug-in's fault must not end the work or later learning
        logging.exception("The campaign goes on as planned, as learning failed.")
        return replace(learnt, answered=None)
    return learnt


def to_transcript(pairs: Sequence[int], dialogs: Sequence[list[Answer]]) -> Transcript:
    """Return the log's answers about boxes as the engine's. They name boxes, not proposals."""
    rows = [(p, a) for p, dialog in zip(pairs, dialogs, strict=True) for a in dialog if a.box]
    if not rows:
        return Transcript.empty()
    drawn = np.array([answer.kind == "draw" for _, answer in rows])
    return Transcript(
        dialog=np.array([pair for pair, _ in rows]),
        action=np.where(drawn, DRAW, VERIFY),
        proposal=np.full(len(rows), NO_PROPOSAL),
        accepted=np.array([answer.answer == "yes" for _, answer in rows]),
        drawn=drawn,
        boxes=np.array([answer.box for _, answer in rows]),
        seconds=np.array([answer.seconds for _, answer in rows]),
    )
