"""Candidates for labelled images, each from a detector that has learnt only from other images."""

from collections.abc import Iterator

import numpy as np

from iad_cli.core.arrays import Ints
from iad_cli.core.progress import track
from iad_cli.core.randomness import Stream
from iad_cli.detectors.incremental import IncrementalDetector
from iad_cli.engine.annotations import Annotations
from iad_cli.engine.candidates import Candidates
from iad_cli.jobs.objects.learning_detector import LearningDetector, StartingBoxes, teach

FOLDS = 3


class CrossValidation:
    def __init__(
        self, detector: IncrementalDetector, start: StartingBoxes | None, images: Ints, seed: int
    ) -> None:
        self._images, order = images, Stream.FOLDS.generator(seed).permutation(images)
        self._folds = [np.sort(order[fold::FOLDS]) for fold in range(FOLDS)]
        self._detectors = [LearningDetector(detector, start, seed) for _ in self._folds]
        self._of_completed = LearningDetector(detector, start, seed)
        for each in (*self._detectors, self._of_completed):
            each.start_again()

    def propose(self, annotations: Annotations) -> Iterator[tuple[int, Candidates]]:
        """Refit each fold's detector on the labels as they are now, and yield its candidates."""
        for number, (fold, detector) in enumerate(zip(self._folds, self._detectors, strict=True)):
            teach(detector, annotations, np.setdiff1d(self._images, fold))
            detector.refit(0)
            for image in track(fold.tolist(), f"Checking part {number + 1} of {FOLDS}"):
                yield image, detector.propose(image)

    def propose_from_completed(self, annotations: Annotations) -> Iterator[tuple[int, Candidates]]:
        """Refit one detector on the images that people have completed, and yield the others'."""
        detector, is_completed = self._of_completed, annotations.completed[self._images]
        detector.forget(others := self._images[~is_completed])
        teach(detector, annotations, self._images[is_completed])
        detector.refit(0)
        for image in track(others.tolist(), "Checking the other images"):
            yield image, detector.propose(image)
