"""The learner's part of a check: it cross-validates the detector, and plans each round.

A suspect is asked about if the error that it promises is worth more than looking at it. Correcting
a real error is not counted against it, as that is what the owner has asked for.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np

from iad_cli.core.arrays import Bools, Floats
from iad_cli.engine.annotations import KEPT, Proposal
from iad_cli.engine.candidates import Candidates
from iad_cli.engine.log import CheckPlan
from iad_cli.jobs.objects.existing.calibration import Calibration
from iad_cli.jobs.objects.existing.check import Check
from iad_cli.jobs.objects.existing.cross_validation import CrossValidation
from iad_cli.jobs.objects.existing.suspects import LOOSE, MISNAMED, MISSING, Suspects, find_suspects
from iad_cli.jobs.objects.model_store import ModelStore
from iad_cli.jobs.objects.schedule import GROWTH, NEW_BOXES
from iad_cli.jobs.objects.unseen.goal import Goal

SMALLEST_ROUND, LARGEST_ROUND = 40, 5000
"""A round takes images until it has this many suspects, or a share of those asked so far."""
TRIAL = 10
"""The first round asks about this many suspects of each kind, whatever they promise."""
AT_ONCE = 10
"""A step of learning proposes boxes for this many images."""
INCOMPLETE, ENOUGH_BOXES = 0.15, 50
"""Labels that seem to lack this share of their number teach a detector to miss objects. It then
learns from the completed images alone: at this many boxes, and whenever those double."""
MARGIN = 3
"""With a target, the rounds end once this many times the expected errors would still reach it."""


@dataclass
class CheckPlanner:
    """Learns in small steps.

    Attributes:
        validation: A function that makes the detectors. Without one, the candidates are fixed.
        candidates: A function that gives an image's.
    """

    check: Check
    store: ModelStore
    validation: Callable[[], CrossValidation] | None
    candidates: Callable[[int], Candidates]
    goal: Goal

    def __post_init__(self) -> None:
        self.job, self.images = self.check.job, self.check.labels.images
        self._proposing: Iterator[tuple[int, Candidates]] | None = None
        self._suspects: dict[int, Suspects] = {}
        self._seen, self._considered, self._boxes_learnt = -1, -1, 0
        self._is_incomplete, self._completed_learnt = False, 0

    def step(self) -> bool:
        """Do a piece of the work, and tell whether there was any.

        If people are waiting, the next round goes before new candidates.
        """
        model, summary = self.store.model, self.job.state.summary
        is_proposed = model.check and model.check.batch == len(summary.checks)
        if self.check.is_over or is_proposed or summary.checks_opened < len(summary.checks):
            return False
        is_behind = self._is_stale or bool(self._proposing)
        has_candidates = not is_behind or (model.validated and self.job.is_live)
        if has_candidates and self._considered != summary.applied and self._is_nearly_answered:
            self._considered, plan = summary.applied, self._plan()
            is_last = not (self._is_stale or self._proposing or self._open.any())
            if plan.items or is_last:
                self.store.update(check=plan)
                return True
        return (self._is_stale or bool(self._proposing)) and self._validate()

    def suspects(self) -> Suspects:
        """Return the suspects of all the images that are at rest, and that nobody has completed."""
        annotations, state = self.job.state.annotations, self.job.state
        for image in state.changed_since(self._seen).tolist():
            self._suspects.pop(image, None)
        self._seen, images = state.summary.applied, self.images[annotations.unseen[self.images]]
        for image in images.tolist():
            if image not in self._suspects:
                about = annotations.state(image), self.candidates(image), self.job.threshold
                self._suspects[image] = find_suspects(*about)
        return Suspects.join([Suspects.none(), *map(self._suspects.__getitem__, images.tolist())])

    @cached_property
    def _detectors(self) -> CrossValidation:
        assert self.validation
        return self.validation()

    @property
    def _boxes(self) -> int:
        return int(np.isin(self.job.state.annotations.rows(*KEPT)["item"], self.images).sum())

    @property
    def _completed_boxes(self) -> int:
        """The boxes of the completed images if the detector is to learn from those, or else 0."""
        if not self._is_incomplete:
            return 0
        annotations = self.job.state.annotations
        completed = self.images[annotations.completed[self.images]]
        count = int(np.isin(annotations.rows(*KEPT)["item"], completed).sum())
        return count * (count >= ENOUGH_BOXES)

    @property
    def _is_stale(self) -> bool:
        if not (self.validation and self.job.state.annotations.unseen[self.images].any()):
            return False
        if completed := self._completed_boxes:
            return completed > 2 * self._completed_learnt
        return self._boxes > (1 + NEW_BOXES) * self.store.model.validated

    @property
    def _open(self) -> Bools:
        return self.job.pending()[self.images]

    @property
    def _is_nearly_answered(self) -> bool:
        """People who work live get their next round before the last has run out."""
        last = sum(len(plan.items) for plan in self.check.plans[-1:])
        return bool(self._open.sum() <= last * self.job.is_live / 2)

    def _validate(self) -> bool:
        self.job.report("looking for errors in the existing labels")
        if not self._proposing:
            self._boxes_learnt, self._completed_learnt = self._boxes, self._completed_boxes
            ways = self._detectors.propose, self._detectors.propose_from_completed
            self._proposing = ways[self._completed_learnt > 0](self.job.state.annotations)
        part = list(islice(self._proposing, AT_ONCE))
        for image, found in part:
            self.store.put_candidates(image, found)
            self._suspects.pop(image, None)
        if not part:
            self._proposing, self._considered = None, -1
            self.store.update(validated=self._boxes_learnt)
        return True

    def _plan(self) -> CheckPlan:
        plans, count = self.check.plans, len(self.job.items)
        self.job.report("ranking the likely errors")
        found, model = self.suspects(), Calibration.fit(plans, self.job.state.annotations)
        probability = model(found.kind, found.score)
        missing = (1 + model.unproposed) * probability[found.kind == MISSING].sum()
        self._is_incomplete |= bool(plans and missing > INCOMPLETE * self._boxes)
        gain = self._gain(found, probability)
        is_tried = _likeliest(found, probability, 0 if plans else TRIAL)
        is_asked = (gain > 0) | is_tried
        whole_gain = self._gain_of_completing(found, probability, is_asked, model)
        worth = np.bincount(found.image, gain.clip(0), count) + whole_gain.clip(0)
        sizes = np.bincount(found.image, is_asked, count) + (whole_gain > 0)
        order = np.argsort(-worth, kind="stable")[: np.count_nonzero(worth)]
        size = np.clip(GROWTH * model.answers, SMALLEST_ROUND, LARGEST_ROUND)
        items = order[: sizes[order].cumsum().searchsorted(size) + 1]
        is_asked = is_tried | (is_asked & np.isin(found.image, items))
        whole = items[(whole_gain[items] > 0) | self._is_incomplete]  # the detector needs those
        items = np.r_[items, np.setdiff1d(found.image[is_tried], items)]
        is_slight = plans and worth.sum() < self.job.profile.errors.seconds
        if is_slight or self._is_enough(probability):
            return CheckPlan(len(plans))
        found, probability = found.take(is_asked), probability[is_asked]
        columns = map(tuple, found.boxes.tolist()), found.labels.tolist(), found.row.tolist()
        shown = [
            Proposal(box, label, row, item=image)
            for box, label, row, image in zip(*columns, found.image.tolist(), strict=True)
        ]
        wrong = np.where(found.kind == MISSING, 1 - probability, probability).round(3).tolist()
        about = found.kind.tolist(), found.score.round(4).tolist()
        return CheckPlan(len(plans), items.tolist(), whole.tolist(), shown, wrong, *about)

    def _gain(self, found: Suspects, probability: Floats) -> Floats:
        """A loose or misnamed label is a wrong box and a missed object at once.

        A missing box that proves to be none has to be clicked away.
        """
        times, kinds = self.job.times, self.job.question_types
        dismissals = (found.kind == MISSING) * (1 - probability)
        ways = {"review": times.seconds({"reviewed": 1, "clicks": dismissals})}
        ways["verify"] = np.full(len(probability), times.verify_seconds)
        looking = np.min([seconds for kind, seconds in ways.items() if kind in kinds], axis=0)
        errors = probability * (1 + np.isin(found.kind, (LOOSE, MISNAMED)))
        return np.asarray(errors * self.job.profile.errors.seconds - looking)

    def _gain_of_completing(
        self, found: Suspects, probability: Floats, is_asked: Bools, model: Calibration
    ) -> Floats:
        """Where many boxes were missing, some that the detector cannot see are missing too."""
        annotations, count = self.job.state.annotations, len(self.job.items)
        rows, expected = annotations.rows(*KEPT), probability * (found.kind == MISSING) * is_asked
        added = np.bincount(rows["item"][rows["candidate"] < 0], minlength=count)
        left = model.unproposed * (added + np.bincount(found.image, expected, count))
        gain = left * self.job.profile.errors.seconds - self.job.times.scan_seconds
        return np.where(annotations.unseen & np.isin(np.arange(count), self.images), gain, 0)

    def _is_enough(self, probability: Floats) -> bool:
        allowed = (1 - max(self.goal.target or [1])) * self._boxes
        return bool(self.check.plans and MARGIN * probability.sum() < allowed)


def _likeliest(found: Suspects, probability: Floats, count: int) -> Bools:
    """Tell which suspects are among the `count` likeliest of their kind."""
    chosen = np.zeros(len(probability), dtype=bool)
    for kind in np.unique(found.kind):
        rows = np.flatnonzero(found.kind == kind)
        chosen[rows[np.argsort(-probability[rows], kind="stable")[:count]]] = True
    return chosen
