"""The few-shot detector: training, and detection on a dataset."""

from dataclasses import dataclass
from functools import cached_property
from math import ceil, sqrt
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from iad_cli.core.arrays import Floats, Ints
from iad_cli.core.errors import IadError
from iad_cli.core.progress import track
from iad_cli.core.records import Proposals
from iad_cli.detectors.checkpoint import Checkpoint, read_checkpoint
from iad_cli.detectors.chunks import ARRAYS, Chunk, model_key
from iad_cli.detectors.fewshot.encodings import Encodings, View
from iad_cli.detectors.fewshot.examples import (
    Example,
    choose_zoom,
    queries_are_useful,
    sample_examples,
)
from iad_cli.detectors.fewshot.frozen import FrozenModels
from iad_cli.detectors.fewshot.settings import FewShotSettings
from iad_cli.detectors.fewshot.stored import NETWORK, PRETRAINED, VERSION, upgraded
from iad_cli.detectors.findings import Findings
from iad_cli.detectors.incremental import IncrementalDetector
from iad_cli.detectors.pixels import Found, flatten_found
from iad_cli.detectors.trainable import NO_READABLE_BOX, AnnotatedImage
from iad_cli.storage.files import digest, digest_path
from iad_cli.storage.tensors import Tensors, with_prefix, without_prefix

if TYPE_CHECKING:
    from iad_cli.detectors.fewshot.model import FewShotModel

NMS = 0.5
ROUND_STEPS = 300
"""The number of training steps after which a new sample of views is loaded."""


@dataclass(frozen=True)
class TrainedNetwork:
    """A trained network, with the encodings, zoom and use of queries that it was trained for."""

    model: "FewShotModel"
    encodings: Encodings
    zoom: int
    with_queries: bool


