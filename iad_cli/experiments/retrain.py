"""The retraining experiment: each method has a simulated annotator box the whole dataset."""

from collections.abc import Callable, Iterator
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from iad_cli.core.errors import IadError
from iad_cli.core.records import Collected, Dataset, Objects
from iad_cli.datasets.coco import write_coco
from iad_cli.datasets.voc import write_voc
from iad_cli.dialogs.plans import FIXED, PROB
from iad_cli.experiments.detect import digest_dataset, open_dataset
from iad_cli.experiments.held_out import open_test_set
from iad_cli.experiments.learner import DETECTOR, Learner
from iad_cli.experiments.settings import RetrainSettings
from iad_cli.experiments.task import Stream
from iad_cli.reporting.retraining import ALL_TRUE, ONE_TRUE, RetrainRun, write_retrain_run
from iad_cli.schedules.batch import Batch, collect
from iad_cli.schedules.horizontal import verify_horizontally
from iad_cli.schedules.roles import TruthfulAnnotator
from iad_cli.schedules.settings import DRAW_ALL, HORIZONTAL
from iad_cli.schedules.vertical import Vertical, split_batches
from iad_cli.storage.cache import Cache, cache_root
from iad_cli.storage.files import atomic, digest, replace_folder
from iad_cli.strategies.agent import Agent
from iad_cli.strategies.classifiers import fit_classifiers
from iad_cli.strategies.training_set import TrainingSet


class Retraining:
    def __init__(self, settings: RetrainSettings) -> None:
        self.settings, self.cache = settings, Cache(cache_root(settings.cache_dir))
        if (dataset := open_dataset(settings.dataset, self.cache)) is None:
            raise IadError(
                "Training a detector needs the images. Set dataset.path, or dataset.download=true"
                " for VOC 2007."
            )
        self.dataset = dataset
        self.learner = Learner(settings.detector, dataset.pairs, self.cache, settings.seed)
        self.annotator = TruthfulAnnotator(dataset, settings.alpha, self._generator(Stream.DRAW))

    @cached_property
    def test(self) -> Dataset | None:
        s = self.settings
        return open_test_set(s.test, s.dataset, self.dataset, self.cache) if s.retrain.map else None

    def annotate(self, method: str) -> Iterator[Batch]:
        s, pairs, propose = self.settings, self.dataset.pairs, self.learner.propose
        if method == HORIZONTAL:
            return verify_horizontally(len(pairs), s.retrain.rounds, propose, self.annotator, s.nms)
        batches = split_batches(pairs.image, s.retrain.batches, self._generator(Stream.BATCHES))
        vertical = Vertical(pairs, batches, propose, self.annotator, s.alpha, s.nms)
        if method == PROB:
            return vertical.learning(self._train_agent)
        return vertical.draw_all() if method == DRAW_ALL else vertical.fixed(FIXED[method])

    def run(self, folder: Path, tell: Callable[[str], None]) -> RetrainRun:
        """Run every method, score the detectors that their boxes train, and store it all."""
        rows, boxes = [], {}
        for method in self.settings.retrain.methods:
            batches = []
            for number, batch in enumerate(self.annotate(method), start=1):
                batches.append(batch)
                rows.append(self._row(method, number, batch))
                tell(
                    f"{method}, batch {number}: {len(batch.pair):,} boxes in"
                    f" {batch.seconds(self.settings.costs):,.0f} simulated seconds"
                )
            boxes[method] = collect(batches)

        vertical = {m: own for m, own in boxes.items() if m not in (DRAW_ALL, HORIZONTAL)}
        run = RetrainRun(
            folder=folder,
            settings=asdict(self.settings),
            inputs=digest(digest_dataset(self.dataset), self.learner.run.key),
            dataset=self.dataset.name,
            results=pd.DataFrame(rows),
            scores=self._score(vertical, tell),
        )
        checkpoint = self.learner.train(next(iter(vertical.values()))) if vertical else None
        write_retrain_run(run)
        self._save(folder, boxes, checkpoint)
        return run

    def _train_agent(self, lessons: TrainingSet) -> Agent:
        s, classes = self.settings, self.dataset.classes
        (model,) = fit_classifiers([lessons], [self._generator(Stream.PROB)], len(classes), s.prob)
        return Agent(PROB, model, classes, s.alpha, s.nms, s.costs, s.prob.sort)

    def _row(self, method: str, number: int, batch: Batch) -> dict[str, object]:
        count, seconds = len(batch.pair), batch.seconds(self.settings.costs)
        each = 1 / count if count else np.nan
        return {
            "method": method,
            "seed": self.settings.seed,
            "alpha": self.settings.alpha,
            "batch": number,
            "episodes": batch.episodes,
            "annotated": count,
            "seconds": seconds,
            "seconds_per_box": seconds * each,
            "drawn_fraction": batch.drawn.sum() * each,
            "mean_iou": self.annotator.measure(batch.pair, batch.boxes).sum() * each,
            **{name: dialogs * each for name, dialogs in batch.dialog_counts().items()},
        }

    def _score(
        self, boxes: dict[str, Collected], tell: Callable[[str], None]
    ) -> pd.DataFrame | None:
        if self.test is None or not boxes:
            return None
        pairs = np.arange(len(self.dataset.pairs))
        true = {
            ONE_TRUE: Collected(pairs, self.annotator.draw(pairs)),
            ALL_TRUE: self.dataset.truth,
        }
        rows = []
        for name, own in (boxes | true).items():
            score = self.learner.score(own, self.test)
            rows.append(
                [name, self.settings.seed, self.test.name, len(self.test.images.names), score]
            )
            tell(f"Trained on {name}: mAP {score:.3f}")
        return pd.DataFrame(rows, columns=["boxes", "seed", "test_set", "test_images", "map"])

    def _save(self, folder: Path, boxes: dict[str, Collected], checkpoint: Path | None) -> None:
        pairs = self.dataset.pairs
        images = replace(pairs.images, folder=None)  # or the VOC writer would copy them
        with replace_folder(folder / "boxes") as partial:
            for method, own in boxes.items():
                no = np.zeros(len(own.pair), dtype=bool)
                objects = Objects(pairs.image[own.pair], pairs.label[own.pair], own.boxes, no, no)
                collected = Dataset(method, images, pairs.classes, objects)
                name = method.lower().replace("*", "-all-")
                write_coco(collected, partial / f"{name}.json")
                write_voc(collected, partial / name)
        if checkpoint:
            with atomic(folder / DETECTOR) as partial:
                partial.write_bytes(checkpoint.read_bytes())
        else:
            (folder / DETECTOR).unlink(missing_ok=True)

    def _generator(self, stream: Stream) -> np.random.Generator:
        return np.random.default_rng([self.settings.seed, stream])
