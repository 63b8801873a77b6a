"""A pretrained model's boxes for a dataset's classes."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from iad_cli.core.arrays import Floats, Ints
from iad_cli.detectors.class_names import match_model
from iad_cli.detectors.strong.network import DetrNetwork
from iad_cli.detectors.strong.settings import StrongSettings


class Detr:
    def __init__(
        self,
        settings: StrongSettings,
        classes: Sequence[str],
        asked: Ints,
        device: str,
        needs_all: bool = True,
    ) -> None:
        """Load the model, of which some of the dataset's `classes` are `asked`."""
        self.settings = s = settings
        self.network = DetrNetwork(s.model, s.short_side, s.precision, device, "detector.model")
        self.matches, self.notes = match_model(
            s.model, self.network.classes, classes, asked, s.classes, needs_all
        )

    def propose(self, image: Image.Image, labels: Ints) -> tuple[Floats, Floats]:
        """Return the K best-scoring queries for each of L classes, with no threshold.

        The (L, K, 4) boxes are in fractions of the image's size; the scores are (L, K).
        """
        boxes, probability, _ = self.network(image)
        scores = np.stack([probability[:, self.matches[c]].max(axis=1, initial=0) for c in labels])
        queries = np.argsort(-scores, axis=1, kind="stable")[:, : self.settings.proposals]
        is_known = np.array([bool(self.matches[label]) for label in labels])
        return boxes[queries] * is_known[:, None, None], np.take_along_axis(scores, queries, axis=1)
