"""The methods of the every-object experiment. Each has a simulated annotator finish one job."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
from msgspec import structs

from iad_cli.agents.images.agent import (
    NMS,
    THRESHOLD,
    ImageAgent,
    PreLabel,
    ReviewAll,
    VerifyAll,
)
from iad_cli.core.arrays import Ints
from iad_cli.core.clips import Clips
from iad_cli.core.errors import IadError
from iad_cli.core.names import match_images
from iad_cli.core.progress import track
from iad_cli.core.randomness import Stream
from iad_cli.core.records import Dataset
from iad_cli.datasets.notes import name_notes
from iad_cli.detectors.base import Request
from iad_cli.detectors.incremental import IncrementalDetector
from iad_cli.detectors.table import open_detector, open_incremental
from iad_cli.detectors.training import CHECKPOINT
from iad_cli.engine.annotations import has_source
from iad_cli.engine.candidates import Candidates
from iad_cli.engine.log import CheckPlan
from iad_cli.experiments.detect import digest_dataset, open_dataset
from iad_cli.experiments.every_object.recording import Recording
from iad_cli.experiments.every_object.settings import ImageJobSettings
from iad_cli.experiments.every_object.work import Work
from iad_cli.jobs.objects.checking_job import CheckingJob
from iad_cli.jobs.objects.existing.labels import ExistingLabels, tell_empty
from iad_cli.jobs.objects.job import ObjectJob, ObjectParts, whole_images
from iad_cli.jobs.objects.learning_detector import StartingBoxes
from iad_cli.jobs.objects.schedule import batch_sizes
from iad_cli.reporting.every_object import AUTO, BEST_CUT, BOUND, DRAW_ALL, EDITOR, IAD, PRE_LABEL
from iad_cli.simulation.detection_metrics import every_pair
from iad_cli.simulation.driver import batches
from iad_cli.simulation.image_person import ImagePerson
from iad_cli.simulation.misreading import misreading_warnings
from iad_cli.simulation.object_metrics import ideal_annotations
from iad_cli.storage.files import digest, digest_path, write_bytes

THRESHOLDS = np.arange(1, 21) / 20
"""The thresholds of which `pre-label best` and `editor` take the best. At 1, no box is shown."""
SLOWER = 0.02
"""The search goes up and down from the middle, until the time rises this much above the best."""
EDITOR_NMS = 0.3, 0.5, 0.15
"""The editor takes the best of these IoUs for suppression too."""
VERIFYING, REVIEWING = ("verify", "draw"), ("review", "draw")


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
        self._notes: list[str] = []
        self._done: dict[str, Work] = {}

    @cached_property
    def detector(self) -> IncrementalDetector:
        assert self.settings.learning
        return open_incremental(self.settings.learning, self.request)

    @cached_property
    def existing(self) -> ExistingLabels:
        """The labels that every method starts from. A caller may set others."""
        s, images = self.settings.existing, self.dataset.images
        if not s.path:
            return ExistingLabels()
        given = s.load(images.folder)
        index = match_images(given.images.names, images.names)
        labels, _ = ExistingLabels.match(given, index, images, self.dataset.classes, s.empty)
        if not labels:
            raise IadError(f"{s.path} labels none of the images of {self.dataset.name}.")
        others = [name for name, place in zip(given.images.names, index, strict=True) if place < 0]
        self._notes += [*given.notes, *tell_empty(labels, int((index >= 0).sum()), s)]
        self._notes += name_notes({f"Images of {s.path} that the dataset lacks, left out": others})
        return labels

    def work(self, method: str) -> Work:
        """Return a method's finished work."""
        s, done = self.settings, self._done
        if method in done:
            return done[method]
        if method == DRAW_ALL:
            work = self._play(ObjectParts(), (self._replayed or self).order)
        elif method == PRE_LABEL:
            work = self._learn(ObjectParts(PreLabel, VERIFYING), is_ordered=False)
        elif method == BEST_CUT:
            parts = ObjectParts(VerifyAll, VERIFYING)
            work = self._best_in_hindsight(parts, self.recording(PRE_LABEL), [NMS])
        elif method == EDITOR and s.existing.check:
            work = self._review_existing()
        elif method == EDITOR:
            parts = ObjectParts(ReviewAll, REVIEWING)
            work = self._best_in_hindsight(parts, self.recording(IAD), EDITOR_NMS)
        elif method == BOUND:
            work = self._lower_bound(self.recording(IAD))
        elif method in (IAD, AUTO):
            work = self._learn(self._auto if method == AUTO else ObjectParts(questions=s.questions))
        else:
            agent = self.agents.get(method) or s.agent(method)
            work = self._learn(ObjectParts(lambda: agent, s.questions))
        return done.setdefault(method, work)

    def recording(self, method: str) -> Recording:
        """Return the candidates of a method's detector, or else those that are replayed."""
        if self._replayed:
            return self._replayed
        work = self.work(method)
        sorted_by_image = [work.candidates[image] for image in sorted(work.candidates)]
        return Recording(np.concatenate(work.images), Candidates.join(sorted_by_image))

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
        contents += map(digest, self.existing.to_tensors().values() if self.existing else ())
        return digest(digest_dataset(self.dataset), contents)

    @property
    def notes(self) -> list[str]:
        """Sentences on what the detectors have skipped so far."""
        if not self.learners():
            return self._notes
        detector = self.detector
        skipped = detector.note_images("which get no proposals")
        return [*self._notes, *detector.notes, *detector.note_training_images(), *skipped]

    def save_detector(self, folder: Path) -> None:
        """Write the detector of the best method that has one, once it has learnt from all boxes."""
        job = next(iter(self.learners().values()), None)
        if job and (checkpoint := job.learner.final_detector()):
            write_bytes(folder / CHECKPOINT, checkpoint.read_bytes())

    def save_recording(self, folder: Path) -> None:
        """Write the candidates of `IAD`'s own detector, if there was one."""
        if IAD in self.learners():
            self.recording(IAD).write(folder, digest_dataset(self.dataset))

    def encode_shard(self, shard: int, shards: int) -> int:
        """Cache the features of one part of the images, and return how many there are."""
        images = range(len(self.order))[shard::shards]
        for image in track(images, "Looking at the images"):
            self.detector.precompute(image)
        return len(images)

    def label_shard(self, shard: int, shards: int) -> int:
        """Run IAD-Auto up to its first audit, and cache one part of the remaining candidates."""
        work, person = self._begin_learning(self._auto)
        job = work.job
        assert job
        while job.pending().any() or job.learn_step():
            while not job.learner.planner.is_labelling and job.learn_step():
                pass
            if job.learner.planner.is_labelling:
                break
            work.annotate(person, job.batch())
        return job.learner.planner.label_shard(shard, shards)

    def begin_check(self) -> CheckingJob:
        """Return IAD's job before anything is learnt or asked."""
        job = self._begin_learning(ObjectParts(questions=self.settings.questions))[0].job
        assert isinstance(job, CheckingJob)
        return job

    @property
    def _auto(self) -> ObjectParts:
        s = self.settings
        return ObjectParts(questions=s.questions, precision=s.box_precision, goal=s.goal)

    def _learn(self, parts: ObjectParts, is_ordered: bool = True) -> Work:
        """Return the work on a job that learns."""
        work, person = self._begin_learning(parts, is_ordered)
        assert work.job
        for images in batches(work.job):
            work.annotate(person, images)
            work.candidates |= {image: work.job.candidates(image) for image in images.tolist()}
        if parts.goal:
            work.job.learn()  # a budget may have ended before any audit
            work.job.settle()
            work.add_unseen()
        work.add_existing()
        work.candidates |= {i: work.job.candidates(i) for i in self.existing.images.tolist()}
        return work

    def _begin_learning(
        self, parts: ObjectParts, is_ordered: bool = True
    ) -> tuple[Work, ImagePerson]:
        """If a job `is_ordered`, typical images go first."""
        checks = self.settings.existing.check
        if replayed := self._replayed:
            return self._begin(replace(parts, store=replayed.store()), replayed.order, checks)
        detector = (lambda: self.detector) if self.settings.learning else None
        clips = Clips.of(self.dataset.images.names, self.settings.video.frames)
        parts = replace(parts, detector=detector, start=lambda: self._start, clips=clips)
        work, person = self._begin(parts, self.order, checks)
        assert work.job
        if is_ordered and detector:
            work.job.learner.choose_first_images()
        return work, person

    def _play(self, parts: ObjectParts, order: Ints) -> Work:
        """Return the work on a job that learns nothing."""
        work, person = self._begin(parts, order)
        assert work.job
        for images in _in_batches(order[~work.job.given[order]]):
            work.annotate(person, images)
        work.add_existing()
        return work

    def _review_existing(self) -> Work:
        """Return the work of reviewing every existing label on its image, and drawing the rest."""
        work, person = self._begin(ObjectParts(ReviewAll, REVIEWING), self.order, checks=True)
        assert work.job
        images, states = self.existing.images.tolist(), work.job.state.annotations.state
        shown = [structs.replace(a.proposal, item=i) for i in images for a in states(i).boxes]
        work.job.apply(CheckPlan(0, images, images, shown, [0] * len(shown)))
        work.job.settle()
        for batch in (self.existing.images, *_in_batches(self.order[~work.job.given[self.order]])):
            work.annotate(person, batch)
        work.add_existing()
        return work

    def _best_in_hindsight(
        self, parts: ObjectParts, recording: Recording, suppressions: Sequence[float]
    ) -> Work:
        """Return the quickest work on the candidates from some score on, after suppression."""
        best = None
        middle = int(THRESHOLDS.searchsorted(THRESHOLD))
        for nms in suppressions:
            found = recording.candidates.suppressed(nms)
            for thresholds in (THRESHOLDS[middle:], THRESHOLDS[:middle][::-1]):
                last = np.inf
                for threshold in thresholds.tolist():
                    is_shown = (found.scores >= threshold) & (threshold < 1)
                    shown = Recording(recording.order, found.take(is_shown))
                    work = self._play(replace(parts, store=shown.store()), shown.order)
                    if best is None or work.seconds < best.seconds:
                        best = replace(work, threshold=threshold)
                    if work.seconds > max(last, (1 + SLOWER) * best.seconds):
                        break
                    last = work.seconds
        assert best
        return best

    def _lower_bound(self, recording: Recording) -> Work:
        s, (work, _), order = self.settings, self._begin(ObjectParts(), self.order), recording.order
        work.add_existing()
        for images in _in_batches(order[~np.isin(order, self.existing.images)]):
            rows = ideal_annotations(recording.of(images), images, self.dataset, s.alpha, s.times)
            counted = {"verifications": "verified", "drawn": "drawn", "scans": "finished"}
            work.actions.append(
                Counter({k: int(has_source(rows, v).sum()) for k, v in counted.items()})
            )
            work.images.append(images)
            work.rows.append(rows)
        return work

    def _begin(
        self, parts: ObjectParts, order: Ints, checks: bool = False
    ) -> tuple[Work, ImagePerson]:
        s, dataset = self.settings, self.dataset
        # In a check, drawing all means drawing again.
        existing = self.existing if checks or not s.existing.check else ExistingLabels()
        parts = replace(parts, seed=s.seed, errors=s.errors, existing=existing)
        job = (CheckingJob if checks else ObjectJob)(
            whole_images(dataset.images, dataset.classes), s.alpha, s.times, order, parts
        )
        for step in existing.steps(are_trusted=not checks):
            job.apply(step)
        return Work(job), ImagePerson(dataset, s.annotator, s.alpha, s.times, s.seed, job.preview)

    @cached_property
    def _replayed(self) -> Recording | None:
        run = self.settings.replay
        return Recording.read(run, digest_dataset(self.dataset)) if run else None

    @cached_property
    def _start(self) -> StartingBoxes | None:
        if self.settings.start is None:
            return None
        detector, pairs = open_detector(self.settings.start, self.request), self.dataset.pairs
        found = detector.propose()
        present = found.proposals.take(self.request.pairs.find(pairs.image, pairs.label))
        self._notes += [*found.notes, *misreading_warnings(self.dataset, detector, present)]
        return StartingBoxes(found.proposals.detections(self.request.pairs), len(self.order))


def _in_batches(order: Ints) -> list[Ints]:
    return list(map(np.sort, np.split(order, np.cumsum(batch_sizes(len(order)), dtype=int))[:-1]))
