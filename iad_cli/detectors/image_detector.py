"""Base classes for detectors in other packages."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from math import isfinite

import numpy as np
from PIL import Image

from iad_cli.core.arrays import Floats, Ints, read_only
from iad_cli.core.boxes import area, scale_to_pixels
from iad_cli.core.errors import IadError
from iad_cli.core.names import class_key
from iad_cli.detectors.checkpoint import Checkpoint
from iad_cli.detectors.findings import Findings
from iad_cli.detectors.incremental import IncrementalDetector
from iad_cli.detectors.pixels import OneStepDetector
from iad_cli.detectors.trainable import NO_READABLE_BOX, AnnotatedImage, TrainableSettings
from iad_cli.storage.files import digest
from iad_cli.storage.source_digest import digest_class
from iad_cli.storage.tensors import Tensors, storable, with_prefix, without_prefix

Detection = tuple[str, Sequence[float], float]
"""A class name, a box as x0, y0, x1, y1 in pixels, and a score."""

MODEL, TRAINED_LABELS = "model", "trained_labels"
"""Names in a checkpoint: the prefix of the plug-in's arrays, and the classes that had a box."""
THUMBNAIL_SIDE = 8


class PluginDetector(OneStepDetector):
    """The members that both kinds of plug-in detector share.

    The keys `detector.*` are the fields of the dataclass `Settings`, with their values in
    `self.settings`. Caching, shards and resuming need no code in the plug-in.
    """

    def weights(self) -> str:
        """Return text that changes with the weights, if neither the code nor a key does."""
        return ""

    @property
    def device(self) -> str:
        """Return the value of the key `device`: auto, cpu, cuda, cuda:N or mps."""
        return self.request.device

    @cached_property
    def weights_key(self) -> str:
        return digest(self.weights(), self.settings.kind, digest_class(type(self)))

    @property
    def origin(self) -> str:
        return f"made from the images with detector={self.settings.kind}"

    def _by_class(
        self, detections: Iterable[Detection], classes: list[str], image: Image.Image
    ) -> tuple[Floats, Floats]:
        """Check detections, and return (L, K, 4) boxes in fractions and (L, K) scores."""
        if not isinstance(detections, Iterable):
            raise self._invalid(detections, "`detect` must yield detections, or return a list.")
        rows: dict[str, list[list[float]]] = {class_key(name): [] for name in classes}
        for detection in detections:
            try:
                name, (x0, y0, x1, y1), score = detection
                key, values = class_key(name), list(map(float, (x0, y0, x1, y1, score)))
                if not all(map(isfinite, values)):
                    raise ValueError
            except (AttributeError, TypeError, ValueError):
                raise self._invalid(
                    detection,
                    "A detection is a class's name, a box of four finite numbers and a finite"
                    " score.",
                ) from None
            rows.get(key, []).append(values)
        padded = np.zeros((len(classes), max(map(len, rows.values())), 5))
        for place, found in zip(padded, rows.values(), strict=True):
            place[: len(found)] = np.reshape(found, (-1, 5))
        return padded[..., :4] / np.tile(image.size, 2), padded[..., 4]

    def _invalid(self, value: object, rule: str) -> IadError:
        return IadError(f"detector={self.settings.kind} gave {value!r:.100}. {rule}")


class ImageDetector(PluginDetector):
    """Base class for a fixed detector. Its `Settings` extend `DetectorSettings`."""

    @abstractmethod
    def detect(self, image: Image.Image, classes: list[str]) -> Iterable[Detection]:
        """Yield a class name, a box and a score for each object of the `classes` in an RGB image.

        A box is x0, y0, x1, y1 in the pixels of `image`. Detections of other classes are ignored.
        """

    def look(self, image: Image.Image, labels: Ints) -> tuple[Floats, Floats]:
        classes = [self.pairs.classes[label] for label in labels]
        return self._by_class(self.detect(image, classes), classes, image)


@dataclass
class TrainableDetectorSettings(TrainableSettings):
    """Base class for the `Settings` of a `TrainableImageDetector`."""


@dataclass(frozen=True)
class TrainingImage:
    """An image with its annotations. It may have no box.

    Attributes:
        open: A function that reads the image, in RGB.
        boxes: (N, 4) x0, y0, x1, y1 in the pixels of the opened image.
        classes: The class name of each box.
    """

    open: Callable[[], Image.Image]
    boxes: Floats
    classes: list[str]


