"""The dialog about a pair: is it there, the engine's questions, and are there more."""

from collections.abc import Sequence
from pathlib import Path

import msgspec
import numpy as np

from iad_cli.campaign.events import Answer, Audit, Box, Kind
from iad_cli.campaign.learnt import Learnt, read_learnt, unpack_proposals
from iad_cli.campaign.settings import BoxCampaignSettings
from iad_cli.campaign.state import CampaignState
from iad_cli.core.arrays import Bools, Ints
from iad_cli.dialogs.engine import next_questions
from iad_cli.dialogs.questions import DRAW, NO_PROPOSAL, VERIFY, Costs, Transcript
from iad_cli.dialogs.series import build_series
from iad_cli.dialogs.state import DialogState
from iad_cli.strategies.fixed import VerifyAtMost

PRIOR_ANSWERS = 5
"""The settings' times weigh as much as so many measured ones."""


class BoxWork:
    def __init__(self, state: CampaignState, folder: Path) -> None:
        job, settings = state.job, state.job.settings
        assert isinstance(settings, BoxCampaignSettings)
        self.state, self.settings, self.folder = state, settings, folder
        self.batch: Ints = job.arrays["batch"]
        self.group = self.batch
        self._stage_ends = np.bincount(self.batch).cumsum()[:-1]
        initial = Learnt(settings, 0, unpack_proposals(job.arrays), settings.costs)
        self.learnt = read_learnt(settings, folder) or initial

    @property
    def stage_due(self) -> int:
        """Return how many batches' worth of pairs are done, if anything is left to learn for."""
        finished = np.count_nonzero(self.state.finished)
        learns = self.settings.strategy().learns or self.settings.campaign.retrain
        is_worth_it = learns and finished < len(self.batch)
        return int(self._stage_ends.searchsorted(finished, side="right")) if is_worth_it else 0

    @property
    def costs(self) -> Costs:
        """Return the measured times."""
        means = []
        for kind, prior in zip(("verify", "draw"), vars(self.settings.costs).values(), strict=True):
            count, seconds = self.state.paid(kind)
            means.append((seconds + PRIOR_ANSWERS * prior) / (count + PRIOR_ANSWERS))
        return Costs(*means)

    def untouched(self) -> Bools:
        """Tell which pairs nobody holds, has answered or has set aside for an audit."""
        untouched = ~(self.state.held | self.state.finished | self.state.reserved)
        untouched[[pair for pair, dialog in self.state.dialogs.items() if dialog]] = False
        return untouched

    def due_audit(self) -> Audit | None:
        """Return the audit that learning has proposed, less the pairs that were taken since."""
        audit = self.learnt.audit
        if audit is None or any(begun.event.batch == audit.batch for begun in self.state.audits):
            return None
        (kept,) = self.untouched()[audit.items].nonzero()
        items, boxes = [audit.items[i] for i in kept], [audit.boxes[i] for i in kept]
        looks = [size for size in audit.looks if size < len(items)]
        return (
            msgspec.structs.replace(audit, items=items, boxes=boxes, looks=looks) if looks else None
        )

    def pending(self) -> Bools:
        return ~(self.state.finished | self.state.reserved)

    def ask(self, item: int, dialog: list[Answer]) -> tuple[Kind, Box | None]:
        if not dialog and not self.state.job.labelled:
            return "present", None
        if dialog and dialog[-1].gives_box:
            return "more", None
        if not dialog and (box := self.state.audit_box(item)):
            return "verify", box

        items, learnt, pair = self.state.job.items, self.learnt, np.array([item])
        sizes, nms = items.images.sizes[items.image[pair]], self.settings.nms
        series = build_series(learnt.proposals.take(pair), sizes, items.label[pair], nms)
        state = DialogState.resume(series, np.array([0]), to_transcript([0], [dialog]), nms)
        # An agent's first batch is drawn. Should the next begin before it has learnt, V1D plays.
        untrained = VerifyAtMost(int(self.batch[item] > 0))
        question = next_questions(untrained if learnt.strategy is None else learnt.strategy, state)
        if question.action[0] == DRAW:
            return "draw", None
        return "verify", tuple(series.boxes[question.proposal[0]].tolist())

    def ends(self, kind: Kind, answer: str) -> bool:
        if (kind, answer) in (("verify", "yes"), ("draw", "box")):
            return not self.settings.campaign.every_object
        return (kind, answer) not in (("present", "yes"), ("more", "yes"), ("verify", "no"))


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
