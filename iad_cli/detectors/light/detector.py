"""The light detector on a dataset: features, then views, then boxes."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from iad_cli.core.arrays import Ints
from iad_cli.core.errors import IadError
from iad_cli.core.progress import track
from iad_cli.core.records import Collected, Proposals
from iad_cli.detectors.base import Request
from iad_cli.detectors.checkpoint import read_checkpoint
from iad_cli.detectors.chunks import ARRAYS, Chunk
from iad_cli.detectors.features import read_features
from iad_cli.detectors.light.settings import LightSettings
from iad_cli.detectors.pixels import Found
from iad_cli.detectors.trainable import NO_READABLE_BOX, TrainableDetector
from iad_cli.detectors.weak.detector import WeakDetector
from iad_cli.storage.files import digest
from iad_cli.storage.tensors import (
    Tensors,
    read_tensors,
    with_prefix,
    without_prefix,
    write_tensors,
)

if TYPE_CHECKING:
    from iad_cli.detectors.light.views import ViewEncoder, Views

ENCODER, REFINER = "lens", "refiner"
"""The prefixes of the encoder's and the refiner's tensors in a checkpoint."""
ENCODER_IMAGES = 100
MIN_PRESENCE = 0.1
"""Without image-level labels, a class with a lower probability than this is skipped.

That keeps 99% of VOC 2007 trainval's pairs, and leaves two or three classes per image.
"""
BLOCK = 32


class LightDetector(TrainableDetector, WeakDetector):
    """A refiner of the weak detector's boxes. Before training, it proposes those unchanged.

    Without image-level labels, its scores include the probability that the class is in the image.
    """

    Settings = LightSettings

    def __init__(self, settings: Any, request: Request) -> None:
        super().__init__(settings, request)
        self._last_views: dict[str, Views] = {}

    def check_labels(self) -> None:
        if self.checkpoint is None:
            super().check_labels()

    def find(self) -> list[Found]:
        if self.checkpoint:
            return self._refine(self.checkpoint.tensors, np.arange(len(self.pairs)))
        views = self._views(self._encoder)
        return [(views.pair, views.boxes, views.scores)]

    def fit(self, collected: Collected, generator: np.random.Generator) -> Tensors:
        from iad_cli.detectors.light.model import LightModel

        views = self._views(self._encoder)
        readable = np.isin(collected.pair, views.pair)
        if not readable.any():
            raise IadError(NO_READABLE_BOX)
        pair = collected.pair[readable]
        fractions = collected.boxes[readable] / np.tile(self.pairs.sizes[pair], 2)
        model = LightModel(self.settings, self.request.device)
        model.fit(views, views.pair.searchsorted(pair), fractions, collected.complete, generator)
        return with_prefix(ENCODER, self._encoder) | with_prefix(REFINER, model.to_tensors())

    def propose_with(self, checkpoint: Path, pairs: Ints) -> Proposals:
        tensors = read_checkpoint(checkpoint, self.settings.kind).tensors
        return self.collect(self._refine(tensors, pairs)).take(pairs)

    @cached_property
    def _encoder(self) -> Tensors:
        """Return the encoder. It is cached: fitted on another CPU, it would change every view."""
        from iad_cli.detectors.light.views import ViewEncoder

        localizer, seed = self.train_localizer(), self.settings.seed

        def build(folder: Path) -> None:
            sample: list[np.ndarray] = []
            for i in np.random.default_rng(seed).permutation(len(self.chunks)):
                if len(sample) < ENCODER_IMAGES:
                    sample += list(read_features(self.chunks[i], self.files[i]).values())[:5]
            write_tensors(folder / ARRAYS, ViewEncoder.fit(localizer, sample).to_tensors())

        inputs = [self.fingerprint(), digest(*localizer.to_tensors().values()), seed]
        return read_tensors(self.cache.fetch("views", inputs, "the encoder", build) / ARRAYS)[0]

    def _views(self, tensors: Tensors) -> "Views":
        """Encode all images. A refiner only works with the encoder that it was trained with."""
        from iad_cli.detectors.hardware import pick_device
        from iad_cli.detectors.light.views import ViewEncoder, Views

        key = digest(*(tensors[name] for name in sorted(tensors)))
        if key not in self._last_views:
            encoder = ViewEncoder.from_tensors(tensors, pick_device(self.request.device))
            chunks = track(list(zip(self.chunks, self.files, strict=True)), "Proposing boxes")
            parts = [self._encode(encoder, key, chunk, file) for chunk, file in chunks]
            if not any(parts):
                raise IadError("No image can be read.")
            self._last_views = {key: Views.join([part for part in parts if part])}
        return self._last_views[key]

    def _encode(self, encoder: "ViewEncoder", key: str, chunk: Chunk, file: Path) -> "Views | None":
        from iad_cli.detectors.light.views import Views

        pairs = self.pairs_in(chunk)
        label = self.labels[self.pairs.label[pairs]]
        least = 0 if self.request.labelled else MIN_PRESENCE

        def build(folder: Path) -> None:
            parts = []
            for image, features in read_features(chunk, file).items():
                (asked,) = ((self.pairs.image[pairs] == image) & (label >= 0)).nonzero()
                if len(asked):
                    parts.append(encoder.view(features, asked, label[asked], self.settings, least))
            write_tensors(folder / ARRAYS, vars(Views.join(parts)) if parts else {})

        query_key = digest(self.pairs.image[pairs] - chunk.images[0], label, least)
        inputs = [key, self.settings.weak_recipe(), file.parent.name, query_key]
        stored, _ = read_tensors(self.cache.fetch("views", inputs, chunk.about, build) / ARRAYS)
        return replace(Views(**stored), pair=pairs[stored["pair"]]) if stored else None

    def _refine(self, tensors: Tensors, pairs: Ints) -> list[Found]:
        from iad_cli.detectors.light.model import LightModel

        model = LightModel(self.settings, self.request.device, without_prefix(REFINER, tensors))
        views = self._views(without_prefix(ENCODER, tensors))
        rows = np.flatnonzero(np.isin(views.pair, pairs))
        found = []
        for start in track(range(0, len(rows), BLOCK), "Refining boxes"):
            block = rows[start : start + BLOCK]
            boxes, scores = model.propose(views, block)
            presence = 1 if self.request.labelled else views.presence[block, None]
            found.append((views.pair[block], boxes, scores * presence))
        return found
