"""Masks for a whole dataset, from the strong detector's boxes and SAM 2."""

from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image

from iad_cli.core.arrays import Floats, Ints
from iad_cli.core.masks import Predicted
from iad_cli.core.records import Images
from iad_cli.core.suppression import distinct_masks
from iad_cli.detectors.chunks import ARRAYS, Chunk, ChunkedWork, model_key
from iad_cli.detectors.masks.settings import SegmenterSettings
from iad_cli.detectors.strong.settings import StrongSettings
from iad_cli.storage.cache import Cache
from iad_cli.storage.files import digest
from iad_cli.storage.tensors import Tensors, read_tensors

if TYPE_CHECKING:
    from iad_cli.detectors.masks.sam import Sam
    from iad_cli.detectors.strong.model import Detr


@dataclass
class Segmenter(ChunkedWork):
    """Detector and segmenter. They know the classes, but not which ones an image has."""

    strong: StrongSettings
    settings: SegmenterSettings
    images: Images
    classes: list[str]
    asked: Ints
    cache: Cache
    device: str

    def __post_init__(self) -> None:
        self.recipe = {"detector": self.strong.recipe(), "segmenter": asdict(self.settings)}
        models = model_key(self.strong.model), model_key(self.settings.model)
        self.query_key = digest(self.recipe, *models, self.classes, self.asked)
        self.key = digest([chunk.key for chunk in self.chunks], self.query_key)
        self.notes: list[str] = []

    @cached_property
    def detector(self) -> "Detr":
        from iad_cli.detectors.strong.model import Detr

        return Detr(self.strong, self.classes, self.asked, self.device)

    @cached_property
    def sam(self) -> "Sam":
        from iad_cli.detectors.masks.sam import Sam

        return Sam(self.settings, self.device)

    def process(self, chunk: Chunk) -> Path:
        def build(folder: Path) -> None:
            found = [self.look(image, chunk.sizes[at], at) for at, image in chunk.read()]
            chunk.write(folder, self._join(found))

        inputs = [self.query_key, chunk.key]
        return self.cache.fetch("masks", inputs, chunk.about, build) / ARRAYS

    def look(self, image: Image.Image, size: Floats, position: int) -> Tensors:
        """Return one row per mask. The run-length strings are joined into one text, a line each."""
        boxes, confidence = self.detector.propose(image, self.asked)
        is_confident = confidence > self.settings.confidence
        if not is_confident.any():
            return {}
        counts, quality, features, backbone = self.sam.segment(image, size, boxes[is_confident])
        label, scores = self.asked[is_confident.nonzero()[0]], confidence[is_confident] * quality
        kept = distinct_masks(counts, label, scores, size, self.settings.nms)
        return {
            "image": np.full(len(kept), position),
            "label": label[kept],
            "counts": np.frombuffer("".join(f"{counts[i]}\n" for i in kept).encode(), np.uint8),
            "scores": scores[kept],
            "features": features[kept],
            "backbone": backbone[kept],
        }

    def predict(self) -> Predicted:
        self.notes += self.note_unreadable("which get no masks")
        parts = [read_tensors(file)[0] for file in self.files]
        for chunk, part in zip(self.chunks, parts, strict=True):
            part["image"] = chunk.images[part["image"]]
        columns: dict[str, Any] = self._join(parts)
        return Predicted(**columns | {"counts": columns["counts"].tobytes().decode().split()})

    def _join(self, parts: list[Tensors]) -> Tensors:
        none = {
            **dict.fromkeys(("image", "label"), np.zeros(0, int)),
            "counts": np.zeros(0, np.uint8),
            "scores": np.zeros(0, np.float32),
            **dict.fromkeys(("features", "backbone"), np.zeros((0, self.settings.dimensions), "e")),
        }
        return {
            name: np.concatenate([part[name] for part in (none, *parts) if part]) for name in none
        }
