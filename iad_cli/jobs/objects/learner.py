"""The learner of an every-object job: beside the agent, it refits the detector and proposes.

It keeps nothing that the job's state and the model store do not give again after a restart.
"""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from iad_cli.agents.images.order import POOL, varied_order
from iad_cli.core.arrays import Ints
from iad_cli.core.errors import IadError
from iad_cli.core.progress import track
from iad_cli.detectors.training import CHECKPOINT
from iad_cli.jobs.objects.batch_history import BatchHistory
from iad_cli.jobs.objects.batch_learner import BatchLearner
from iad_cli.jobs.objects.learning_detector import LearningDetector, teach
from iad_cli.jobs.objects.schedule import IMAGES_LEFT, MAX_BATCH, NEW_BOXES
from iad_cli.jobs.objects.unseen.outlook import Outlook
from iad_cli.jobs.objects.unseen.planner import AuditPlanner
from iad_cli.storage.files import write_bytes

MIN_AHEAD, AHEAD = 8, 0.25
"""In a campaign, this many images or this share of the finished get candidates before a refit."""


@dataclass
class ObjectLearner(BatchLearner):
    """Learns in small steps, the most urgent first."""

    detector: LearningDetector
    planner: AuditPlanner
    chooses_first: bool
    """Whether typical images go first."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self._seen = -1
        self._removal = self.store.model.removal
        self._proposed: set[int] = set()
        self._encoded: set[int] = set()
        self._checkpoint = self.store.folder and self.store.folder / CHECKPOINT
        if self.given.any():
            self.detector.start_again()  # there is much to learn at once
        with suppress(IadError):  # there is none yet, or it was lost
            if self._checkpoint:
                self.detector.go_on_from(self._checkpoint, self.store.model.boxes)

    def step(self) -> bool:
        self._forget()
        self._refit_agent()
        has_proposed = self.job.is_live and self._propose(self._upcoming())
        has_refitted = not self.planner.is_labelling and self._refit_detector()
        has_worked = has_refitted or self.planner.step(self._history, self._batches)
        return has_worked or has_proposed or self._start_batch()

    def outlook(self, target: tuple[float, float]) -> Outlook:
        """Return what the scores of all finished batches promise."""
        self._refit_agent()
        return self.planner.outlook(self._history, target)[0]

    def choose_first_images(self) -> None:
        """Put a typical image of each kind first, so that the first drawings teach most."""
        if self.chooses_first:
            self.store.update(first=varied_order(self.job.order, self.detector.detector)[:POOL])

    def encode_next(self) -> bool:
        """Compute the features of one image to come, or choose the first. Tell whether it did."""
        order = self.job.order
        annotations = self.state.annotations
        detector = self.detector.detector
        done = annotations.finished_count
        ahead = order[~annotations.finished[order]][: max(POOL, min(5 * done, MAX_BATCH))]
        if self.chooses_first and not len(self.store.model.first) and done < POOL:
            ahead = order[:POOL]
            if self._encoded.issuperset(ahead.tolist()):
                self.store.update(first=ahead)
                with suppress(IadError):  # if none can be read, they keep their order
                    self.choose_first_images()
                return True
        image = next((image for image in ahead.tolist() if image not in self._encoded), None)
        if image is None or detector.is_cache_full:
            return False
        self.job.report("looking at the images")
        detector.appearance(image)
        self._encoded.add(image)
        return True

    def final_detector(self) -> Path | None:
        """Refit the detector on every finished image, and return its checkpoint."""
        if self._removal != self.state.summary.removal:
            self.detector.start_again()
        self._observe_images()
        return self.detector.finish()

    def _forget(self) -> None:
        """Drop the detector and the agent once work was taken out, as they have learnt from it.

        The candidates that wait are used until the new detector has replaced them.
        """
        if self._removal == (removal := self.state.summary.removal):
            return
        self._removal, self._batches = removal, 0
        self._history = BatchHistory(self.job.threshold, self.precision)
        self.detector.start_again()
        if self._checkpoint:
            self._checkpoint.unlink(missing_ok=True)
        forgotten = {"probability": {}, "agent": {}, "images": 0, "boxes": 0, "audit": None}
        self.store.update(**forgotten, removal=removal)
        self.planner.start_again()

    def _observe_images(self) -> None:
        annotations = self.state.annotations
        changed, self._seen = self.state.changed_since(self._seen), self.state.summary.applied
        is_whole = annotations.fit_to_learn(self.given)[changed]
        self.detector.forget(changed[~is_whole])
        teach(self.detector, annotations, changed[is_whole])

    def _refit_detector(self) -> bool:
        self._observe_images()
        annotations, detector = self.state.annotations, self.detector
        left = len(self.job.items) - annotations.finished_count
        is_nearly_over = 0 < left < IMAGES_LEFT * annotations.finished_count
        growth = NEW_BOXES if left else 0
        if (is_nearly_over and detector.is_trained) or not detector.is_due(growth):
            return False
        self.job.report(f"training the detector on {detector.boxes_known:,} boxes")
        images = int(np.count_nonzero(annotations.completed | self.given))
        detector.refit(growth)
        if self._checkpoint and detector.checkpoint:  # the cache, which holds it, may be deleted
            write_bytes(self._checkpoint, detector.checkpoint.read_bytes())
            detector.checkpoint = self._checkpoint
        self.store.update(images=images, boxes=detector.boxes_learnt)
        self._proposed.clear()
        return True

    def _upcoming(self) -> Ints:
        """Return the next images whose own questions have not begun, the held ones first."""
        annotations, order, held = self.state.annotations, self.job.order, self.job.held()
        has_labels = self.given.copy()
        has_labels[annotations.rows("outdated")["item"]] = False
        order = order[~(annotations.finished | has_labels)[order]]
        ahead = min(max(MIN_AHEAD, int(AHEAD * annotations.finished_count)), MAX_BATCH)
        if audit := self.state.open_audit:
            order = order[~np.isin(order, audit.items[audit.pending()])]
        is_useful = self.detector.is_trained
        return np.r_[order[held[order]], order[~held[order]][:ahead]] if is_useful else order[:0]

    def _propose(self, images: Ints) -> bool:
        """Give images new candidates. One that was begun keeps its own, for the agent to learn."""
        due = [image for image in images.tolist() if image not in self._proposed]
        for image in due if self.job.is_live else track(due, "Proposing boxes"):
            self.job.report("proposing boxes")
            if not self._is_begun(image):
                found = self.detector.propose(image)
                if self.detector.is_trained:
                    self.store.put_candidates(image, found)
            self._proposed.add(image)
        return bool(due)

    def _is_begun(self, image: int) -> bool:
        """Tell whether an image has answers since the last new class, apart from an audit's."""
        audited = {id for audit in self.state.audits for id, _ in audit.stored.answers.values()}
        found = self.state.annotations.state(image).annotations
        own = [each for each in found if each.id not in audited and each.source != "unasked"]
        return bool(own) and own[-1].source != "outdated"
