"""The few-shot detector's settings, and its work on a dataset."""

from dataclasses import dataclass
from functools import cached_property
from math import ceil, sqrt
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

import numpy as np
from annotated_types import Interval

from iad_cli.core.arrays import Ints, rows_by_group
from iad_cli.core.errors import IadError
from iad_cli.core.progress import track
from iad_cli.core.records import Collected, Proposals
from iad_cli.core.settings import Count, NonNegative, Positive
from iad_cli.datasets.images.files import locate_images, tell_cut_short
from iad_cli.detectors.checkpoint import read_checkpoint
from iad_cli.detectors.chunks import ARRAYS, Chunk, model_key, tell_unreadable
from iad_cli.detectors.fewshot.encodings import Encodings
from iad_cli.detectors.fewshot.examples import (
    AnnotatedImage,
    choose_zoom,
    queries_pay,
    sample_examples,
)
from iad_cli.detectors.fewshot.findings import Findings
from iad_cli.detectors.pixels import Found, flatten_found, read_found
from iad_cli.detectors.trainable import TrainableDetector, TrainableSettings
from iad_cli.storage.files import digest
from iad_cli.storage.tensors import Tensors, with_prefix, without_prefix, write_tensors

if TYPE_CHECKING:
    from iad_cli.detectors.fewshot.model import FewShotModel

NETWORK = "network"
"""This is the prefix of the network's tensors in a checkpoint."""
NMS = 0.5
ROUND_STEPS = 300
"""Training draws a new sample of views after so many steps."""
AFRESH = 2
"""Training on all the boxes at once takes so many times the steps of a refit."""


@dataclass
class FewShotSettings(TrainableSettings):
    FIXED_BY_TRAINING: ClassVar = ("model", "query_model")

    name: str | None = "fewshot"
    model: str = "facebook/dinov2-small"
    query_model: str | None = "facebook/detr-resnet-50"
    """This model's boxes are proposed too, whatever their class, for as long as they pay."""
    proposals: Count = 300
    effort: Positive = 5
    """A refit takes so many steps times the square root of the boxes and images so far."""
    max_zoom: Annotated[int, Interval(ge=1, le=10)] = 6
    """For small objects, at most so many tiles go along an image's longer side."""
    cache_gb: NonNegative = 20
    """The encodings of all jobs' images take at most so much of the cache."""

    def recipe(self) -> dict[str, Any]:
        return {key: value for key, value in super().recipe().items() if key != "cache_gb"}


@dataclass(frozen=True)
class Learnt:
    """This is a trained network, with the zoom and the sources of boxes that it was trained for."""

    model: "FewShotModel"
    zoom: int
    with_queries: bool

    def to_tensors(self) -> Tensors:
        choices = {"zoom": np.array([self.zoom]), "with_queries": np.array([self.with_queries])}
        return choices | with_prefix(NETWORK, self.model.to_tensors())


