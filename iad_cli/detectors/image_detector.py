"""The base class for other packages' detectors."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from functools import cached_property
from math import isfinite

import numpy as np
from PIL import Image

from iad_cli.core.arrays import Floats, Ints
from iad_cli.core.errors import IadError
from iad_cli.core.names import class_key
from iad_cli.detectors.pixels import OneStepDetector


class ImageDetector(OneStepDetector):
    """A subclass finds boxes in one image. It gets the cache, shards and resuming for nothing.

    Its keys are the fields of its attribute `Settings`, a dataclass that extends
    `DetectorSettings`, and their values are in `self.settings`.
    """

    @abstractmethod
    def detect(
        self, image: Image.Image, classes: list[str]
    ) -> Iterable[tuple[str, Sequence[float], float]]:
        """Return a class, a box and a score for each detection of the `classes` in an RGB image.

        A box is x0, y0, x1, y1 in the pixels of `image`. Detections of other classes are ignored.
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
        return self.weights()

    @property
    def origin(self) -> str:
        return f"made from the images with detector={self.settings.kind}"

    def look(self, image: Image.Image, labels: Ints) -> tuple[Floats, Floats]:
        classes = [self.pairs.classes[label] for label in labels]
        rows: dict[str, list[list[float]]] = {class_key(name): [] for name in classes}
        for detection in self.detect(image, classes):
            try:
                name, (x0, y0, x1, y1), score = detection
                key, values = class_key(name), list(map(float, (x0, y0, x1, y1, score)))
                if not all(map(isfinite, values)):
                    raise ValueError
            except (AttributeError, TypeError, ValueError):
                raise IadError(
                    f"detector={self.settings.kind} gave {detection!r}. A detection is a class's"
                    " name, a box of four finite numbers and a finite score."
                ) from None
            rows.get(key, []).append(values)
        padded = np.zeros((len(classes), max(map(len, rows.values())), 5))
        for place, found in zip(padded, rows.values(), strict=True):
            place[: len(found)] = np.reshape(found, (-1, 5))
        return padded[..., :4] / np.tile(image.size, 2), padded[..., 4]
