"""The retraining experiment: each method has a simulated annotator box the whole dataset."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import pandas as pd

from iad_cli.agents.table import DRAW_ALL
from iad_cli.core.arrays import Ints
from iad_cli.core.errors import IadError
from iad_cli.core.progress import track
from iad_cli.core.randomness import Stream
from iad_cli.core.records import Collected, Dataset, Objects, Proposals
from iad_cli.datasets.formats.coco import write_coco
from iad_cli.datasets.formats.voc import write_voc
from iad_cli.detectors.training import CHECKPOINT
from iad_cli.engine.dialogs.series import Series, build_series
from iad_cli.experiments.detect import digest_dataset, open_dataset, request_for
from iad_cli.experiments.retraining.held_out import open_test_set, score_detector
from iad_cli.experiments.retraining.settings import RetrainSettings
from iad_cli.experiments.retraining.tally import Tally
from iad_cli.experiments.settings import to_keys
from iad_cli.jobs.pairs.batch import Batch, collect, split_batches
from iad_cli.jobs.pairs.horizontal import verify_horizontally
from iad_cli.jobs.pairs.improving_detector import ImprovingDetector
from iad_cli.jobs.pairs.learner import Learner
from iad_cli.jobs.pairs.vertical import annotate_vertically
from iad_cli.reporting.retraining import (
    ALL_TRUE,
    DRAW_EACH,
    HORIZONTAL,
    ONE_TRUE,
    RetrainRun,
    write_retrain_run,
)
from iad_cli.simulation.annotator import Drawings, Judgements, SimulatedAnnotator, Truth
from iad_cli.simulation.misreading import doubt_proposals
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
        return [*found.notes, *doubt_proposals(self.dataset, detector, found.proposals)]

    def annotate(self, name: str) -> Iterator[Batch]:
        """If the agent or the detector learns, the first batch of a vertical method is drawn."""
        s, pairs, method = self.settings, self.dataset.pairs, self.settings.methods()[name]
        prepare = partial(self._prepare, name not in (DRAW_EACH, DRAW_ALL))
        if name == HORIZONTAL:
            return verify_horizontally(len(pairs), s.retrain.rounds, prepare, s.nms)
        learner = Learner(
            method,
            pairs.image,
            len(pairs.classes),
            s.costs,
            (s.seed,),
            s.annotator.action_switch_seconds,
            alpha=s.alpha,
            forgets=s.trainable is not None,
            strategy=None if method.learns or s.trainable else method.part,
        )
        batches = split_batches(pairs.image, s.retrain.batches, Stream.BATCHES.generator(s.seed))
        return annotate_vertically(batches, prepare, learner)

    def run(self, folder: Path, tell: Callable[[str], None]) -> RetrainRun:
        """Run every method, score the detectors that their boxes train, and store it all."""
        s, training, tally = (
            self.settings,
            self.detector.training,
            Tally(self.settings, self.dataset, self.truth),
        )
        boxes = {}
        for name in track(list(s.methods()), "Annotating by each method"):
            batches = []
            for batch in self.annotate(name):
                batches.append(batch)
                tell(tally.add(name, batch))
            boxes[name] = collect(batches)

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

    def _prepare(
        self, needs_proposals: bool, collected: Collected, batch: Ints
    ) -> tuple[Series, SimulatedAnnotator]:
        s, pairs = self.settings, self.dataset.pairs
        proposals = Proposals.none(len(pairs))
        if needs_proposals:
            proposals = self.detector.propose(collected, batch)
            self.notes = self._first_notes
        series = build_series(proposals, pairs.sizes, pairs.label, s.nms)
        overlap = self.truth.proposal_iou(proposals)
        generator = Stream.ANNOTATOR.generator(s.seed, len(collected.pair))
        judgements = Judgements.sample(s.annotator, proposals, overlap, series, generator)
        rules = s.alpha, s.costs, s.annotator.adjust_seconds
        return series, SimulatedAnnotator(series, judgements, self.drawings, *rules)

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
