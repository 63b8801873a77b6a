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
from iad_cli.detectors.fewshot.encodings import Encodings
from iad_cli.detectors.fewshot.examples import choose_zoom, queries_are_useful, sample_examples
from iad_cli.detectors.fewshot.settings import FewShotSettings
from iad_cli.detectors.findings import Findings
from iad_cli.detectors.incremental import IncrementalDetector
from iad_cli.detectors.pixels import Found, flatten_found
from iad_cli.detectors.trainable import NO_READABLE_BOX, AnnotatedImage
from iad_cli.storage.files import digest
from iad_cli.storage.tensors import Tensors, with_prefix, without_prefix

if TYPE_CHECKING:
    from iad_cli.detectors.fewshot.model import FewShotModel

NETWORK = "network"
"""The prefix of the network's tensors in a checkpoint."""
NMS = 0.5
ROUND_STEPS = 300
"""The number of training steps after which a new sample of views is loaded."""


@dataclass(frozen=True)
class TrainedNetwork:
    """A trained network, with the zoom and the use of queries that it was trained for."""

    model: "FewShotModel"
    zoom: int
    with_queries: bool


class FewShotDetector(IncrementalDetector):
    """A detector that treats everything without a box in a training image as background."""

    Settings = FewShotSettings

    @cached_property
    def encodings(self) -> Encodings:
        s, device = self.settings, self.request.device
        models, limit = (s.model, s.query_model), s.cache_gb * 1e9
        return Encodings(self.reader, models, s.precision, device, self.cache, limit)

    @cached_property
    def weights_key(self) -> str:
        queries = self.settings.query_model
        return digest(super().weights_key, queries and model_key(queries))

    def appearance(self, image: int) -> Floats | None:
        whole = self.encodings.views(image, 1)
        return whole[0].patches.mean(axis=(0, 1), dtype=np.float32) if whole else None

    def precompute(self, image: int) -> None:
        self.encodings.views(image, 1)
        if self.settings.query_model:
            self.encodings.queries(image)

    @property
    def is_cache_full(self) -> bool:
        return self.encodings.uncached > 0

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
        from iad_cli.detectors.fewshot.model import FewShotModel

        s, model = self.settings, start and start.model
        zoom = choose_zoom(annotated, self.images.sizes, s.max_zoom)
        with_queries = start.with_queries if start else s.query_model is not None
        with_queries = with_queries and queries_are_useful(annotated, self.encodings)
        work = len(annotated) + sum(len(each.labels) for each in annotated)
        steps = ceil(effort * s.effort * sqrt(work))
        rounds = ceil(steps / ROUND_STEPS)
        for done in track(range(rounds), "Training the detector"):
            examples = sample_examples(annotated, self.encodings, zoom, with_queries, generator)
            if not examples:
                raise IadError(NO_READABLE_BOX)
            classes, hardware = len(self.pairs.classes), (s.precision, self.request.device)
            model = model or FewShotModel.untrained(examples, classes, *hardware)
            model.train(
                examples, ceil(steps / rounds), (1 - done / rounds, 1 - (done + 1) / rounds)
            )
            del examples  # or two samples would be in memory at once
        assert model
        choices = {"zoom": np.array([zoom]), "with_queries": np.array([with_queries])}
        return choices | with_prefix(NETWORK, model.to_tensors())

    def find_objects(self, trained: TrainedNetwork, image: int) -> Findings | None:
        if not (whole := self.encodings.views(image, 1)):
            return None
        queries = self.encodings.queries(image) if trained.with_queries else None
        tiles = self.encodings.views(image, trained.zoom) if trained.zoom > 1 else []
        found = [trained.model.find(tile, None) for tile in tiles]
        return Findings.join([trained.model.find(whole[0], queries), *found])

    def note_images(self, consequence: str) -> list[str]:
        return super().note_images(consequence) + self._note_full_cache()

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

        tensors, hardware = checkpoint.tensors, (self.settings.precision, self.request.device)
        model = FewShotModel.from_tensors(without_prefix(NETWORK, tensors), *hardware)
        return TrainedNetwork(model, int(tensors["zoom"][0]), bool(tensors["with_queries"][0]))

    def _note_full_cache(self) -> list[str]:
        full = (
            f"The cache's encodings have reached detector.cache_gb={self.settings.cache_gb:g}, so"
            f" {self.encodings.uncached:,} were computed and not kept."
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
