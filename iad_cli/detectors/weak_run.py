"""The weak detector's run over a dataset: features by the chunk, then training, then boxes."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from iad_cli.core.arrays import Bools, Floats
from iad_cli.core.errors import IadError, some_of
from iad_cli.core.progress import track
from iad_cli.core.records import Pairs
from iad_cli.core.version import VERSION
from iad_cli.detectors.chunk_run import ARRAYS
from iad_cli.detectors.chunks import Chunk
from iad_cli.detectors.pixels import Found, PixelRun
from iad_cli.detectors.settings import WeakSettings
from iad_cli.storage.cache import Cache
from iad_cli.storage.files import digest
from iad_cli.storage.tensors import read_tensors, write_tensors

if TYPE_CHECKING:
    from iad_cli.detectors.weak.backbone import Backbone
    from iad_cli.detectors.weak.localizer import Localizer


class WeakRun(PixelRun):
    def __init__(
        self, settings: WeakSettings, pairs: Pairs, cache: Cache, learns: bool = True
    ) -> None:
        super().__init__(settings.model, pairs, cache)
        self.settings = settings
        if learns:
            self._check_labels(pairs)

    def _check_labels(self, pairs: Pairs) -> None:
        everywhere = np.flatnonzero(np.bincount(pairs.label) == len(pairs.images.names))
        fault = (
            "The weak detector learns a class from the images that lack it, but every image has"
            f" {some_of(pairs.classes[label] for label in everywhere)}."
            " Add some without, or use detector=strong."
        )
        if len(everywhere) == len(np.unique(pairs.label)):
            raise IadError(fault)
        if len(everywhere):
            self.notes.append(fault)

    @cached_property
    def backbone(self) -> "Backbone":
        from iad_cli.detectors.weak.backbone import Backbone

        return Backbone(self.settings.model, self.settings.grid, self.settings.precision)

    def process(self, chunk: Chunk) -> Path:
        def build(folder: Path) -> None:
            faults: dict[str, str] = {}
            features = {
                str(place): self.backbone.embed(image) for place, image in chunk.read(faults)
            }
            write_tensors(folder / ARRAYS, features, faults)

        inputs = [self.model_key, self.settings.grid, self.settings.precision, chunk.key]
        return self.cache.fetch("features", inputs, self.describe(chunk), build) / ARRAYS

    def propose(self, files: list[Path]) -> list[Found]:
        localizer = self.train(files)
        found: list[Found] = []
        for chunk, file in track(list(zip(self.chunks, files, strict=True)), "Proposing boxes"):
            for image, features in read_features(chunk, file).items():
                if len(own := self.pairs_of(image, image)):
                    labels = self.pairs.label[own]
                    found.append((own, *localizer.propose(features, labels, self.settings)))
        return found

    def train(self, files: list[Path]) -> "Localizer":
        from iad_cli.detectors.hardware import pick_device
        from iad_cli.detectors.weak.localizer import Localizer
        from iad_cli.detectors.weak.training import train_localizer

        def build(folder: Path) -> None:
            generator = np.random.default_rng(self.settings.seed)
            features, present = self.training_set(files, generator)
            localizer = train_localizer(features, present, self.settings, generator)
            write_tensors(folder / ARRAYS, localizer.to_tensors())

        labels = digest(self.pairs.image, self.pairs.label, self.pairs.classes)
        inputs = [VERSION, self.key, labels, self.settings.recipe()]
        entry = self.cache.fetch("weak-detector", inputs, some_of(self.pairs.classes, 3), build)
        return Localizer.from_tensors(read_tensors(entry / ARRAYS)[0], pick_device())

    def training_set(
        self, files: list[Path], generator: np.random.Generator
    ) -> tuple[list[Floats], Bools]:
        """Return the features and the classes of as many images as memory is allowed to hold."""
        count = len(self.pairs.images.names)
        chosen = generator.permutation(count) < self.settings.training_images
        features = {
            image: own
            for chunk, file in zip(self.chunks, files, strict=True)
            for image, own in read_features(chunk, file).items()
            if chosen[image]
        }
        present = np.zeros((len(features), len(self.pairs.classes)), dtype=bool)
        for row, image in enumerate(features):
            present[row, self.pairs.label[self.pairs_of(image, image)]] = True
        if not present.any():
            raise IadError("None of the weak detector's readable training images has a class.")
        return list(features.values()), present


def read_features(chunk: Chunk, file: Path) -> dict[int, Floats]:
    """Return the features of a chunk's readable images, by their index in the dataset."""
    stored, _ = read_tensors(file)
    return {int(chunk.images[int(place)]): stored[place] for place in sorted(stored, key=int)}
