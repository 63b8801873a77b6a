"""The segmenter's run over a dataset: the strong detector's boxes prompt it, chunk by chunk."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image

from iad_cli.core.arrays import Floats, Ints
from iad_cli.core.masks import Predicted, mask_area, mask_iou
from iad_cli.core.records import Images
from iad_cli.detectors.chunk_run import ARRAYS, ChunkRun, model_key
from iad_cli.detectors.chunks import Chunk
from iad_cli.detectors.settings import SegmenterSettings, StrongSettings
from iad_cli.storage.cache import Cache
from iad_cli.storage.files import digest
from iad_cli.storage.tensors import Tensors, read_tensors, write_tensors

if TYPE_CHECKING:
    from iad_cli.detectors.segmenter import Segmenter
    from iad_cli.detectors.strong import StrongDetector


class MaskRun(ChunkRun):
    """It receives the names of the classes to look for, and nothing of any one image's content."""

    def __init__(
        self,
        detector: StrongSettings,
        settings: SegmenterSettings,
        images: Images,
        classes: Sequence[str],
        asked: Ints,
        cache: Cache,
    ) -> None:
        super().__init__(detector.model, images, cache)
        self.strong, self.settings, self.classes, self.asked = detector, settings, classes, asked
        self.recipe: dict[str, Any] = {"detector": detector.recipe(), "segmenter": asdict(settings)}
        self.asking = digest(self.recipe, self.model_key, model_key(settings.model), classes, asked)
        self.key = digest(self.key, self.asking)

    @cached_property
    def detector(self) -> "StrongDetector":
        from iad_cli.detectors.strong import StrongDetector

        return StrongDetector(self.strong, self.classes, self.asked)

    @cached_property
    def segmenter(self) -> "Segmenter":
        from iad_cli.detectors.segmenter import Segmenter

        return Segmenter(self.settings)

    def process(self, chunk: Chunk) -> Path:
        def build(folder: Path) -> None:
            faults: dict[str, str] = {}
            found = [self.look(image, chunk.sizes[at], at) for at, image in chunk.read(faults)]
            write_tensors(folder / ARRAYS, self._join(found), faults)

        inputs = [self.asking, chunk.key]
        return self.cache.fetch("masks", inputs, self.describe(chunk), build) / ARRAYS

    def look(self, image: Image.Image, size: Floats, position: int) -> Tensors:
        """Return a row a mask; their counts are joined into lines of one text."""
        boxes, confidence = self.detector.propose(image, self.asked)
        sure = confidence > self.settings.confidence
        if not sure.any():
            return {}
        counts, quality, features, backbone = self.segmenter.segment(image, size, boxes[sure])
        label, scores = self.asked[sure.nonzero()[0]], confidence[sure] * quality
        kept = _distinct(counts, label, scores, size, self.settings.nms)
        return {
            "image": np.full(len(kept), position),
            "label": label[kept],
            "counts": np.frombuffer("".join(f"{counts[i]}\n" for i in kept).encode(), np.uint8),
            "scores": scores[kept],
            "features": features[kept],
            "backbone": backbone[kept],
        }

    def predict(self) -> Predicted:
        self.report_unread("which get no masks")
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
        return {name: np.concatenate([own[name] for own in (none, *parts) if own]) for name in none}


def _distinct(counts: list[str], label: Ints, scores: Floats, size: Floats, nms: float) -> Ints:
    """Drop masks that are empty, or overlap a better one of their class by more than `nms`."""
    same = (mask_iou(counts, counts, size) > nms) & (label[:, None] == label)
    kept: list[int] = []
    for row in np.argsort(-scores, kind="stable"):
        if mask_area(counts[row], size) and not same[row, kept].any():
            kept.append(row)
    return np.array(kept, dtype=int)
