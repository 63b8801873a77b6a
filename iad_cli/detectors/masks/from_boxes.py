"""Masks for a whole dataset, from given boxes and SAM 2."""

from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from iad_cli.core.arrays import Floats, Ints, rows_by_group
from iad_cli.core.errors import IadError
from iad_cli.core.masks import Predicted, mask_area
from iad_cli.core.records import Images
from iad_cli.detectors.chunks import ARRAYS, Chunk, ChunkedWork, model_key
from iad_cli.detectors.masks.settings import SegmenterSettings
from iad_cli.storage.cache import Cache
from iad_cli.storage.files import digest
from iad_cli.storage.tensors import read_tensors

if TYPE_CHECKING:
    from iad_cli.detectors.masks.sam import Sam

_COLUMNS = ("scores", "features", "cues")


@dataclass
class BoxSegmenter(ChunkedWork):
    """Segmenter that makes a few masks for each of (N, 4) `boxes`, with (N,) `image`, `label`."""

    settings: SegmenterSettings
    images: Images
    image: Ints
    label: Ints
    boxes: Floats
    cache: Cache
    device: str

    def __post_init__(self) -> None:
        self.recipe = {"prompts": "boxes", "segmenter": asdict(self.settings)}
        self._query_key = digest(self.recipe, model_key(self.settings.model))
        prompts = self.image, self.label, self.boxes
        self.key = digest([chunk.key for chunk in self.chunks], self._query_key, *prompts)
        self._rows = rows_by_group(self.image, len(self.images.names))
        self.notes: list[str] = []

    @cached_property
    def sam(self) -> "Sam":
        from iad_cli.detectors.masks.sam import Sam

        return Sam(self.settings, self.device)

    def process(self, chunk: Chunk) -> Path:
        rows = [self._rows[image] for image in chunk.images]

        def build(folder: Path) -> None:
            from iad_cli.detectors.masks.candidates import segment_boxes

            starts, found, prompts = np.cumsum([0, *map(len, rows)]), [], []
            for at, image in chunk.read():
                given = image, chunk.sizes[at], self.boxes[rows[at]], self.settings.small_side
                for each in segment_boxes(self.sam, *given) if len(rows[at]) else []:
                    if mask_area(each.counts, chunk.sizes[at]):
                        found.append(each)
                        prompts.append(starts[at] + each.row)
            arrays = {
                "prompt": np.array(prompts, dtype=int),
                "counts": np.frombuffer(" ".join(each.counts for each in found).encode(), np.uint8),
                "scores": np.array([each.score for each in found], np.float32),
                "features": np.array([each.features for each in found], np.float16),
                "cues": np.array([each.cues for each in found], np.float32),
            }
            chunk.write(folder, arrays)

        inputs = [self._query_key, chunk.key, digest(*(self.boxes[each] for each in rows))]
        return self.cache.fetch("masks", inputs, chunk.about, build) / ARRAYS

    def predict(self) -> Predicted:
        """Return the masks, sorted by image, then by box, then best first."""
        self.notes += self.note_unreadable("which get no masks")
        parts, prompts, counts = [], [np.zeros(0, int)], []
        for chunk, file in zip(self.chunks, self.files, strict=True):
            if len((part := read_tensors(file)[0])["prompt"]):
                prompts.append(
                    np.concatenate([self._rows[i] for i in chunk.images])[part["prompt"]]
                )
                counts += part["counts"].tobytes().decode().split()
                parts.append(part)
        prompt = np.concatenate(prompts)
        if not parts:
            raise IadError("The segmenter found no mask in any of the boxes.")
        if lacking := len(self.boxes) - len(np.unique(prompt)):
            self.notes.append(f"Boxes for which there is no mask to offer: {lacking:,}.")
        scores, features, cues = (np.concatenate([p[name] for p in parts]) for name in _COLUMNS)
        about = self.image[prompt], self.label[prompt], counts
        return Predicted(*about, scores, features, prompt=prompt, cues=cues)
