"""The weak detector on a dataset: features, then training, then boxes."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from iad_cli.core.arrays import Bools, Floats
from iad_cli.core.errors import IadError, some_of
from iad_cli.core.progress import track
from iad_cli.detectors.chunks import ARRAYS, Chunk
from iad_cli.detectors.features import PatchFeatures, read_features
from iad_cli.detectors.pixels import Found, PixelDetector
from iad_cli.detectors.weak.settings import WeakSettings
from iad_cli.storage.files import digest
from iad_cli.storage.tensors import read_tensors, write_tensors

if TYPE_CHECKING:
    from iad_cli.detectors.weak.localizer import Localizer


class WeakDetector(PixelDetector):
    Settings = WeakSettings

    @cached_property
    def features(self) -> PatchFeatures:
        s = self.settings
        return PatchFeatures(s.model, s.grid, s.precision, self.request.device, self.cache)

    def process(self, chunk: Chunk) -> Path:
        return self.features.file(chunk)

    def process_all(self, shard: int = 0, shards: int = 1) -> list[Path]:
        self.check_labels()
        return super().process_all(shard, shards)

    def check_labels(self) -> None:
        """Refuse labels from which nothing can be learnt, before the slow work starts."""
        pairs = self.pairs
        if not self.request.labelled:
            raise IadError(
                f"detector={self.settings.kind} learns from the classes that each image has, and"
                " --classes leaves those unknown. Give --labels, or use detector=strong."
            )
        everywhere = np.flatnonzero(np.bincount(pairs.label) == len(pairs.images.names))
        fault = (
            "The weak detector learns a class from the images that lack it, but every image has"
            f" {some_of(pairs.classes[label] for label in everywhere)}."
            " Add some without, or use detector=strong."
        )
        if len(everywhere) == len(np.unique(pairs.label)):
            raise IadError(fault)
        if len(everywhere) and fault not in self.notes:
            self.notes.append(fault)

    def find(self) -> list[Found]:
        localizer = self.train_localizer()
        found: list[Found] = []
        chunks = list(zip(self.chunks, self.files, strict=True))
        for chunk, file in track(chunks, "Proposing boxes"):
            for image, features in read_features(chunk, file).items():
                if len(pairs := self.pairs_of(image)):
                    labels = self.pairs.label[pairs]
                    found.append((pairs, *localizer.propose(features, labels, self.settings)))
        return found

    def train_localizer(self) -> "Localizer":
        from iad_cli.detectors.hardware import pick_device
        from iad_cli.detectors.weak.localizer import Localizer
        from iad_cli.detectors.weak.training import train_localizer

        device = pick_device(self.request.device)

        def build(folder: Path) -> None:
            generator = np.random.default_rng(self.settings.seed)
            features, present = self.training_set(generator)
            localizer = train_localizer(features, present, self.settings, generator, device)
            write_tensors(folder / ARRAYS, localizer.to_tensors())

        labels = digest(self.pairs.image, self.pairs.label, self.pairs.classes)
        inputs = [[file.parent.name for file in self.files], labels, self.settings.weak_recipe()]
        entry = self.cache.fetch("weak-detector", inputs, some_of(self.pairs.classes, 3), build)
        return Localizer.from_tensors(read_tensors(entry / ARRAYS)[0], device)

    def training_set(self, generator: np.random.Generator) -> tuple[list[Floats], Bools]:
        """Return the features and the classes of at most `training_images` random images."""
        chosen = generator.permutation(len(self.images.names)) < self.settings.training_images
        features = {
            image: patches
            for chunk, file in zip(self.chunks, self.files, strict=True)
            for image, patches in read_features(chunk, file).items()
            if chosen[image]
        }
        present = np.zeros((len(features), len(self.pairs.classes)), dtype=bool)
        for row, image in enumerate(features):
            present[row, self.pairs.label[self.pairs_of(image)]] = True
        if not present.any():
            raise IadError("None of the weak detector's readable training images has a class.")
        return list(features.values()), present
