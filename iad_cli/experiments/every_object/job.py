"""A dataset as an every-object job, which each method has a simulated annotator finish."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from iad_cli.agents.images.order import varied_order
from iad_cli.agents.images.prelabel import PreLabel
from iad_cli.core.arrays import Ints
from iad_cli.core.progress import track
from iad_cli.core.randomness import Stream
from iad_cli.core.records import Dataset
from iad_cli.detectors.base import Request
from iad_cli.detectors.incremental import IncrementalDetector
from iad_cli.detectors.table import open_detector, open_incremental
from iad_cli.detectors.training import CHECKPOINT
from iad_cli.engine.audit import Certificate
from iad_cli.engine.candidates import Candidates
from iad_cli.engine.dialogs.image_state import ImageState, ImageTranscript
from iad_cli.engine.dialogs.loop import hold_dialogs
from iad_cli.engine.dialogs.questions import ACCEPT
from iad_cli.experiments.detect import digest_dataset, open_dataset
from iad_cli.experiments.every_object.settings import ImageJobSettings
from iad_cli.jobs.objects.image_learner import ImageLearner
from iad_cli.jobs.objects.learning_detector import LearningDetector, StartingBoxes
from iad_cli.jobs.objects.whole_images import ImageBatch, annotate_images, batch_sizes
from iad_cli.reporting.every_object import AUTO, BEST_CUT, BOUND, DRAW_ALL, IAD, PRE_LABEL
from iad_cli.simulation.detection_metrics import every_pair
from iad_cli.simulation.image_annotator import ImageAnnotator
from iad_cli.simulation.misreading import doubt_proposals
from iad_cli.simulation.object_metrics import ideal_dialogs
from iad_cli.storage.files import digest, digest_path, write_bytes

THRESHOLDS = np.arange(1, 20) / 20
"""`pre-label best` takes the best of these."""


@dataclass
class Annotation:
    """This is one method's work on the job, a batch at a time.

    Attributes:
        images: Each is a batch's images.
        certificates: Each is the result of a batch's audit, by the batch's place.
        threshold: This is the score from which pre-labelling verified.
    """

    images: list[Ints] = field(default_factory=list)
    transcripts: list[ImageTranscript] = field(default_factory=list)
    certificates: dict[int, Certificate] = field(default_factory=dict)
    detector: LearningDetector | None = None
    threshold: float | None = None

    @property
    def transcript(self) -> ImageTranscript:
        return ImageTranscript.join(self.transcripts)

    def add(self, images: Ints, transcript: ImageTranscript) -> None:
        self.images.append(images)
        self.transcripts.append(transcript)


class ImageJob:
    """Each method is run when it is first wanted. Some come as a by-product of another."""

    def __init__(self, settings: ImageJobSettings, dataset: Dataset | None = None) -> None:
        self.settings = s = settings
        dataset = dataset or open_dataset(s.dataset, s.cache)
        assert dataset
        self.dataset = dataset
        self.request = Request(every_pair(dataset), s.cache, s.device, False, dataset.numbering)
        self.order = Stream.ORDER.generator(s.seed).permutation(len(dataset.images.names))
        self._start_notes: tuple[str, ...] = ()
        self._done: dict[str, Annotation] = {}

    @cached_property
    def detector(self) -> IncrementalDetector:
        return open_incremental(self.settings.learning, self.request)

    def annotation(self, method: str, precision: float | None = None) -> Annotation:
        """Return a method's finished work. IAD-Auto needs the `precision`."""
        if method not in self._done:
            if method == DRAW_ALL:
                self._done[method] = self._draw_all()
            elif method in (PRE_LABEL, BEST_CUT):
                self._done[PRE_LABEL], self._done[BEST_CUT] = self._pre_label()
            elif method == AUTO:
                self._done[method] = self._learn(AUTO, precision)[0]
            else:
                self._done[IAD], self._done[BOUND] = self._learn(IAD, None)
        return self._done[method]

    def digest_inputs(self) -> str:
        """Digest the truth, and the detections or the checkpoint that the job starts from."""
        given = self.settings.detector
        files = [getattr(given, key) for key in given.FILES]
        contents = [digest_path(Path(file).expanduser()) for file in files if file]
        return digest(digest_dataset(self.dataset), contents)

    @property
    def notes(self) -> list[str]:
        """Say what the detectors have skipped so far."""
        if self._done.keys() <= {DRAW_ALL}:
            return []
        detector = self.detector
        skipped = detector.note_images("whose objects are all drawn")
        return [*self._start_notes, *detector.notes, *detector.note_training_images(), *skipped]

    def save_detector(self, folder: Path) -> None:
        """Write the detector of the best method that has one, once it has learnt from all boxes."""
        works = (self._done[name] for name in (IAD, AUTO, PRE_LABEL) if name in self._done)
        detector = next((work.detector for work in works), None)
        if detector and (checkpoint := detector.finish()):
            write_bytes(folder / CHECKPOINT, checkpoint.read_bytes())

    def encode_shard(self, shard: int, shards: int) -> int:
        """Cache the encodings of one part of the images, and return how many there are."""
        images = range(len(self.order))[shard::shards]
        for image in track(images, "Looking at the images"):
            self.detector.precompute(image)
        return len(images)

    def _draw_all(self) -> Annotation:
        work, annotator = Annotation(), self._annotator()
        for images in np.split(self.order, np.cumsum(batch_sizes(len(self.order)))[:-1]):
            work.add(images, self._hold(PreLabel(), Candidates.none(), images, annotator))
        return work

    def _pre_label(self) -> tuple[Annotation, Annotation]:
        """Each other threshold is tried on the boxes of the detector that pre-labelling trains."""
        work, rule = Annotation(), PreLabel()
        trials = [(Annotation(threshold=t), self._annotator()) for t in THRESHOLDS.tolist()]
        for batch in self._annotate(PRE_LABEL, self.order, rule, work):
            for trial, annotator in trials:
                other = PreLabel(trial.threshold or 0)
                trial.add(
                    batch.images, self._hold(other, batch.candidates, batch.images, annotator)
                )
        return work, min((t for t, _ in trials), key=lambda t: t.transcript.seconds.sum())

    def _learn(self, name: str, precision: float | None) -> tuple[Annotation, Annotation]:
        s, work, bound = self.settings, Annotation(), Annotation()
        learner = ImageLearner(s.alpha, s.costs, s.seed, precision)
        for batch in self._annotate(name, self._varied_order, learner, work):
            rules = self.dataset, s.alpha, s.costs
            bound.add(batch.images, ideal_dialogs(batch.candidates, batch.images, *rules))
        return work, bound

    def _annotate(
        self, name: str, order: Ints, method: ImageLearner | PreLabel, work: Annotation
    ) -> Iterator[ImageBatch]:
        """Yield each batch, once it is added to `work`."""
        work.detector = detector = LearningDetector(self.detector, self._start, self.settings.seed)
        for batch in annotate_images(order, detector, method, self._annotator().about, name):
            if batch.certificate and len(batch.certificate.audited):
                work.certificates[len(work.images)] = batch.certificate
            work.add(batch.images, self._with_switching(batch.transcript))
            yield batch

    def _hold(
        self, rule: PreLabel, candidates: Candidates, images: Ints, annotator: ImageAnnotator
    ) -> ImageTranscript:
        state = ImageState.start(rule.select(candidates), images)
        hold_dialogs(rule, state, annotator.about(state.candidates))
        return self._with_switching(state.transcript)

    def _annotator(self) -> ImageAnnotator:
        s = self.settings
        return ImageAnnotator(self.dataset, s.annotator, s.alpha, s.costs, s.seed)

    def _with_switching(self, transcript: ImageTranscript) -> ImageTranscript:
        """Put the questions image by image, and add the time of changing the action or class."""
        ordered = transcript.take(np.argsort(transcript.dialog, kind="stable"))
        steps = np.arange(len(ordered.dialog))
        named = np.maximum.accumulate(steps * ((ordered.labels >= 0) & (ordered.action != ACCEPT)))
        model, one_each = self.settings.annotator, replace(ordered, dialog=steps)
        switching = model.switching_seconds(one_each, ordered.labels[named])
        return replace(ordered, seconds=ordered.seconds + switching)

    @cached_property
    def _start(self) -> StartingBoxes | None:
        if self.settings.start is None:
            return None
        detector, pairs = open_detector(self.settings.start, self.request), self.dataset.pairs
        found = detector.propose()
        present = found.proposals.take(self.request.pairs.find(pairs.image, pairs.label))
        self._start_notes = (*found.notes, *doubt_proposals(self.dataset, detector, present))
        return StartingBoxes(found.proposals.detections(self.request.pairs), len(self.order))

    @cached_property
    def _varied_order(self) -> Ints:
        return varied_order(self.order, self.detector)