class FewShotDetector(IncrementalDetector):
    """A detector that treats everything without a box in a training image as background."""

    Settings = FewShotSettings
    _last_view: tuple[int, list[View]] = -1, []
    """The image that was searched last. Once the cache is full, its features are not there."""

    @cached_property
    def encodings(self) -> Encodings:
        s, device = self.settings, self.request.device
        models = FrozenModels(s.model, s.query_model, s.precision, device, self.cache)
        return Encodings(self.reader, models, s.cache_gb * 1e9)

    @cached_property
    def _version_1_encodings(self) -> Encodings:
        return Encodings(self.reader, self.encodings.models.for_version_1(), self.encodings.limit)

    @cached_property
    def _pretrained(self) -> Checkpoint:
        return read_checkpoint(PRETRAINED, "fewshot")

    @cached_property
    def weights_key(self) -> str:
        queries = self.settings.query_model
        return digest(super().weights_key, queries and model_key(queries), digest_path(PRETRAINED))

    def appearance(self, image: int) -> Floats | None:
        last, whole = self._last_view
        whole = whole if last == image else self.encodings.views(image, 1)
        return whole[0].patches.mean(axis=(0, 1), dtype=np.float32) if whole else None

    def precompute(self, image: int) -> None:
        self.encodings.views(image, 1)
        if self.settings.query_model:
            self.encodings.queries(image)

    @property
    def is_cache_full(self) -> bool:
        return self._uncached > 0

    @property
    def _uncached(self) -> int:
        return self.encodings.uncached + self._version_1_encodings.uncached

    def load(self, checkpoint: Checkpoint, labels: Ints) -> TrainedNetwork:
        trained = self._load_all_classes(checkpoint)
        trained.model.network.keep_classes(labels.tolist())
        return trained

    def learn(
        self,
        start: TrainedNetwork | None,
        annotated: list[AnnotatedImage],
        generator: np.random.Generator,
        effort: float,
    ) -> Tensors:
        if start and start.encodings is not self.encodings and not self.checkpoint:
            start = None  # of version 1, and all that it has learnt from is here
        s, model = self.settings, start and start.model
        encodings = start.encodings if start else self.encodings
        zoom = choose_zoom(annotated, self.images.sizes, s.max_zoom)
        with_queries = start.with_queries if start else s.query_model is not None
        with_queries = with_queries and queries_are_useful(annotated, encodings)
        work = len(annotated) + sum(len(each.labels) for each in annotated)
        steps = ceil(effort * s.effort * sqrt(work))
        rounds = ceil(steps / ROUND_STEPS)
        for done in track(range(rounds), "Training the detector"):
            examples = sample_examples(annotated, encodings, zoom, with_queries, generator)
            if not examples:
                raise IadError(NO_READABLE_BOX)
            model = model or self._new_model(examples)
            model.train(
                examples, ceil(steps / rounds), (1 - done / rounds, 1 - (done + 1) / rounds)
            )
            del examples  # or two samples would be in memory at once
        assert model
        choices = {"zoom": np.array([zoom]), "with_queries": np.array([with_queries])}
        return choices | with_prefix(NETWORK, model.to_tensors())

    def find_objects(self, trained: TrainedNetwork, image: int) -> Findings | None:
        if not (whole := trained.encodings.views(image, 1)):
            return None
        if trained.encodings is self.encodings:
            self._last_view = image, whole
        queries = trained.encodings.queries(image) if trained.with_queries else None
        tiles = trained.encodings.views(image, trained.zoom) if trained.zoom > 1 else []
        found = [trained.model.find(tile, None) for tile in tiles]
        return Findings.join([trained.model.find(whole[0], queries), *found])

    def note_images(self, consequence: str) -> list[str]:
        return super().note_images(consequence) + self._note_full_cache()

    def note_training_images(self) -> list[str]:
        seen = self.count_images_among(self._pretrained.training_images or [])
        note = (
            f"The few-shot detector was pretrained on {seen:,} of these {len(self.images.names):,}"
            " images, so its proposals look better than they would on new images."
        )
        return super().note_training_images() + [note] * bool(seen)

    def process(self, chunk: Chunk) -> Path:
        pairs = self.pairs_in(chunk)

        def build(folder: Path) -> None:
            found = self._find(self._trained, pairs)
            chunk.write(folder, flatten_found([(p - pairs[:1], b, s) for p, b, s in found]))

        query_key = digest(self.pairs.image[pairs] - chunk.images[0], self._labels_of(pairs))
        inputs = [self.settings.recipe(), self.weights_key, chunk.key, query_key]
        return self.cache.fetch("boxes", inputs, chunk.about, build, self) / ARRAYS

    def find(self) -> list[Found]:
        found = super().find()
        self.notes += self._note_full_cache()
        return found

    def propose_with(self, checkpoint: Path, pairs: Ints) -> Proposals:
        trained = self._load_all_classes(read_checkpoint(checkpoint, self.settings.kind))
        return self.collect(self._find(trained, pairs)).take(pairs)

    @cached_property
    def _trained(self) -> TrainedNetwork:
        return self._load_all_classes(self.require_checkpoint())

    def _load_all_classes(self, checkpoint: Checkpoint) -> TrainedNetwork:
        from iad_cli.detectors.fewshot.model import FewShotModel

        tensors = upgraded(checkpoint.tensors)
        weights = without_prefix(NETWORK, tensors)
        encodings = self.encodings if weights["version"] == VERSION else self._version_1_encodings
        choices = int(tensors["zoom"][0]), bool(tensors["with_queries"][0])
        return TrainedNetwork(
            FewShotModel.from_tensors(weights, *self._hardware), encodings, *choices
        )

    def _new_model(self, examples: list[Example]) -> "FewShotModel":
        from iad_cli.detectors.fewshot.model import FewShotModel
        from iad_cli.detectors.fewshot.network import Sizes

        features, layers = examples[0].view.patches.shape[-1], len(self.encodings.models.depths)
        states = max(each.queries.states.shape[1] if each.queries else 0 for each in examples)
        sizes = Sizes(features, features // layers, states, len(self.pairs.classes))
        start = without_prefix(NETWORK, self._pretrained.tensors)
        return FewShotModel.untrained(examples, sizes, start, *self._hardware)

    @property
    def _hardware(self) -> tuple[str, str]:
        return self.settings.precision, self.request.device

    def _note_full_cache(self) -> list[str]:
        full = (
            f"The cache's encodings have reached detector.cache_gb={self.settings.cache_gb:g}, so"
            f" {self._uncached:,} were computed and not kept."
            " `iad cache clear encodings` makes room."
        )
        return [full] * self.is_cache_full

    def _labels_of(self, pairs: Ints) -> Ints:
        return self.labels[self.pairs.label[pairs]]

    def _find(self, trained: TrainedNetwork, pairs: Ints) -> list[Found]:
        found: list[Found] = []
        pairs = pairs[self._labels_of(pairs) >= 0]
        for asked in np.split(pairs, np.flatnonzero(np.diff(self.pairs.image[pairs])) + 1):
            if not len(asked):
                continue
            if findings := self.find_objects(trained, int(self.pairs.image[asked[0]])):
                findings = findings.suppressed(NMS)
                scores = (findings.quality[:, None] * findings.classes).T[self._labels_of(asked)]
                best = np.argsort(-scores, axis=1, kind="stable")[:, : self.settings.proposals]
                found.append((asked, findings.boxes[best], np.take_along_axis(scores, best, 1)))
        return found
