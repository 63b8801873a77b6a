"""The every-object schedule, run behind people who do not wait for it.

Each round proposes boxes for the images that come next, refits the agent when a batch's worth of
images is finished, and refits the detector when the boxes have grown enough.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from iad_cli.agents.auto import RISK
from iad_cli.agents.images.auto import AuditedAgent
from iad_cli.agents.images.order import POOL, varied_order
from iad_cli.campaign.audits import risk_taken
from iad_cli.campaign.campaign import Campaign
from iad_cli.campaign.events import Audit
from iad_cli.campaign.objects.plan import candidates_file, write_candidates, write_plan
from iad_cli.campaign.objects.reviewer import Reviewer
from iad_cli.campaign.objects.work import ObjectWork, to_transcript
from iad_cli.core.arrays import Ints
from iad_cli.core.errors import IadError
from iad_cli.core.records import Pairs
from iad_cli.detectors.base import Request
from iad_cli.detectors.incremental import IncrementalDetector
from iad_cli.detectors.table import open_incremental
from iad_cli.detectors.training import CHECKPOINT
from iad_cli.engine.audit import MIN_RISK
from iad_cli.engine.candidates import Candidates
from iad_cli.engine.dialogs.image_state import ImageState
from iad_cli.engine.dialogs.questions import ACCEPT
from iad_cli.jobs.objects.image_learner import REMEMBERED, ImageLearner
from iad_cli.jobs.objects.learning_detector import LearningDetector
from iad_cli.jobs.objects.whole_images import (
    IMAGES_LEFT,
    MAX_BATCH,
    NEW_BOXES,
    batch_sizes,
    is_last_batch,
    observe_images,
)
from iad_cli.storage.files import write_bytes

MIN_AHEAD, AHEAD = 8, 0.25
"""So many images, or this share of the finished ones, have their candidates before a refit."""


def open_job_detector(campaign: Campaign, device: str) -> IncrementalDetector:
    """Return the detector as it was before any answer."""
    assert isinstance(campaign.work, ObjectWork)
    s, job = campaign.work.settings, campaign.job
    # The detector takes only the images and the classes from its pairs.
    pairs = Pairs(job.items.images, job.classes, *np.indices((1, len(job.classes)))[:, 0])
    start = s.learning.checkpoint and str(campaign.folder / s.learning.checkpoint)
    request = Request(pairs, s.cache, device, labelled=False)
    return open_incremental(replace(s.learning, checkpoint=start), request)


class ObjectLearning:
    """It keeps nothing that the log and its own files do not give again after a restart."""

    def __init__(
        self, campaign: Campaign, device: str, tell: Callable[[str], None] = lambda _: None
    ) -> None:
        assert isinstance(campaign.work, ObjectWork)
        self.campaign, self.work, self.tell = campaign, campaign.work, tell
        self.annotations, s, job = campaign.annotations, campaign.work.settings, campaign.job
        self.learner = ImageLearner(s.alpha, s.costs, s.seed, s.auto_accept.precision)

        detector = open_job_detector(campaign, device)
        self.detector = LearningDetector(detector, self.work.start, s.seed)
        try:
            self.detector.go_on_from(campaign.folder / CHECKPOINT, self.work.plan.boxes)
        except IadError:  # there is none yet, or it was lost
            self.work.plan = replace(self.work.plan, images=0, boxes=0)

        self._sizes = batch_sizes(len(job.items))
        self._batches = self._changes = 0
        self._removal = self.work.plan.removal
        self.reviewer = Reviewer(self.work, self.detector)
        self._designed = -1
        self._proposed: set[int] = set()
        self._encoded: set[int] = set()

    def step(self) -> bool:
        """Do the most urgent part of the work, and tell whether there was any."""
        self.campaign.catch_up()
        self._forget()
        self._refit_agent()
        has_proposed = self._propose(self._upcoming())
        if self._refit_detector() or has_proposed or self._design_audit() or self._review():
            return True
        if not self.work.pending().any():
            self._publish(ended_at=self.campaign.state.applied)
        return self._encode()

    def final_detector(self) -> tuple[Path | None, int]:
        """Refit the detector on every finished image. Return it, and how many boxes it has seen."""
        if self._removal != self.campaign.state.removal:
            self.detector.start_again()
        self._observe_images()
        return self.detector.finish(), self.detector.boxes_learnt

    def _forget(self) -> None:
        """Drop the detector and the agent once work was taken out, as they have learnt from it.

        The candidates that wait are used until the new detector has replaced them.
        """
        if self._removal == (removal := self.campaign.state.removal):
            return
        self._removal, self._batches = removal, 0
        self.learner = replace(self.learner, answered=[], outcomes=[], sizes=[])
        self.detector.start_again()
        (self.campaign.folder / CHECKPOINT).unlink(missing_ok=True)
        self._publish(weights=np.zeros(0), images=0, boxes=0, audit=None, removal=removal)

    def _review(self) -> bool:
        if not (self.detector.is_trained and self.reviewer.has_work):
            return False
        self.tell("comparing finished images with the detector")
        self.reviewer.step()
        return True

    def _upcoming(self) -> Ints:
        """Return the next images whose own questions have not begun, the held ones first."""
        order, held = self.work.order, self.campaign.state.held
        order = order[~self.annotations.finished[order]]
        ahead = min(max(MIN_AHEAD, int(AHEAD * len(self.annotations.order))), MAX_BATCH)
        if audit := self.annotations.open_audit:
            order = order[~np.isin(order, audit.items[audit.pending()])]
        return np.r_[order[held[order]], order[~held[order]][:ahead]]

    def _propose(self, images: Ints) -> bool:
        """An image that was begun keeps its candidates, as the agent learns from those."""
        due = [image for image in images.tolist() if image not in self._proposed]
        for image in due if self.detector.is_trained else []:
            self.tell("proposing boxes")
            self.campaign.catch_up()
            if not self._is_begun(image):
                write_candidates(self.detector.propose(image), self.campaign.folder, image)
            self._proposed.add(image)
        return self.detector.is_trained and bool(due)

    def _is_begun(self, image: int) -> bool:
        audits = self.annotations.audits
        return any(
            answer.number > self.annotations.widening.number
            and all(answer.number not in a.members for a in audits)
            for answer in self.annotations.dialogs.get(image, [])
        )

    def _observe_images(self) -> None:
        changed, self._changes = (
            self.annotations.changed[self._changes :],
            len(self.annotations.changed),
        )
        images = np.unique(np.array(changed, dtype=int))
        is_whole = self.annotations.finished[images] & ~self.annotations.skipped[images]
        self.detector.forget(images[~is_whole])
        images = images[is_whole]
        observe_images(self.detector, images, to_transcript(self.annotations, images.tolist()))

    def _refit_detector(self) -> bool:
        self.campaign.catch_up()
        self._observe_images()
        done, images = len(self.annotations.order), len(self.work.learnable())
        left = len(self.work.group) - done
        growth = NEW_BOXES if left else 0
        if 0 < left < IMAGES_LEFT * done and self.detector.is_trained:
            return False
        if not self.detector.is_due(growth):
            return False
        self.tell(f"training the detector on {self.detector.boxes_known:,} boxes")
        self.detector.refit(growth)
        assert self.detector.checkpoint
        write_bytes(self.campaign.folder / CHECKPOINT, self.detector.checkpoint.read_bytes())
        self.detector.checkpoint = self.campaign.folder / CHECKPOINT  # the cache may be deleted
        self._publish(images=images, boxes=self.detector.boxes_learnt)
        self._proposed.clear()
        return True

    def _refit_agent(self) -> None:
        """A batch is the images that were finished one after another, whoever did them."""
        bounds, finished = np.cumsum([0, *self._sizes]), list(self.annotations.order)
        full = int(bounds.searchsorted(len(finished), side="right")) - 1
        if full <= self._batches:
            return
        self.tell("refitting the agent")
        self.learner.costs = self.work.costs
        for number in range(max(self._batches, full - REMEMBERED), full):
            images = finished[bounds[number] : bounds[number + 1]]
            self._observe_batch(sorted(i for i in images if not self.annotations.skipped[i]))
        for image in finished[: bounds[max(full - REMEMBERED, 0)]]:
            candidates_file(self.campaign.folder, image).unlink(missing_ok=True)
        self._batches = full
        self._publish(weights=self.learner.refit().weights)

    def _observe_batch(self, images: list[int]) -> None:
        """Nobody has seen an unasked box, so a batch that has some cannot guide an audit."""
        if not images:
            return
        state, agent = self._start(images), self.learner.refit()
        transcript = to_transcript(self.annotations, images)
        is_guide = self.learner.precision and not (transcript.action == ACCEPT).any()
        ranked = AuditedAgent.without_audit(agent, state) if is_guide else None
        state.replay(transcript)
        self.learner.observe(ranked or agent, state)

    def _design_audit(self) -> bool:
        """Propose at most one audit a batch, for images that nobody has begun."""
        begun, order = self.annotations.audits, self.work.order
        self.learner.risk = RISK - risk_taken(begun)
        is_due = self.learner.outcomes and self._designed < self._batches < len(self._sizes)
        is_free = not (self.annotations.open_audit or self.work.due_audit())
        if not (is_due and is_free and self.learner.risk >= MIN_RISK and self.detector.is_trained):
            return False
        self._designed, left = self._batches, order[self.work.untouched()[order]]
        if not len(left) or any(audit.event.batch == self._batches for audit in begun):
            return False
        is_last = is_last_batch(self.learner, len(self.annotations.order), len(left))
        batch = left if is_last else left[: self._sizes[self._batches]]
        self._propose(batch)
        self.tell("designing an audit")
        if not len(images := np.sort(batch[self.work.untouched()[batch]])):
            return True
        state = self._start(images.tolist())
        strategy = self.learner.strategy_for(state, self._batches, len(batch) / len(left))
        assert isinstance(strategy, AuditedAgent)
        if (audit := strategy.audit).looks:
            found = state.candidates.take(audit.population)
            boxes, rules = list(map(tuple, found.boxes.tolist())), (audit.confidence, audit.target)
            frozen = self._batches, found.image.tolist(), boxes, audit.looks, *rules
            self._publish(audit=Audit(*frozen, tuple(found.labels.tolist())))
        return True

    def _encode(self) -> bool:
        """In spare time, look at one of the images to come, and choose the first ones."""
        order, done = self.work.order, len(self.annotations.order)
        ahead = order[~self.annotations.finished[order]][: max(POOL, min(5 * done, MAX_BATCH))]
        if not len(self.work.plan.first) and done < POOL:
            ahead = order[:POOL]
            if self._encoded.issuperset(ahead.tolist()):
                with suppress(IadError):  # if none can be read, they keep their order
                    ahead = varied_order(ahead, self.detector.detector)
                self._publish(first=ahead)
                return True
        image = next((image for image in ahead.tolist() if image not in self._encoded), None)
        if image is None or self.detector.detector.is_cache_full:
            return False
        self.tell("looking at the images")
        self.detector.detector.appearance(image)
        self._encoded.add(image)
        return True

    def _start(self, images: list[int]) -> ImageState:
        found = Candidates.join([self.work.candidates(image) for image in images])
        return ImageState.start(found, np.array(images))

    def _publish(self, **changes: Any) -> None:
        self.work.plan = replace(self.work.plan, **changes)
        write_plan(self.work.plan, self.campaign.folder)
