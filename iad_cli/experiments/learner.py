"""A trainable detector on one dataset. Every training and every set of proposals is cached.

A killed run replays its dialogs, which is quick, and finds each batch's detector waiting.
"""

import json
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Protocol

import numpy as np

from iad_cli.core.arrays import Ints
from iad_cli.core.errors import some_of
from iad_cli.core.records import Collected, Dataset, Pairs, Proposals
from iad_cli.core.version import VERSION
from iad_cli.detectors.checkpoint import Checkpoint, write_checkpoint
from iad_cli.detectors.chunk_run import ARRAYS
from iad_cli.detectors.evaluation import every_pair, mean_average_precision
from iad_cli.detectors.faster_rcnn_run import FasterRcnnRun
from iad_cli.detectors.hardware import seeded
from iad_cli.detectors.light_run import LightRun
from iad_cli.detectors.settings import FasterRcnnSettings, LightSettings, TrainableSettings
from iad_cli.experiments.detect import digest_dataset, pixel_run
from iad_cli.storage.cache import Cache
from iad_cli.storage.files import digest, write_json
from iad_cli.storage.tensors import Tensors, read_tensors, write_tensors

DETECTOR = "detector.safetensors"


class Trainable(Protocol):
    key: str
    """A digest of the images and the pretrained model."""

    def fit(self, collected: Collected, generator: np.random.Generator) -> Tensors:
        """Train from the start on these boxes."""

    def find(self, checkpoint: Path, asked: Ints) -> Proposals:
        """Return a trained detector's proposals for some of the pairs, given in their order."""


class Learner:
    """It receives image-level labels, and no box but those that it is handed to learn from."""

    def __init__(self, settings: TrainableSettings, pairs: Pairs, cache: Cache, seed: int) -> None:
        self.settings, self.pairs, self.cache, self.seed = settings, pairs, cache, seed
        self.run: Trainable = (
            FasterRcnnRun(settings, pairs, cache)
            if isinstance(settings, FasterRcnnSettings)
            else self.weak
        )
        labels = pairs.image, pairs.label, pairs.classes
        self.key = digest(VERSION, self.run.key, *labels, settings.KIND, settings.recipe())

    @cached_property
    def weak(self) -> LightRun:
        own = self.settings if isinstance(self.settings, LightSettings) else LightSettings()
        return LightRun(own, self.pairs, self.cache)

    def train(self, collected: Collected) -> Path:
        """Return the checkpoint of a detector trained on these boxes."""

        def build(folder: Path) -> None:
            generator = np.random.default_rng(self.seed)
            with seeded(generator):
                tensors = self.run.fit(collected, generator)
            about = self.settings.KIND, self.pairs.classes, self.settings.recipe()
            write_checkpoint(Checkpoint(*about, tensors), folder / DETECTOR)

        inputs = [self.key, digest(*vars(collected).values()), self.seed]
        about = f"{self.settings.KIND}: {len(collected.pair):,} of {some_of(self.pairs.classes, 3)}"
        return self.cache.fetch("train-detector", inputs, about, build) / DETECTOR

    def propose(self, collected: Collected, asked: Ints) -> Proposals:
        """See `Propose`."""
        if not len(collected.pair):
            return self.weak.weak_proposals(asked)
        checkpoint = self.train(collected)

        def build(folder: Path) -> None:
            write_tensors(folder / ARRAYS, vars(self.run.find(checkpoint, asked)))

        inputs = [checkpoint.parent.name, digest(asked)]
        entry = self.cache.fetch("boxes", inputs, f"{len(asked):,} pairs, in retraining", build)
        return Proposals(**read_tensors(entry / ARRAYS)[0])

    def score(self, collected: Collected, test: Dataset) -> float:
        """Return the mAP on `test` of a detector trained on these boxes."""
        checkpoint = self.train(collected)
        settings = replace(self.settings, checkpoint=str(checkpoint))
        run = pixel_run(settings, every_pair(test), self.cache, labelled=False)

        def build(folder: Path) -> None:
            found = run.detect().proposals.detections(run.pairs)
            write_json(folder / "map.json", mean_average_precision(found, test))

        inputs = [checkpoint.parent.name, run.key, digest_dataset(test)]
        entry = self.cache.fetch("map", inputs, f"{self.settings.KIND} on {test.name}", build)
        return float(json.loads((entry / "map.json").read_bytes()))
