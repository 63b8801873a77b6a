"""The methods of the every-object experiment. Each has a simulated annotator finish one job."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from iad_cli.agents.images.agent import ImageAgent, MostTimeSaved, PreLabel
from iad_cli.core.arrays import Ints
from iad_cli.core.progress import track
from iad_cli.core.randomness import Stream
from iad_cli.core.records import Dataset
from iad_cli.detectors.base import Request
from iad_cli.detectors.incremental import IncrementalDetector
from iad_cli.detectors.table import open_detector, open_incremental
from iad_cli.detectors.training import CHECKPOINT
from iad_cli.engine.annotations import Rows, has_source
from iad_cli.engine.candidates import Candidates
from iad_cli.engine.dialogs.questions import ACCEPT, DRAW, VERIFY, Questions
from iad_cli.experiments.detect import digest_dataset, open_dataset
from iad_cli.experiments.every_object.settings import ImageJobSettings
from iad_cli.jobs.objects.job import ObjectJob, ObjectParts, whole_images
from iad_cli.jobs.objects.learning_detector import StartingBoxes
from iad_cli.jobs.objects.model_store import ModelStore
from iad_cli.jobs.objects.schedule import batch_sizes
from iad_cli.reporting.every_object import AUTO, BEST_CUT, BOUND, DRAW_ALL, IAD, PRE_LABEL
from iad_cli.simulation.detection_metrics import every_pair
from iad_cli.simulation.driver import annotate, batches
from iad_cli.simulation.misreading import misreading_warnings
from iad_cli.simulation.object_metrics import ideal_annotations
from iad_cli.simulation.people import ImagePerson
from iad_cli.storage.files import digest, digest_path, write_bytes

THRESHOLDS = np.arange(1, 20) / 20
"""The thresholds of which `pre-label best` takes the best."""


@dataclass
class Work:
    """One method's work, a batch at a time.

    Attributes:
        images: Each batch's images.
        rows: Each batch's annotations, by image.
        threshold: The score from which `pre-label best` verified.
    """

    job: ObjectJob | None = None
    images: list[Ints] = field(default_factory=list)
    rows: list[Rows] = field(default_factory=list)
    threshold: float | None = None

    @property
    def all_rows(self) -> Rows:
        return np.concatenate(self.rows)


class Methods:
    """Runs each method on a dataset when it is first wanted. Some come out of another's run.

    Attributes:
        agents: Agents by name, beside those that the settings can name.
    """

    def __init__(self, settings: ImageJobSettings, dataset: Dataset | None = None) -> None:
        self.settings = s = settings
        dataset = dataset or open_dataset(s.dataset, s.cache)
        assert dataset
        self.dataset = dataset
        self.request = Request(every_pair(dataset), s.cache, s.device, False, dataset.numbering)
        self.order = Stream.ORDER.generator(s.seed).permutation(len(dataset.images.names))
        self.agents: dict[str, ImageAgent] = {}
        self._start_notes: tuple[str, ...] = ()
        self._done: dict[str, Work] = {}

    @cached_property
    def detector(self) -> IncrementalDetector:
        return open_incremental(self.settings.learning, self.request)

    def work(self, method: str, precision: float | None = None) -> Work:
        """Return a method's finished work. IAD-Auto needs the `precision`."""
        done = self._done
        if method in done:
            return done[method]
        if method == DRAW_ALL:
            done[method] = self._draw_all()
        elif method in (PRE_LABEL, BEST_CUT):
            done[PRE_LABEL], done[BEST_CUT] = self._pre_label()
        elif method in (IAD, BOUND):
            done[IAD], done[BOUND] = self._learn(MostTimeSaved())
        elif method == AUTO:
            done[method], _ = self._learn(MostTimeSaved(), precision)
        else:
            done[method], _ = self._learn(self.agents.get(method) or self.settings.agent(method))
        return done[method]

    def learners(self) -> dict[str, ObjectJob]:
        """Return the finished jobs in which a detector has learnt, the best method's first."""
        names = dict.fromkeys([IAD, AUTO, PRE_LABEL, *self._done])
        jobs = {name: self._done[name].job for name in names if name in self._done}
        return {name: job for name, job in jobs.items() if job and job.parts.detector}

    def digest_inputs(self) -> str:
        """Digest the truth, and the detections or the checkpoint that the job starts from."""
        given = self.settings.detector
        files = [getattr(given, key) for key in given.FILES]
        contents = [digest_path(Path(file).expanduser()) for file in files if file]
        return digest(digest_dataset(self.dataset), contents)

    @property
    def notes(self) -> list[str]:
        """Sentences on what the detectors have skipped so far."""
        if not self.learners():
            return []
        detector = self.detector
        skipped = detector.note_images("whose objects are all drawn")
        return [*self._start_notes, *detector.notes, *detector.note_training_images(), *skipped]

    def save_detector(self, folder: Path) -> None:
        """Write the detector of the best method that has one, once it has learnt from all boxes."""
        job = next(iter(self.learners().values()), None)
        if job and (checkpoint := job.learner.final_detector()):
            write_bytes(folder / CHECKPOINT, checkpoint.read_bytes())

    def encode_shard(self, shard: int, shards: int) -> int:
        """Cache the features of one part of the images, and return how many there are."""
        images = range(len(self.order))[shard::shards]
        for image in track(images, "Looking at the images"):
            self.detector.precompute(image)
        return len(images)

    def _draw_all(self) -> Work:
        work, person = self._begin(ObjectParts())
        for images in np.split(self.order, np.cumsum(batch_sizes(len(self.order)))[:-1]):
            self._annotate(work, person, np.sort(images))
        return work

    def _pre_label(self) -> tuple[Work, Work]:
        """Try each other threshold on the boxes of the detector that pre-labelling trains."""
        store, trials = ModelStore(), []
        for threshold in THRESHOLDS.tolist():
            trials.append(
                self._begin(ObjectParts(partial(PreLabel, threshold), store=store), threshold)
            )
        work, person = self._begin(self._learning(PreLabel(), ("verify", "draw")))
        for images, found in self._batches(work, person):
            for image, own in zip(images.tolist(), found, strict=True):
                store.put_candidates(image, own)
            for trial in trials:
                self._annotate(*trial, images)
        return work, min((trial for trial, _ in trials), key=lambda t: t.all_rows["seconds"].sum())

    def _learn(self, agent: ImageAgent, precision: float | None = None) -> tuple[Work, Work]:
        """Return an agent's work, and the lower bound for its detector."""
        s, bound = self.settings, Work()
        work, person = self._begin(replace(self._learning(agent, s.questions), precision=precision))
        assert work.job
        work.job.learner.choose_first_images()
        for images, found in self._batches(work, person):
            bound.images.append(images)
            rules = self.dataset, s.alpha, s.times
            bound.rows.append(ideal_annotations(Candidates.join(found), images, *rules))
        return work, bound

    def _learning(self, agent: ImageAgent, questions: Sequence[str]) -> ObjectParts:
        parts = lambda: agent, questions, lambda: self.detector, lambda: self._start
        return ObjectParts(*parts, seed=self.settings.seed)

    def _begin(
        self, parts: ObjectParts, threshold: float | None = None
    ) -> tuple[Work, ImagePerson]:
        s, dataset = self.settings, self.dataset
        job = ObjectJob(
            whole_images(dataset.images, dataset.classes), s.alpha, s.times, self.order, parts
        )
        return Work(job, threshold=threshold), ImagePerson(
            dataset, s.annotator, s.alpha, s.times, s.seed
        )

    def _batches(self, work: Work, person: ImagePerson) -> Iterator[tuple[Ints, list[Candidates]]]:
        """Annotate each batch, and yield its images with their candidates."""
        assert work.job
        for images in batches(work.job):
            self._annotate(work, person, images)
            yield images, list(map(work.job.candidates, images.tolist()))

    def _annotate(self, work: Work, person: ImagePerson, images: Ints) -> None:
        """Annotate a batch, and add the time of changing the action or the class."""
        assert work.job
        annotations = work.job.state.annotations
        first = annotations.size
        annotate(work.job, person, images)
        rows = annotations.table[first:]
        rows = rows[np.argsort(rows["item"], kind="stable")]
        steps, is_unseen = np.arange(len(rows)), has_source(rows, "unasked")
        action = np.select(
            [is_unseen, has_source(rows, "drawn", "finished")], [ACCEPT, DRAW], VERIFY
        )
        named = np.maximum.accumulate(steps * ((rows["label"] >= 0) & ~is_unseen))
        asked = Questions(steps, action, steps)
        rows["seconds"] += self.settings.annotator.switching_seconds(asked, rows["label"][named])
        work.images.append(images)
        work.rows.append(rows)

    @cached_property
    def _start(self) -> StartingBoxes | None:
        if self.settings.start is None:
            return None
        detector, pairs = open_detector(self.settings.start, self.request), self.dataset.pairs
        found = detector.propose()
        present = found.proposals.take(self.request.pairs.find(pairs.image, pairs.label))
        self._start_notes = (*found.notes, *misreading_warnings(self.dataset, detector, present))
        return StartingBoxes(found.proposals.detections(self.request.pairs), len(self.order))
