"""A pretrained model's boxes for a dataset's classes."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from iad_cli.core.arrays import Floats, Ints
from iad_cli.core.errors import IadError, some_of
from iad_cli.detectors.class_names import match_classes
from iad_cli.detectors.strong.network import DetrNetwork
from iad_cli.detectors.strong.settings import StrongSettings


class Detr:
    def __init__(
        self, settings: StrongSettings, classes: Sequence[str], asked: Ints, device: str
    ) -> None:
        """Load the model, which must know those of the dataset's `classes` that are `asked`."""
        self.settings = s = settings
        self.network = DetrNetwork(s.model, s.short_side, s.precision, device, "detector.model")
        known = self.network.classes
        self.matches = match_classes(classes, known, settings.classes)
        if lacking := [classes[label] for label in np.unique(asked) if not self.matches[label]]:
            raise IadError(
                f"{settings.model} has no class for: {some_of(lacking, 100)}. Map each with"
                f" detector.classes.NAME=ITS_NAME, or use detector=weak."
                f" It has: {some_of(dict.fromkeys(known), 100)}."
            )

    def propose(self, image: Image.Image, labels: Ints) -> tuple[Floats, Floats]:
        """Return the K best-scoring queries for each of L classes, with no threshold.

        The (L, K, 4) boxes are in fractions of the image's size; the scores are (L, K).
        """
        boxes, probability, _ = self.network(image)
        scores = np.stack([probability[:, self.matches[label]].max(axis=1) for label in labels])
        queries = np.argsort(-scores, axis=1, kind="stable")[:, : self.settings.proposals]
        return boxes[queries], np.take_along_axis(scores, queries, axis=1)