@dataclass(frozen=True)
class PluginModel:
    """The `arrays` and `classes` for `detect`. `index` maps a request's class to those, or -1."""

    arrays: Tensors
    classes: list[str]
    index: Ints


class TrainableImageDetector(IncrementalDetector, PluginDetector):
    """Base class for a detector that learns from boxes. Subclasses write `train` and `detect`."""

    Settings = TrainableDetectorSettings

    @abstractmethod
    def train(self, images: Sequence[TrainingImage], generator: np.random.Generator) -> Tensors:
        """Train from scratch on all annotated images, and return the model as named arrays.

        Keep nothing in `self`: `detect` may run in another process. In a job of image-class
        pairs, such as `iad retrain`, only one object of each class in an image has a box.
        """

    @abstractmethod
    def detect(self, image: Image.Image, classes: list[str], model: Tensors) -> Iterable[Detection]:
        """Yield a class name, a box in pixels and a score from 0 to 1 for each object.

        `model` is what `train` returned, read-only. `classes` are the sorted names of the classes
        that had a box in that training, whatever the classes of the present dataset are.
        """

    def learn(
        self,
        model: PluginModel | None,
        annotated: list[AnnotatedImage],
        generator: np.random.Generator,
        effort: float,
    ) -> Tensors:
        images, labels, names = [], set(), self.pairs.classes
        for each in annotated:
            # The file may have another resolution than the dataset states.
            if photo := self.reader.read(each.image):
                boxes = scale_to_pixels(each.boxes, np.array(photo.size)).round(6)
                classes = [names[label] for label in each.labels]
                images.append(TrainingImage(partial(self.reader.open, each.image), boxes, classes))
                labels.update(each.labels.tolist())
        if not labels:
            raise IadError(NO_READABLE_BOX)
        arrays = storable(
            self.train(images, generator), f"`train` of detector={self.settings.kind}"
        )
        trained_labels = np.array(sorted(labels, key=names.__getitem__))
        return {TRAINED_LABELS: trained_labels} | with_prefix(MODEL, arrays)

    def load(self, checkpoint: Checkpoint, labels: Ints) -> PluginModel:
        arrays = {k: read_only(v) for k, v in without_prefix(MODEL, checkpoint.tensors).items()}
        trained = checkpoint.tensors[TRAINED_LABELS].tolist()
        index = np.array([trained.index(label) if label in trained else -1 for label in labels])
        return PluginModel(arrays, [checkpoint.classes[label] for label in trained], index)

    def look(self, image: Image.Image, labels: Ints) -> tuple[Floats, Floats]:
        boxes, scores = self._detect_all(self._model, image)
        return boxes[labels], scores[labels]

    def find_objects(self, model: PluginModel, image: int) -> Findings | None:
        if (photo := self.reader.read(image)) is None:
            return None
        boxes, scores = self._detect_all(model, photo)
        boxes = boxes.clip(0, 1)
        is_box = area(boxes) > 0
        score, classes = scores[is_box], np.eye(len(boxes))[is_box.nonzero()[0]]
        fit, ones = np.stack([score, score], axis=1), np.ones(len(score))
        return Findings(boxes[is_box], fit, classes, score, ones, np.zeros(len(score), dtype=bool))

    def appearance(self, image: int) -> Floats | None:
        if (photo := self.reader.read(image, THUMBNAIL_SIDE)) is None:
            return None
        return np.asarray(photo.resize((THUMBNAIL_SIDE, THUMBNAIL_SIDE)), np.float32).ravel()

    @cached_property
    def _model(self) -> PluginModel:
        return self.load(self.require_checkpoint(), self.labels)

    def _detect_all(self, model: PluginModel, image: Image.Image) -> tuple[Floats, Floats]:
        """Return (C, K, 4) boxes in fractions and (C, K) scores for all the request's classes."""
        detections = self.detect(image, list(model.classes), dict(model.arrays))
        boxes, scores = self._by_class(detections, model.classes, image)
        if len(outside := scores[(scores < 0) | (scores > 1)]):
            raise self._invalid(float(outside[0]), "A score must be from 0 to 1.")
        is_known = model.index[:, None] >= 0
        return boxes[model.index] * is_known[..., None], scores[model.index] * is_known
