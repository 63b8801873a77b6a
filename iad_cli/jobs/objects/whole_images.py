"""The schedule for every object: finish a batch of images, refit, and take a larger batch."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from math import ceil

import numpy as np

from iad_cli.agents.images.auto import AuditedAgent
from iad_cli.agents.images.prelabel import PreLabel
from iad_cli.core.arrays import Ints, rows_by_group
from iad_cli.core.progress import track
from iad_cli.engine.audit import Certificate
from iad_cli.engine.candidates import Candidates
from iad_cli.engine.dialogs.image_state import ImageState, ImageTranscript
from iad_cli.engine.dialogs.loop import Annotator, hold_dialogs
from iad_cli.jobs.objects.image_learner import ImageLearner
from iad_cli.jobs.objects.learning_detector import LearningDetector

GROWTH, MAX_BATCH = 0.5, 1000
"""A batch adds this share to the finished images, and at most so many."""
NEW_BOXES, IMAGES_LEFT = 0.25, 0.1
"""A refit waits until the boxes have grown by this share. It is left out near the job's end, when
the images that are left are less than this share of the finished ones."""
LAST_BATCH = 5
"""A method may take all the images left at once, if they are at most so many times the finished."""


@dataclass(frozen=True)
class ImageBatch:
    images: Ints
    candidates: Candidates
    """These are all that the detector proposed, whether or not the method used them."""
    transcript: ImageTranscript
    certificate: Certificate | None


def batch_sizes(images: int) -> list[int]:
    """Return the batches of a job. But for the last, they are the same whatever its size."""
    sizes: list[int] = []
    while (done := sum(sizes)) < images:
        sizes.append(min(max(ceil(GROWTH * done), 1), MAX_BATCH, images - done))
    return sizes


def is_last_batch(method: ImageLearner | PreLabel, done: int, left: int) -> bool:
    """Tell whether the images that are `left` go in one batch, once so many are `done`."""
    return left <= min(LAST_BATCH * done, MAX_BATCH) and method.wants_one_batch(left)


def observe_images(detector: LearningDetector, images: Ints, transcript: ImageTranscript) -> None:
    """Give the detector the boxes of finished `images`, which are in rising order."""
    boxed = transcript.take(transcript.delivered)
    groups = rows_by_group(images.searchsorted(boxed.dialog), len(images))
    for image, rows in zip(images.tolist(), groups, strict=True):
        detector.observe(image, boxed.boxes[rows], boxed.labels[rows], boxed.drawn[rows])


def annotate_images(
    order: Ints,
    detector: LearningDetector,
    method: ImageLearner | PreLabel,
    annotator_about: Callable[[Candidates, Ints | None], Annotator],
    title: str,
) -> Iterator[ImageBatch]:
    """Yield each batch's dialogs. The detector stays as it is within a batch.

    The annotator is told a batch's candidates, and which of them are an audit's population.
    """
    upcoming, done = track(order.tolist(), title), 0
    for number, usual in enumerate(batch_sizes(len(order))):
        if not (left := len(order) - done):
            break
        size = left if is_last_batch(method, done, left) else usual
        if left >= IMAGES_LEFT * done:
            detector.refit(NEW_BOXES)
        proposed = {image: detector.propose(image) for image in islice(upcoming, size)}
        images = np.sort(list(proposed))
        candidates = Candidates.join([proposed[image] for image in images])

        state = ImageState.start(method.select(candidates), images)
        strategy = method.strategy_for(state, number, size / left)
        audit = strategy.audit if isinstance(strategy, AuditedAgent) else None
        annotator = annotator_about(state.candidates, audit.population if audit else None)
        hold_dialogs(strategy, state, annotator)
        method.observe(strategy, state)
        observe_images(detector, images, state.transcript)
        done += size
        yield ImageBatch(images, candidates, state.transcript, audit.certificate if audit else None)
    next(upcoming, None)  # which takes the bar away