class FewShotDetector(TrainableDetector):
    """It takes whatever is not boxed in a training image for background."""

    Settings = FewShotSettings

    @cached_property
    def encodings(self) -> Encodings:
        s, device = self.settings, self.request.device
        models, limit = (s.model, s.query_model), s.cache_gb * 1e9
        return Encodings(self.images, models, s.precision, device, self.cache, limit)

    @cached_property
    def weights_key(self) -> str:
        queries = self.settings.query_model
        return digest(super().weights_key, queries and model_key(queries))

    def image_digest(self, image: int) -> str | None:
        return self.encodings.digest(image)

    def load(self, tensors: Tensors) -> Learnt:
        from iad_cli.detectors.fewshot.model import FewShotModel

        hardware = self.settings.precision, self.request.device
        model = FewShotModel.from_tensors(without_prefix(NETWORK, tensors), *hardware)
        return Learnt(model, int(tensors["zoom"][0]), bool(tensors["with_queries"][0]))

    def resume(self) -> Learnt | None:
        """Return the checkpoint's network, if there is one, set up for the request's classes."""
        if self.checkpoint is None:
            return None
        learnt = self.load(self.checkpoint.tensors)
        learnt.model.network.keep_classes(self.labels.tolist())
        return learnt

    def fit(self, collected: Collected, generator: np.random.Generator) -> Tensors:
        image, label = self.pairs.image[collected.pair], self.pairs.label[collected.pair]
        fractions = collected.boxes / np.tile(self.images.sizes[image], 2)
        annotated = [
            AnnotatedImage(index, fractions[rows], label[rows], np.ones(len(rows), dtype=bool))
            for index, rows in enumerate(rows_by_group(image, len(self.images.names)))
            if len(rows) or collected.complete
        ]
        return self.learn(None, annotated, generator, AFRESH).to_tensors()

    def learn(
        self,
        start: Learnt | None,
        annotated: list[AnnotatedImage],
        generator: np.random.Generator,
        multiple: float = 1,
    ) -> Learnt:
        """Go on training from `start`, which is changed, or train a new network."""
        from iad_cli.detectors.fewshot.model import FewShotModel

        s, model = self.settings, start and start.model
        zoom = choose_zoom(annotated, self.images.sizes, s.max_zoom)
        with_queries = start.with_queries if start else s.query_model is not None
        with_queries = with_queries and queries_pay(annotated, self.encodings)
        work = len(annotated) + sum(len(each.labels) for each in annotated)
        steps = ceil(multiple * s.effort * sqrt(work))
        rounds = ceil(steps / ROUND_STEPS)
        for done in track(range(rounds), "Training the detector"):
            examples = sample_examples(annotated, self.encodings, zoom, with_queries, generator)
            if not examples:
                raise IadError("None of the images that have a box so far can be read.")
            classes, hardware = len(self.pairs.classes), (s.precision, self.request.device)
            model = model or FewShotModel.untrained(examples, classes, *hardware)
            model.train(
                examples, ceil(steps / rounds), (1 - done / rounds, 1 - (done + 1) / rounds)
            )
            del examples  # or two samples would be in memory at once
        assert model
        return Learnt(model, zoom, with_queries)

    def look(self, learnt: Learnt, image: int) -> Findings | None:
        """Return all that is found in an image and in its tiles, or None if it is unreadable."""
        if not (whole := self.encodings.views(image, 1)):
            return None
        queries = self.encodings.queries(image) if learnt.with_queries else None
        tiles = self.encodings.views(image, learnt.zoom) if learnt.zoom > 1 else []
        found = [learnt.model.find(tile, None) for tile in tiles]
        return Findings.join([learnt.model.find(whole[0], queries), *found])

    def note_encodings(self, consequence: str) -> list[str]:
        """Return notes on the images that could not be read, and on a cache that was full."""
        names, faults = self.images.names, self.encodings.faults
        unread = [f"{names[image]} ({reason})" for image, reason in sorted(faults.items())]
        cut = tell_cut_short(locate_images(names, self.images.folder))
        return tell_unreadable(unread, len(names), consequence) + cut + self._note_full_cache()

    def _note_full_cache(self) -> list[str]:
        found = self.encodings
        full = (
            f"The cache's encodings have reached detector.cache_gb={self.settings.cache_gb:g}, so"
            f" {found.uncached:,} were computed and not kept."
            " `iad cache clear encodings` makes room."
        )
        return [full] * bool(found.uncached)

    def process(self, chunk: Chunk) -> Path:
        pairs = self.pairs_of(chunk.images[0], chunk.images[-1])

        def build(folder: Path) -> None:
            found: list[Found] = [
                (p - pairs[:1], b, s) for p, b, s in self._find(self._learnt, pairs)
            ]
            faults = self.encodings.faults
            unread = {str(at): faults[i] for at, i in enumerate(chunk.images) if i in faults}
            write_tensors(folder / ARRAYS, flatten_found(found), unread)

        asking = digest(self.pairs.image[pairs] - chunk.images[0], self._labels_of(pairs))
        inputs = [self.settings.recipe(), self.weights_key, chunk.key, asking]
        return self.cache.fetch("boxes", inputs, chunk.about, build, self) / ARRAYS

    def find(self) -> list[Found]:
        found = read_found(self)
        self.notes += self._note_full_cache()
        return found

    def propose_with(self, checkpoint: Path, pairs: Ints) -> Proposals:
        learnt = self.load(read_checkpoint(checkpoint, self.settings.kind).tensors)
        return self.collect(self._find(learnt, pairs)).take(pairs)

    @cached_property
    def _learnt(self) -> Learnt:
        if self.checkpoint is None:
            raise IadError(
                "detector=fewshot needs detector.checkpoint here. `iad every-object` and"
                " `iad train-detector detector=fewshot` write one."
            )
        return self.load(self.checkpoint.tensors)

    def _labels_of(self, pairs: Ints) -> Ints:
        return self.labels[self.pairs.label[pairs]]

    def _find(self, learnt: Learnt, pairs: Ints) -> list[Found]:
        found: list[Found] = []
        pairs = pairs[self._labels_of(pairs) >= 0]
        for asked in np.split(pairs, np.flatnonzero(np.diff(self.pairs.image[pairs])) + 1):
            if len(asked) and (findings := self.look(learnt, int(self.pairs.image[asked[0]]))):
                findings = findings.suppressed(NMS)
                scores = (findings.quality[:, None] * findings.classes).T[self._labels_of(asked)]
                best = np.argsort(-scores, axis=1, kind="stable")[:, : self.settings.proposals]
                found.append((asked, findings.boxes[best], np.take_along_axis(scores, best, 1)))
        return found
