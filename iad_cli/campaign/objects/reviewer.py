"""The detector looks at finished images, so that the owner can review the doubtful ones first."""

from itertools import islice

import numpy as np

from iad_cli.campaign.objects.plan import read_candidates, write_doubts
from iad_cli.campaign.objects.work import ObjectWork
from iad_cli.core.boxes import iou
from iad_cli.jobs.objects.learning_detector import LearningDetector

AT_ONCE = 25
SURE = 0.2
"""A candidate with this score backs a box fully."""
APART = 0.3
"""A candidate that overlaps no box of the dialog more than this may be a forgotten object."""


class Reviewer:
    """It prefers an image's stored candidates, which are from before its boxes were learnt."""

    def __init__(self, work: ObjectWork, detector: LearningDetector) -> None:
        self.work, self.detector, self.doubts = work, detector, work.learnt_doubts
        self.doubts.grow(work.state.applied, len(work.group))
        self._seen = len(work.annotations.changed)
        self._due = {i: None for i in work.annotations.order if np.isnan(self.doubts.images[i])}

    @property
    def has_work(self) -> bool:
        changed = self.work.annotations.changed
        self._due |= dict.fromkeys(
            i for i in changed[self._seen :] if i in self.work.annotations.order
        )
        self._seen = len(changed)
        return bool(self._due)

    def step(self) -> None:
        self.doubts.grow(self.work.state.applied, len(self.work.group))
        for image in list(islice(self._due, AT_ONCE)):
            self._review(image)
            del self._due[image]
        write_doubts(self.doubts, self.work.folder)

    def _review(self, image: int) -> None:
        annotations, alpha = self.work.annotations, self.work.settings.alpha
        found = read_candidates(self.work.folder, image) or self.detector.propose(image)
        weight, boxes = np.minimum(found.scores / SURE, 1), annotations.boxes(image)
        for each in boxes:
            fit = np.minimum(iou(np.array(each.box), found.boxes) / alpha, 1)
            if each.number > 0:
                backing = fit * weight * (found.labels == each.label)
                self.doubts.boxes[each.number] = 1 - backing.max(initial=0)
        seen = [each.box for each in (*boxes, *annotations.dialogs.get(image, ())) if each.box]
        overlap = iou(found.boxes[:, None], np.reshape(seen, (-1, 4))).max(axis=1, initial=0)
        self.doubts.images[image] = found.scores[overlap <= APART].max(initial=0)
