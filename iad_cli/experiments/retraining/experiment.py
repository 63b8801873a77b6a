"""The retraining experiment: each method has a simulated annotator box the whole dataset."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from iad_cli.agents.table import DRAW_ALL, Method, Role
from iad_cli.core.arrays import Ints
from iad_cli.core.errors import IadError
from iad_cli.core.progress import track
from iad_cli.core.randomness import Stream
from iad_cli.core.records import Collected, Dataset, Objects, Proposals
from iad_cli.datasets.formats.coco import write_coco
from iad_cli.datasets.formats.voc import write_voc
from iad_cli.detectors.training import CHECKPOINT
from iad_cli.engine.annotations import KEPT, REFUSED
from iad_cli.engine.audit import Certificate
from iad_cli.engine.dialogs.questions import ADJUST
from iad_cli.engine.dialogs.series import Series, build_series
from iad_cli.engine.job import Items
from iad_cli.engine.times import Times
from iad_cli.experiments.detect import digest_dataset, open_dataset, request_for
from iad_cli.experiments.retraining.held_out import open_test_set, score_detector
from iad_cli.experiments.retraining.settings import RetrainSettings
from iad_cli.experiments.retraining.tally import Tally
from iad_cli.experiments.settings import to_keys
from iad_cli.jobs.pairs.batch import Batch, collect, split_batches
from iad_cli.jobs.pairs.horizontal import verify_horizontally
from iad_cli.jobs.pairs.improving_detector import ImprovingDetector, for_all_pairs
from iad_cli.jobs.pairs.job import PairJob, PairParts
from iad_cli.jobs.pairs.transcript import to_transcript
from iad_cli.reporting.retraining import (
    ALL_TRUE,
    DRAW_EACH,
    HORIZONTAL,
    ONE_TRUE,
    RetrainRun,
    write_retrain_run,
)
from iad_cli.simulation.annotator import Drawings, Judgements, SimulatedAnnotator, Truth
from iad_cli.simulation.driver import annotate, batches
from iad_cli.simulation.misreading import misreading_warnings
from iad_cli.simulation.people import PairPerson
from iad_cli.storage.files import digest, replace_folder, write_bytes


class Retraining:
    def __init__(self, settings: RetrainSettings) -> None:
        if (
            dataset := open_dataset(settings.dataset, settings.cache, prefers_trainval=True)
        ) is None:
            raise IadError(
                "Training a detector needs the images, and drawing needs the true boxes. Set"
                " dataset.path, or dataset.download=true for VOC 2007."
            )
        self.settings, self.dataset, self.truth = settings, dataset, Truth(dataset)
        request, seed = request_for(dataset, settings), settings.seed
        self.detector = ImprovingDetector(settings.detector, settings.trainable, request, seed)
        # Whatever the method, the same object of a pair is drawn, and in the same way.
        self.objects = self.truth.pick_objects(generator := Stream.DRAW.generator(seed))
        drawings = Drawings.sample(settings.annotator, self.objects, generator)
        self.drawings = drawings.inside(dataset.pairs.sizes)
        self.notes: list[str] = []

    @cached_property
    def test(self) -> Dataset | None:
        s = self.settings
        wanted = s.retrain.map and s.trainable
        return open_test_set(s.test, s.dataset, self.dataset, s.cache) if wanted else None

    @cached_property
    def _first_notes(self) -> list[str]:
        detector, found = self.detector.first, self.detector.initial
        return [*found.notes, *misreading_warnings(self.dataset, detector, found.proposals)]

    def annotate(self, name: str) -> Iterator[Batch]:
        """If the agent or the detector learns, the first batch of a vertical method is drawn."""
        s, pairs, method = self.settings, self.dataset.pairs, self.settings.methods()[name]
        if name == HORIZONTAL:
            self.notes = self._first_notes
            yield from verify_horizontally(len(pairs), s.retrain.rounds, self._prepare, s.nms)
            return
        job = self._job(method, name not in (DRAW_EACH, DRAW_ALL))
        edits = method.role is Role.BASELINE
        annotations = job.state.annotations
        for number, batch in enumerate(batches(job)):
            found = for_all_pairs(job.model.proposals.take(batch), batch, len(pairs))
            annotator = self._annotator(found, annotations.finished_count)
            annotate(job, PairPerson(annotator, job.times, edits), batch)
            rows = annotations.rows(*KEPT, *REFUSED)
            transcript = to_transcript(rows[job.group[rows["item"]] == number])
            action = np.where(transcript.shown & edits, ADJUST, transcript.action)
            certificate = _certificate(job, number) if method.precision and number else None
            yield Batch(replace(transcript, action=action), certificate)

    def _job(self, method: Method, needs_proposals: bool) -> PairJob:
        s, pairs = self.settings, self.dataset.pairs
        self.notes = self._first_notes if needs_proposals else self.notes
        parts = PairParts(
            lambda: method,
            split_batches(pairs.image, s.retrain.batches, Stream.BATCHES.generator(s.seed)),
            s.nms,
            s.seed,
            None if needs_proposals else Proposals.none(len(pairs)),
            lambda: self.detector,
            retrains=needs_proposals and s.trainable is not None,
            draws_first_batch=s.trainable is not None,
            switch_seconds=s.annotator.action_switch_seconds,
        )
        return PairJob(
            Items(**vars(pairs)), s.alpha, Times(s.verify_seconds, s.draw_seconds), parts
        )

    def run(self, folder: Path, tell: Callable[[str], None]) -> RetrainRun:
        """Run every method, score the detectors that their boxes train, and store it all."""
        s = self.settings
        training = self.detector.training
        tally = Tally(self.settings, self.dataset, self.truth)
        boxes = {}
        for name in track(list(s.methods()), "Annotating by each method"):
            done = []
            for batch in self.annotate(name):
                done.append(batch)
                tell(tally.add(name, batch))
            boxes[name] = collect(done)

        vertical = {n: b for n, b in boxes.items() if n not in (DRAW_EACH, DRAW_ALL, HORIZONTAL)}
        first = self.detector.first
        run = RetrainRun(
            folder=folder,
            settings=to_keys(s),
            inputs=digest(digest_dataset(self.dataset), first.fingerprint()),
            dataset=self.dataset.name,
            detector=s.detector.name or first.name,
            results=pd.DataFrame(tally.rows),
            quality=tally.quality(),
            scores=self._score(vertical, tell),
        )
        checkpoint = (
            training.train(next(iter(vertical.values()))) if training and vertical else None
        )
        write_retrain_run(run, pd.DataFrame(tally.audits) if tally.audits else None)
        self._save(folder, boxes, checkpoint)
        return run

    def _prepare(self, collected: Collected, batch: Ints) -> tuple[Series, SimulatedAnnotator]:
        annotator = self._annotator(self.detector.propose(collected, batch), len(collected.pair))
        return annotator.series, annotator

    def _annotator(self, proposals: Proposals, boxes: int) -> SimulatedAnnotator:
        """Return the annotator for the batch that has these proposals, after this many `boxes`."""
        s, pairs = self.settings, self.dataset.pairs
        series = build_series(proposals, pairs.sizes, pairs.label, s.nms)
        overlap = self.truth.proposal_iou(proposals)
        generator = Stream.ANNOTATOR.generator(s.seed, boxes)
        judgements = Judgements.sample(s.annotator, proposals, overlap, series, generator)
        rules = s.alpha, s.costs, s.annotator.adjust_seconds
        return SimulatedAnnotator(series, judgements, self.drawings, *rules)

    def _score(
        self, boxes: dict[str, Collected], tell: Callable[[str], None]
    ) -> pd.DataFrame | None:
        test, training = self.test, self.detector.training
        if test is None or training is None or not boxes:
            return None
        one_each = Collected(np.arange(len(self.objects)), self.objects)
        rows = []
        trained = boxes | {ONE_TRUE: one_each, ALL_TRUE: self.dataset.truth}
        for name, collected in track(list(trained.items()), "Training and scoring detectors"):
            score = score_detector(training, collected, test)
            rows.append([name, self.settings.seed, test.name, len(test.images.names), score])
            tell(f"Trained on {name}: mAP {score:.3f}")
        return pd.DataFrame(rows, columns=["boxes", "seed", "test_set", "test_images", "map"])

    def _save(self, folder: Path, boxes: dict[str, Collected], checkpoint: Path | None) -> None:
        pairs = self.dataset.pairs
        images = replace(pairs.images, folder=None)  # or the VOC writer would copy them
        with replace_folder(folder / "boxes") as new:
            for method, found in boxes.items():
                no, pair = np.zeros(len(found.pair), dtype=bool), found.pair
                objects = Objects(pairs.image[pair], pairs.label[pair], found.boxes, no, no)
                collected = Dataset(
                    method, images, pairs.classes, objects, ids=self.dataset.ids.take(None, [])
                )
                name = re.sub(r"[^\w-]", "_", method.lower().replace("*", "-all-"))
                write_coco(collected, new / f"{name}.json")
                write_voc(collected, new / name)
        if checkpoint:
            write_bytes(folder / CHECKPOINT, checkpoint.read_bytes())
        else:
            (folder / CHECKPOINT).unlink(missing_ok=True)


def _certificate(job: PairJob, batch: int) -> Certificate:
    """Return the result of a batch's audit, in pairs. Without an audit it is empty."""
    for audit in job.state.audits:
        if audit.plan.batch == batch and (found := audit.certificate):
            return replace(
                found, audited=audit.items[found.audited], unseen=audit.items[found.unseen]
            )
    return Certificate(np.zeros(0, dtype=int), 0, np.zeros(0, dtype=int), 0, False)
