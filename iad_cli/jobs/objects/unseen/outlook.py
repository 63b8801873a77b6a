"""What an audit is expected to take and to certify, judged by the last batches' scores.

This decides when an audit begins, and forecasts a job's hours. It never enters a certificate.
"""

from dataclasses import dataclass, replace
from math import ceil

import numpy as np

from iad_cli.core.arrays import Floats, Ints
from iad_cli.engine.confidence_sequence import expected_bound
from iad_cli.jobs.objects.schedule import GROWTH, MAX_BATCH
from iad_cli.jobs.objects.scores import THRESHOLDS, USUAL, Scores
from iad_cli.jobs.objects.unseen.certificate import precision_and_recall

STAKE = 0.9
"""Most images have far fewer errors than they might, so a high stake wins soonest."""
MISSED = 3
"""An image is assumed to lack at most this many times the mean number of objects."""
ERROR_DECAY = 0.3
"""The errors fall as this power of the number of finished images."""
SIZES, STARTS = 60, 30
DRAWS, LEVEL = 200, 0.9


@dataclass(frozen=True)
class Position:
    """Where a job stands.

    Attributes:
        seen: The images that people have finished.
        left: The images that are not finished.
        boxes: The boxes of the result.
        errors: (2,) The bounds on the errors of images that have gone unseen.
        risk: The risk that the next audit may take.
        routed: The share of the images that must go to people, for a class that is not found.
    """

    seen: int
    left: int
    boxes: float
    errors: Ints
    risk: float
    routed: float = 0


@dataclass(frozen=True)
class Outlook:
    """The `scores` of the labels at one of the thresholds, carried forward along a power law."""

    scores: Scores
    at: Position
    threshold: int = USUAL
    error_decay: float = ERROR_DECAY
    luck: float = 1

    def with_best_threshold(self, target: tuple[float, float] | None) -> "Outlook":
        """Take the labels whose worse figure is best, against the target. Prefer the usual."""
        allowed = 1 - np.array(target or (0, 0))

        def shortfall(threshold: int) -> float:
            errors = self.scores.errors(threshold).sum(axis=1) + 1
            return float((errors / allowed).max() * (1 + 0.02 * abs(threshold - USUAL)))

        return replace(self, threshold=min(range(len(THRESHOLDS)), key=shortfall))

    @property
    def most_missed(self) -> int:
        """It is no less than an image of the last batch has lacked, unless it had more labels."""
        s, missed = self.scores, self.scores.errors(self.threshold)[1]
        is_telling = (s.trained == s.trained.max()) & (missed > s.labels[:, self.threshold])
        return int(missed[is_telling].max(initial=ceil(MISSED * max(self.objects, 1))))

    @property
    def objects(self) -> float:
        return float(self.scores.objects.sum(axis=1).mean())

    @property
    def pace(self) -> float:
        """The seconds of an image. They hardly fall, as an audit shows frozen labels."""
        return max(float(self.scores.seconds.mean()), 1e-3)

    def errors(self, trained: float) -> Floats:
        """Return the (2, I) errors that a detector would make which has learnt from more images."""
        share = ((self.scores.trained + 1) / (trained + 1)) ** self.error_decay
        return np.asarray(self.scores.errors(self.threshold) * share * self.luck)

    def quality(
        self, wait: float, sampled: Floats | Ints, first: float = 0, gain: float = 1
    ) -> Floats:
        """Return the (2, K) bounds of an audit that begins in `wait` images, with (K,) samples.

        The `first` images go to people, which leaves the share `gain` of the others' errors.
        """
        at, errors = self.at, gain * self.errors(self.at.seen + wait)
        weights = np.maximum(self.scores.labels[:, self.threshold], self.most_missed)
        shares, images = (errors / weights).clip(max=1), max(at.left - wait - first, 1)
        rate, payout = np.average([shares, np.log1p(-STAKE * shares)], 2, weights, keepdims=True)
        bounds = expected_bound(rate, payout, sampled, images, STAKE, at.risk / 2) * weights.mean()
        unseen = np.maximum(images - sampled, 0)
        labels = unseen * max(self.objects + float(np.mean(errors[0] - errors[1])), 0)
        bounds[0] = np.minimum(bounds[0], labels)
        boxes = at.boxes + self.objects * (at.left - unseen) + labels
        return precision_and_recall(boxes, bounds + at.errors[:, None])

    def sample_size(
        self, target: tuple[float, float], wait: float = 0, first: float = 0, gain: float = 1
    ) -> float:
        """Return how many images an audit is expected to take. That may be all."""
        sizes = np.geomspace(1, max(self.at.left - wait - first, 1), SIZES)
        margin = (self.quality(wait, sizes, first, gain) - np.array(target)[:, None]).min(axis=0)
        return float(np.interp(0, np.maximum.accumulate(margin), sizes))

    def waits(self) -> Ints:
        """Return the numbers of images after which the next batches begin, from 0."""
        waits = [0]
        while waits[-1] < self.at.left and len(waits) < STARTS:
            seen = self.at.seen + waits[-1]
            waits.append(waits[-1] + max(min(ceil(GROWTH * seen), MAX_BATCH), waits[-1] // 4, 1))
        return np.array(waits[:-1] or waits)

    def images_to_target(self, target: tuple[float, float]) -> Floats:
        """Return the images that people would still see, if the audit began after each wait."""
        totals = []
        for wait in self.waits().tolist():
            learnt = (self.at.seen / (self.at.seen + wait)) ** self.error_decay
            first = self.at.routed * learnt * (self.at.left - wait)
            totals.append(wait + first + self.sample_size(target, wait, first))
        return np.array(totals)

    def seconds_to_target(self, target: tuple[float, float]) -> float:
        return float(min(self.images_to_target(target).min(), self.at.left) * self.pace)

    def forecast(self, target: tuple[float, float], generator: np.random.Generator) -> Floats:
        """Return the seconds to the target, and the ends of their interval.

        Each draw resamples the scored images, and varies the learning and the audit's luck. In
        every second one, the detector learns the classes that it does not find yet.
        """
        count, draws = len(self.scores.image), []
        for at in [self.at, replace(self.at, routed=0)] * (DRAWS // 2):
            scores = self.scores.take(generator.integers(count, size=count))
            decay, luck = 2 * ERROR_DECAY * generator.random(), generator.lognormal(0, 0.2)
            varied = replace(self, scores=scores, at=at, error_decay=decay, luck=luck)
            draws.append(varied.seconds_to_target(target) * generator.lognormal(0, 0.1))
        return np.quantile(draws, [0.5, (1 - LEVEL) / 2, (1 + LEVEL) / 2])
