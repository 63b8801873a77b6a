"""The learner's part: it decides when to audit, labels the remaining images, and plans the audit.

Those images are in the model store until the plan is made, and each chunk's candidates are cached.
So a learner that was killed goes on where it was, and other processes can take shards.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from math import ceil

import numpy as np

from iad_cli.agents.auto import RISK
from iad_cli.core.arrays import Bools, Columns, Floats, Ints
from iad_cli.core.progress import track
from iad_cli.core.randomness import Stream
from iad_cli.engine.candidates import Candidates
from iad_cli.engine.confidence_sequence import risk_of_attempt, sampling_order
from iad_cli.engine.log import LABEL, ImageAuditPlan
from iad_cli.jobs.objects.batch_history import BatchHistory
from iad_cli.jobs.objects.learning_detector import LearningDetector
from iad_cli.jobs.objects.model_store import ModelStore
from iad_cli.jobs.objects.scores import THRESHOLDS, RankedBoxes, Scores
from iad_cli.jobs.objects.unseen.certificate import untouched
from iad_cli.jobs.objects.unseen.delivery import Delivery
from iad_cli.jobs.objects.unseen.outlook import STAKE, Outlook, Position
from iad_cli.jobs.objects.unseen.projection import MIN_SAMPLE
from iad_cli.jobs.objects.unseen.rare_classes import RareClass, find_rare_classes

CHUNK = 25
MIN_SCORED = 10
"""The detector is scored on this many images before an audit is considered, or hours forecast."""
MIN_UNSEEN = 0.03
"""An audit must promise to leave this share of the remaining images unseen."""
PATIENCE, AFTER_FAILURE = 2, 0.25
"""An audit may take twice its expected sample. A quarter as many go to people before the next."""


@dataclass(frozen=True)
class _Labelled(Columns):
    """N images with their numbers of `labels`, and (N, R) `signals` for the rare classes."""

    image: Ints
    labels: Ints
    uncertainty: Floats
    signals: Floats


class AuditPlanner:
    def __init__(
        self,
        delivery: Delivery,
        store: ModelStore,
        detector: LearningDetector,
        seed: int,
        with_carried: Callable[[int, Candidates], Candidates],
    ) -> None:
        self._with_carried = with_carried
        self.delivery, self.store, self.detector, self.seed = delivery, store, detector, seed
        self.job, self.goal = delivery.job, delivery.goal
        self._labelling: Iterator[object] | None = None
        self._considered: object = None

    @property
    def is_labelling(self) -> bool:
        """Whether the detector must stay as it is, for its cached candidates to be of use."""
        return bool(len(self.store.model.to_label))

    def step(self, history: BatchHistory, batch: int) -> bool:
        """Do a piece of the work, and tell whether there was any."""
        model, delivery = self.store.model, self.delivery
        if model.image_audit and not delivery.begin(model.image_audit):
            self.store.update(image_audit=None)
        if not (self.goal and history.scores) or self.store.model.image_audit:
            return False
        if self.is_labelling:
            self._labelling = self._labelling or self._label(history)
            if next(self._labelling, None) is None:
                self._labelling = None
            return True
        if self._considered == (moment := (batch, delivery.is_spent)):
            return False
        self._considered, images = moment, untouched(self.job.order, self.job.state.annotations)
        audit = delivery.waiting if delivery.is_spent else delivery.open
        is_over = self.job.state.summary.is_out_of_budget
        if audit or is_over or not (len(images) and self.detector.is_trained):
            return False
        outlook, _ = self.outlook(history, self.goal.target)
        self._forecast(outlook)
        if is_due := delivery.is_spent or self._is_due(outlook):
            self.store.update(to_label=np.sort(images))
        return is_due

    def start_again(self) -> None:
        """Drop the labels so far, as their detector is discarded."""
        self._labelling = self._considered = None
        self.store.update(to_label=self.store.model.to_label[:0], image_audit=None)

    def label_shard(self, shard: int, shards: int) -> int:
        """Cache the candidates of one part of the images to be labelled, and count those."""
        chunks = self._chunks()[shard::shards]
        for images in track(chunks, "Labelling the remaining images"):
            self.detector.propose_chunk(images)
        return sum(map(len, chunks))

    def outlook(
        self, history: BatchHistory, target: tuple[float, float] | None
    ) -> tuple[Outlook, list[RareClass]]:
        annotations = self.job.state.annotations
        scores, standing = Scores.join(history.scores), self.delivery.certificate()
        appearance = self.detector.detector.appearance
        rare = find_rare_classes(scores, annotations, appearance, target[1]) if target else []
        position = Position(
            seen=max(int(annotations.completed.sum()), 1),
            left=len(self.job.items) - annotations.finished_count,
            boxes=int(standing.boxes.sum()),
            errors=standing.errors,
            risk=risk_of_attempt(RISK, len(self.job.state.summary.image_audits)),
            routed=1 - float(np.prod([1 - each.share for each in rare])),
        )
        return Outlook(scores, position).with_best_threshold(target), rare

    def _forecast(self, outlook: Outlook) -> None:
        if self.goal.target and len(outlook.scores.image) >= MIN_SCORED:
            spent = self.job.state.summary.time.total
            left = outlook.forecast(self.goal.target, Stream.INTERVALS.generator(self.seed))
            hours = (np.r_[spent, spent + left] / 3600).tolist()
            self.store.update(forecasts=[*self.store.model.forecasts, hours])

    def _affordable(self, outlook: Outlook) -> float:
        """Return how many more images the budget is expected to pay for."""
        return max(self.delivery.seconds_left, 0) / outlook.pace

    def _aims_at_target(self, outlook: Outlook) -> bool:
        target, affordable = self.goal.target, self._affordable(outlook)
        return target is not None and bool(outlook.images_to_target(target).min() <= affordable)

    def _is_due(self, outlook: Outlook) -> bool:
        """Tell whether to begin now is best. A budget's first half is for the detector."""
        affordable, waits, left = self._affordable(outlook), outlook.waits(), outlook.at.left
        if self.goal.target and self._aims_at_target(outlook):
            totals = outlook.images_to_target(self.goal.target)
            is_best = totals.argmin() == 0 and totals[0] < (1 - MIN_UNSEEN) * left
            return bool(is_best) and len(outlook.scores.image) >= MIN_SCORED
        if affordable >= left:
            return False
        waits = waits[waits <= affordable]
        bounds = [outlook.quality(w, np.array([affordable - w])).min() for w in waits.tolist()]
        is_late = self.delivery.seconds_left <= self.goal.seconds / 2
        return len(waits) == 1 or (is_late and bounds[0] > max(bounds[1:]))

    def _chunks(self) -> list[Ints]:
        images = self.store.model.to_label
        return np.split(images, range(CHUNK, len(images), CHUNK)) if len(images) else []

    def _label(self, history: BatchHistory) -> Iterator[object]:
        """Label a chunk at each step, and then store the plan. Only the labels stay in memory."""
        (outlook, rare), model = self.outlook(history, self.goal.target), history.fit()
        chunks, classes, total = (
            self._chunks(),
            len(self.job.items.classes),
            self.store.model.to_label,
        )
        labels, parts = [np.zeros(0, LABEL)], []
        for done, images in enumerate(
            chunks if self.job.is_live else track(chunks, "Labelling the remaining images")
        ):
            self.job.report(f"labelling the remaining images: {done * CHUNK:,} of {len(total):,}")
            rows = []
            for image, detected, appearance in self.detector.propose_chunk(images):
                ranked = RankedBoxes.of(found := self._with_carried(image, detected), model)
                own = found.take(ranked.rows[ranked.probability >= THRESHOLDS[outlook.threshold]])
                labels.append(np.rec.fromarrays([own.image, own.labels, own.boxes], dtype=LABEL))
                seen = ranked.likeliest(classes)[None], appearance[None]
                signals = [each.signal(*seen)[0] for each in rare]
                rows.append((image, len(own.labels), ranked.uncertainty, signals))
            if rows:
                parts.append(_Labelled(*map(np.array, zip(*rows, strict=True))))
            labels = [np.concatenate(labels)] if done % CHUNK == 0 else labels
            yield done
        plan = None
        if parts:
            labelled = _Labelled.join(parts)
            plan = self._plan(outlook, rare, labelled, np.concatenate(labels).tobytes())
        self.store.update(to_label=total[:0], image_audit=plan)
        if not self.job.is_live:
            self.job.settle()

    def _plan(
        self, outlook: Outlook, rare: list[RareClass], labelled: _Labelled, labels: bytes
    ) -> ImageAuditPlan:
        number, most_missed = len(self.job.state.summary.image_audits), outlook.most_missed
        is_first, longest = np.zeros(len(labelled.image), dtype=bool), len(labelled.image)
        if self.goal.target and self._aims_at_target(outlook):
            for each, signal in zip(rare, labelled.signals.T, strict=True):
                is_first |= each.likely(signal)
            is_retry = bool(self.delivery.waiting)
            is_first, size = _worst_images(outlook, self.goal.target, labelled, is_first, is_retry)
            # An audit that fails must leave a budget enough for the next.
            if (PATIENCE + 1) * size + is_first.sum() <= self._affordable(outlook):
                longest = ceil(max(PATIENCE * size, size + MIN_SAMPLE))
        sampled = labelled.take(~is_first)
        generator = Stream.AUDIT.generator(self.seed, number)
        items = sampled.image[sampling_order(np.maximum(sampled.labels, most_missed), generator)]
        first = labelled.image[is_first].tolist()
        rules = len(self.job.items.classes), most_missed, longest, STAKE, outlook.at.risk
        return ImageAuditPlan(number, items.tolist(), first, labels, *rules)


