"""The interface of a detector that keeps learning during an every-object job."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any

import numpy as np

from iad_cli.core.arrays import Floats, Ints
from iad_cli.core.records import Collected
from iad_cli.detectors.checkpoint import Checkpoint
from iad_cli.detectors.findings import Findings
from iad_cli.detectors.trainable import AnnotatedImage, TrainableDetector
from iad_cli.storage.tensors import Tensors

FROM_SCRATCH = 2
"""The `effort` of training on all boxes at once. An ordinary refit has an effort of 1."""


class IncrementalDetector(TrainableDetector):
    """A detector that is refitted as images are finished, and runs on one image at a time.

    A `model` is whatever `load` returns. Callers only keep it and pass it back, so one detector
    can serve several models.
    """

    @abstractmethod
    def load(self, checkpoint: Checkpoint, labels: Ints) -> Any:
        """Return a model. `labels` has the checkpoint's class for each of the request's, or -1."""

    @abstractmethod
    def learn(
        self,
        model: Any | None,
        annotated: list[AnnotatedImage],
        generator: np.random.Generator,
        effort: float,
    ) -> Tensors:
        """Train on all finished images and return a checkpoint's arrays. `model` may be changed."""

    @abstractmethod
    def find_objects(self, model: Any, image: int) -> Findings | None:
        """Return the boxes of all classes in an image, or None if it is unreadable."""

    @abstractmethod
    def appearance(self, image: int) -> Floats | None:
        """Read an image and return a vector for clustering, or None if it is unreadable.

        A detector that caches features caches those of the whole image here.
        """

    def precompute(self, image: int) -> None:
        """Cache all features of an image that can be computed before training."""
        self.appearance(image)

    @property
    def is_cache_full(self) -> bool:
        """Tell whether features are no longer stored, so that computing them early is wasted."""
        return False

    @property
    def faults(self) -> Mapping[int, str]:
        """Return the reason for each image that was found to be unreadable so far."""
        return self.reader.faults

    def note_images(self, consequence: str) -> list[str]:
        """Return warnings about the images so far. `consequence` follows 'Unreadable images, '."""
        return self.note_faults(self.faults, consequence)

    def load_start(self) -> Any | None:
        """Return the model in `detector.checkpoint`, or None if that key is unset."""
        return self.load(self.checkpoint, self.labels) if self.checkpoint else None

    def fit(self, collected: Collected, generator: np.random.Generator) -> Tensors:
        return self.learn(None, self.annotated_images(collected), generator, FROM_SCRATCH)
