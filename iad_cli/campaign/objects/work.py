"""The dialog about a whole image: the agent's boxes are verified, and the rest are drawn."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from types import MappingProxyType

import numpy as np

from iad_cli.agents.images.agent import ImageAgent, prior_weights
from iad_cli.campaign.annotations import Annotations, Delivered
from iad_cli.campaign.events import NOBODY, Answer, Audit, Kind
from iad_cli.campaign.objects.plan import DOUBTS, PLAN, read_candidates, read_doubts, read_plan
from iad_cli.campaign.settings import ObjectCampaignSettings
from iad_cli.campaign.state import CampaignState
from iad_cli.campaign.work import Progress, Question, Work
from iad_cli.core.arrays import Floats, Ints
from iad_cli.core.records import Detections
from iad_cli.engine.candidates import Candidates
from iad_cli.engine.dialogs.image_state import ImageCosts, ImageState, ImageTranscript
from iad_cli.engine.dialogs.loop import next_questions
from iad_cli.engine.dialogs.questions import ACCEPT, ADJUST, DRAW, NO_PROPOSAL, VERIFY
from iad_cli.jobs.objects.learning_detector import StartingBoxes
from iad_cli.storage.files import FileWatch
from iad_cli.storage.tensors import Tensors, with_prefix, without_prefix

_START = ("image", "label", "boxes", "scores")
"""Another detector's boxes are stored under these names."""


def pack_start(found: Detections) -> Tensors:
    return with_prefix("start", {name: getattr(found, name) for name in _START})


class ObjectWork(Work):
    """Its items are the job's images."""

    ANSWERS = MappingProxyType(
        {"verify": ("yes", "no", "relabel", "skip"), "complete": ("box", "done", "skip")}
    )
    UNIT = "images"

    def __init__(self, state: CampaignState, folder: Path) -> None:
        super().__init__(state, folder)
        assert isinstance(self.job.settings, ObjectCampaignSettings)
        self.settings, self.group = self.job.settings, np.zeros(len(self.job.items), dtype=int)
        self._watches = FileWatch(folder / PLAN), FileWatch(folder / DOUBTS)
        self.plan, self.learnt_doubts = read_plan(folder), read_doubts(folder)

    @cached_property
    def start(self) -> StartingBoxes | None:
        """Return the boxes of the detector that the job starts from, if it has one."""
        if not (stored := without_prefix("start", self.job.arrays)):
            return None
        return StartingBoxes(Detections(*(stored[name] for name in _START)), len(self.job.items))

    @property
    def costs(self) -> ImageCosts:
        """Return the measured times."""
        priors = vars(self.settings.costs).values()
        return ImageCosts(*map(self.mean_seconds, ("verify", "draw", "finish"), priors))

    @property
    def order(self) -> Ints:
        """An open audit's images go first, as others wait for it. Then come the plan's."""
        audit, order = self.annotations.open_audit, self.job.image_order
        first = np.r_[audit.items[audit.pending()] if audit else order[:0], self.plan.first]
        first = first[np.sort(np.unique(first, return_index=True)[1])]
        return np.r_[first, order[~np.isin(order, first)]]

    def candidates(self, image: int) -> Candidates:
        found = read_candidates(self.folder, image)
        return found or (self.start.of(image).merged() if self.start else Candidates.none())

    def ask(self, item: int, dialog: list[Answer]) -> Question:
        if (audit := self.annotations.audit_of(item)) and (awaited := audit.awaited(item)):
            return Question("verify", *audit.shown(awaited[0]))
        widening = self.annotations.widening
        drawing = [answer.number for answer in dialog if answer.kind == "complete"]
        if drawing and drawing[-1] > widening.number:
            return Question("complete")
        found = self.candidates(item)
        found = found.take(found.labels >= (widening.first if drawing else 0))
        past = _transcript([(item, dialog, self.boxed(item, dialog, Question("complete")))])
        state = ImageState.resume(found, item, past)
        weights = (
            self.plan.weights if len(self.plan.weights) else prior_weights(self.settings.alpha)
        )
        asked = next_questions(ImageAgent(weights, self.costs), state)
        if asked.action[0] == DRAW:
            return Question("complete")
        row = asked.proposal[0]
        return Question("verify", tuple(found.boxes[row].tolist()), int(found.labels[row]))

    def ends(self, kind: Kind, answer: str) -> bool:
        return answer in ("done", "skip")

    def boxed(self, item: int, dialog: list[Answer], question: Question) -> list[Delivered]:
        """An audit's box is shown among the population's others, however those are answered."""
        if not (audit := self.annotations.audit_of(item)):
            return super().boxed(item, dialog, question)
        shown = map(audit.shown, np.flatnonzero(audit.items == item).tolist())
        return [
            Delivered(0, *each, "unasked", NOBODY, 0) for each in shown if each[0] != question.box
        ]

    def resting_on(self, answer: Answer, dialog: list[Answer]) -> list[Answer]:
        """The other boxes stay. That nothing is missing has to be said again."""
        return [each for each in dialog if each is answer or self.ends(each.kind, each.answer)]

    def progress(self) -> Progress:
        """The later half of the finished images sets the pace, as the first are all drawn."""
        timeline, done = self.state.timeline, len(self.annotations.order)
        half, total = len(timeline) // 2, len(self.job.items)
        if not timeline:
            return Progress(done, total, None)
        pace = (timeline[-1] - (timeline[half - 1] if half else 0)) / (len(timeline) - half)
        return Progress(done, total, pace * (total - done))

    @property
    def doubter(self) -> object:
        return self.learnt_doubts

    def doubts(self, item: Ints, number: Ints, boxes: Floats) -> Floats:
        (doubts := self.learnt_doubts).grow(self.state.applied, len(self.group))
        return np.where(number == 0, doubts.images[item], doubts.boxes[number.clip(0)])

    @property
    def wants_learner(self) -> bool:
        """Once the job is done, the detector still learns from the last boxes."""
        return bool(self.pending().any()) or self.plan.ended_at != self.state.applied

    @property
    def learning_lags(self) -> bool:
        """Tell whether the detector has missed more than a refit's worth of boxes."""
        sources, done = self.annotations.count_by("source"), len(self.annotations.order)
        is_behind = done > 2 * self.plan.images + 2 and sources.total() > 2 * self.plan.boxes
        return is_behind and self.wants_learner

    def learnable(self) -> list[int]:
        """Return the images that have all their boxes, in the order in which they got them."""
        return [image for image in self.annotations.order if not self.annotations.skipped[image]]

    def make_ready(self) -> None:
        import scipy.special  # noqa: F401

        _ = self.start

    def take_up_learnt(self) -> None:
        if self._watches[0].has_changed():
            self.plan = read_plan(self.folder)
        if self._watches[1].has_changed():
            self.learnt_doubts = read_doubts(self.folder)

    @property
    def proposed_audit(self) -> Audit | None:
        return self.plan.audit