def _worst_images(
    outlook: Outlook, target: tuple[float, float], images: _Labelled, first: Bools, is_retry: bool
) -> tuple[Bools, float]:
    """Add the images that seem worst to the `first`, as far as that shortens the work.

    Return them, and the expected sample of the others.
    """
    from scipy.optimize import nnls

    def features(each: Scores | _Labelled, labels: Ints) -> Floats:
        return np.stack([np.ones(len(labels)), labels, each.uncertainty], axis=1)

    scores, rest = outlook.scores, np.flatnonzero(~first)
    known = features(scores, scores.labels[:, outlook.threshold])
    errors, seconds = (
        features(images, images.labels)[rest] @ nnls(known, values)[0] + 1e-9
        for values in (outlook.errors(outlook.at.seen).sum(axis=0), scores.seconds)
    )
    ranked = np.argsort(-errors / seconds, kind="stable")
    outlook = replace(outlook, at=replace(outlook.at, left=len(first)))

    def size(count: int) -> float:
        gain = errors[ranked[count:]].mean() / errors.mean() if count < len(rest) else 1
        return outlook.sample_size(target, 0, first.sum() + count, gain)

    def cost(count: int) -> float:
        return float(seconds[ranked[:count]].sum() + size(count) * seconds[ranked[count:]].mean())

    least = is_retry * min(int(AFTER_FAILURE * size(0)), len(rest) // 2)
    counts = np.geomspace(least + 1, len(rest) // 2 + 1, 12).astype(int) - 1
    count = min(counts.tolist(), key=cost) if len(rest) else 0
    return first | np.isin(np.arange(len(first)), rest[ranked[:count]]), size(count)
