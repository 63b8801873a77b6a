"""The light detector's run over a dataset: the weak detector's features, then views, then boxes."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from iad_cli.core.arrays import Ints
from iad_cli.core.errors import IadError
from iad_cli.core.progress import track
from iad_cli.core.records import Collected, Pairs, Proposals
from iad_cli.core.version import VERSION
from iad_cli.detectors.checkpoint import read_checkpoint
from iad_cli.detectors.chunk_run import ARRAYS
from iad_cli.detectors.chunks import Chunk
from iad_cli.detectors.hardware import pick_device
from iad_cli.detectors.light.detector import LightDetector
from iad_cli.detectors.light.views import Lens, Views
from iad_cli.detectors.pixels import Found
from iad_cli.detectors.settings import LightSettings
from iad_cli.detectors.trained import open_trained
from iad_cli.detectors.weak_run import WeakRun, read_features
from iad_cli.storage.cache import Cache
from iad_cli.storage.files import digest
from iad_cli.storage.tensors import (
    Tensors,
    read_tensors,
    with_prefix,
    without_prefix,
    write_tensors,
)

LENS_IMAGES = 100
MIN_PRESENCE = 0.1
"""Where the classes are not known, one that is less likely than this is not looked for.

That keeps 99% of VOC 2007 trainval's pairs, and spares all but two or three classes an image.
"""
BLOCK = 32


class LightRun(WeakRun):
    def __init__(
        self, settings: LightSettings, pairs: Pairs, cache: Cache, labelled: bool = True
    ) -> None:
        """Unless the `pairs` are `labelled`, scores include the chance that the class is there."""
        self.trained = open_trained(settings, pairs, labelled) if settings.checkpoint else None
        self.light, self.labelled = self.trained.settings if self.trained else settings, labelled
        super().__init__(self.light.weak(), pairs, cache, learns=self.trained is None)
        self.key = digest(self.key, self.trained.key) if self.trained else self.key
        self._last_views: dict[str, Views] = {}

    def propose(self, files: list[Path]) -> list[Found]:
        assert self.trained
        return self._refine(self.trained.checkpoint.tensors, np.arange(len(self.pairs)))

    def weak_proposals(self, asked: Ints) -> Proposals:
        views = self._views(self.lens)
        return self.collect([(views.pair, views.boxes, views.scores)]).take(asked)

    def fit(self, collected: Collected, generator: np.random.Generator) -> Tensors:
        views = self._views(self.lens)
        readable = np.isin(collected.pair, views.pair)
        if not readable.any():
            raise IadError("None of the images that have a box so far can be read.")
        pair = collected.pair[readable]
        fractions = collected.boxes[readable] / np.tile(self.pairs.sizes[pair], 2)
        detector, row = LightDetector(self.light), np.searchsorted(views.pair, pair)
        detector.fit(views, row, fractions, collected.complete, generator)
        return with_prefix("lens", self.lens) | with_prefix("refiner", detector.to_tensors())

    def find(self, checkpoint: Path, asked: Ints) -> Proposals:
        """Propose with a `checkpoint` that this run has fitted."""
        tensors = read_checkpoint(checkpoint, self.light.KIND).tensors
        return self.collect(self._refine(tensors, asked)).take(asked)

    @cached_property
    def lens(self) -> Tensors:
        """It is cached, since on other cores it comes out otherwise, and so would every view."""
        localizer, seed = self.train(self.files), self.settings.seed

        def build(folder: Path) -> None:
            sample: list[np.ndarray] = []
            for i in np.random.default_rng(seed).permutation(len(self.chunks)):
                if len(sample) < LENS_IMAGES:
                    sample += list(read_features(self.chunks[i], self.files[i]).values())[:5]
            write_tensors(folder / ARRAYS, Lens.fit(localizer, sample).to_tensors())

        inputs = [VERSION, self.key, digest(*localizer.to_tensors().values()), seed]
        return read_tensors(self.cache.fetch("views", inputs, "the lens", build) / ARRAYS)[0]

    def _views(self, tensors: Tensors) -> Views:
        """Look through a lens. A refiner is sound only with the one that it was trained through."""
        key = digest(*(tensors[name] for name in sorted(tensors)))
        if key not in self._last_views:
            lens = Lens.from_tensors(tensors, pick_device())
            about = [VERSION, key, self.settings.recipe()]
            chunks = track(list(zip(self.chunks, self.files, strict=True)), "Proposing boxes")
            parts = [self._look(lens, chunk, file, about) for chunk, file in chunks]
            if not any(parts):
                raise IadError("No image can be read.")
            self._last_views = {key: Views.join([part for part in parts if part])}
        return self._last_views[key]

    def _look(self, lens: Lens, chunk: Chunk, file: Path, about: Sequence[object]) -> Views | None:
        own = self.pairs_of(chunk.images[0], chunk.images[-1])
        label = (
            self.trained.labels[self.pairs.label[own]] if self.trained else self.pairs.label[own]
        )
        least = 0 if self.labelled else MIN_PRESENCE

        def build(folder: Path) -> None:
            parts = []
            for image, features in read_features(chunk, file).items():
                (asked,) = ((self.pairs.image[own] == image) & (label >= 0)).nonzero()
                if len(asked):
                    parts.append(lens.view(features, asked, label[asked], self.settings, least))
            write_tensors(folder / ARRAYS, vars(Views.join(parts)) if parts else {})

        asking = digest(self.pairs.image[own] - chunk.images[0], label, least)
        inputs = [*about, file.parent.name, asking]
        entry = self.cache.fetch("views", inputs, self.describe(chunk), build)
        stored, _ = read_tensors(entry / ARRAYS)
        return replace(Views(**stored), pair=own[stored["pair"]]) if stored else None

    def _refine(self, tensors: Tensors, asked: Ints) -> list[Found]:
        detector = LightDetector(self.light, without_prefix("refiner", tensors))
        views = self._views(without_prefix("lens", tensors))
        rows = np.flatnonzero(np.isin(views.pair, asked))
        found = []
        for start in track(range(0, len(rows), BLOCK), "Refining boxes"):
            own = rows[start : start + BLOCK]
            boxes, scores = detector.propose(views, own)
            presence = 1 if self.labelled else views.presence[own, None]
            found.append((views.pair[own], boxes, scores * presence))
        return found