def to_transcript(annotations: Annotations, images: Sequence[int]) -> ImageTranscript:
    """Return the log's dialogs as the engine's, with each box as its edits have left it."""
    return _transcript([(i, annotations.dialogs.get(i, []), annotations.boxes(i)) for i in images])


def _transcript(dialogs: Sequence[tuple[int, list[Answer], list[Delivered]]]) -> ImageTranscript:
    """A deleted box counts as a no, a moved one as mended, and an added one as drawn."""
    rows = []
    for image, dialog, boxes in dialogs:
        delivered = {each.number: each for each in boxes}
        for answer in dialog:
            final, is_drawing = delivered.pop(answer.number, None), answer.kind == "complete"
            if final is None:
                action = DRAW if is_drawing else VERIFY
                box, label, is_moved = answer.box or (0, 0, 1, 1), answer.label, False
            else:
                box, label, is_moved = final.box, final.label, final.box != answer.box
                usual = ACCEPT if answer.answer == "unasked" else VERIFY
                action = DRAW if is_drawing else ADJUST if is_moved else usual
            drawn = final is not None and (is_drawing or is_moved)
            accepted = final is not None and not drawn
            outcome = accepted, drawn, box, answer.seconds, -1 if label is None else label
            rows.append((image, action, NO_PROPOSAL, *outcome, accepted and label != answer.label))
        for each in delivered.values():
            rows.append(
                (image, DRAW, NO_PROPOSAL, False, True, each.box, 0, each.label or 0, False)
            )
    if not rows:
        return ImageTranscript.empty()
    return ImageTranscript(*map(np.array, zip(*rows, strict=True)))
