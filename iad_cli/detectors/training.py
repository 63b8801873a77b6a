"""Training of a detector on the boxes collected so far, with checkpoints and proposals cached.

After a run is killed, the next run replays its dialogs quickly and finds each detector cached.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np

from iad_cli.core.arrays import Ints
from iad_cli.core.errors import some_of
from iad_cli.core.records import Collected, Proposals
from iad_cli.detectors.base import Detector, Request
from iad_cli.detectors.chunks import ARRAYS
from iad_cli.detectors.light.detector import LightDetector
from iad_cli.detectors.table import detector_settings, open_detector
from iad_cli.detectors.trainable import TrainableDetector, TrainableSettings
from iad_cli.storage.files import digest
from iad_cli.storage.tensors import read_tensors, write_tensors

CHECKPOINT = "detector.safetensors"


class DetectorTraining:
    """Trainer of one detector. It sees image-level labels and only the boxes passed to it."""

    def __init__(self, settings: TrainableSettings, request: Request, seed: int) -> None:
        detector = open_detector(settings, request)
        assert isinstance(detector, TrainableDetector)
        self.detector, self.settings, self.request, self.seed = detector, settings, request, seed
        pairs = request.pairs
        labels = pairs.image, pairs.label, pairs.classes
        self.key = digest(detector.fingerprint(), *labels, settings.kind, settings.recipe())

    def untrained(self) -> Detector:
        """Return the weak detector, which proposes boxes until the first ones are collected."""
        if isinstance(self.detector, LightDetector):
            return self.detector
        return open_detector(detector_settings("light"), self.request)

    def trained(self, collected: Collected, request: Request) -> Detector:
        """Return a detector for another `request`, trained on these boxes."""
        return open_detector(replace(self.settings, checkpoint=str(self.train(collected))), request)

    def train(self, collected: Collected) -> Path:
        """Return the checkpoint of a detector that is trained on these boxes."""
        settings, pairs = self.settings, self.request.pairs

        def build(folder: Path) -> None:
            from iad_cli.detectors.hardware import seeded

            generator = np.random.default_rng(self.seed)
            with seeded(generator, self.request.device):
                tensors = self.detector.fit(collected, generator)
            self.detector.write(tensors, pairs.image[collected.pair], folder / CHECKPOINT)

        inputs = [self.key, digest(collected.pair, collected.boxes, collected.complete), self.seed]
        about = f"{settings.kind}: {len(collected.pair):,} of {some_of(pairs.classes, 3)}"
        return self.request.cache.fetch("train-detector", inputs, about, build) / CHECKPOINT

    def propose(self, collected: Collected, pairs: Ints) -> Proposals:
        """Return the proposals for some `pairs`, from a detector trained on these boxes."""
        checkpoint = self.train(collected)

        def build(folder: Path) -> None:
            write_tensors(folder / ARRAYS, vars(self.detector.propose_with(checkpoint, pairs)))

        inputs, about = [checkpoint.parent.name, digest(pairs)], f"{len(pairs):,} pairs, retrained"
        entry = self.request.cache.fetch("boxes", inputs, about, build)
        return Proposals(**read_tensors(entry / ARRAYS)[0])
