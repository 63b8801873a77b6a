"""Editing a mask by clicks on what it lacks, and on what it has too much of."""

from functools import lru_cache
from threading import Lock
from typing import TYPE_CHECKING

import numpy as np

from iad_cli.campaign.images.decoding import Decoder
from iad_cli.core.arrays import Floats
from iad_cli.core.errors import IadError
from iad_cli.core.masks import mask_area
from iad_cli.detectors.masks.settings import SegmenterSettings
from iad_cli.jobs.masks.certified import CertifiedJob

if TYPE_CHECKING:
    from iad_cli.detectors.masks.sam import Embedding, Sam

Click = tuple[float, float, bool]
"""x, y, and whether that is on the object."""


class MaskEditor:
    """Loads the segmenter at the first click. Threads may call it, and take turns."""

    def __init__(
        self, job: CertifiedJob, segmenter: SegmenterSettings, decoder: Decoder, device: str
    ) -> None:
        self.job, self._segmenter, self._decoder, self._device = job, segmenter, decoder, device
        self._turn = Lock()
        self._sam: Sam | None = None
        self._look = lru_cache(maxsize=16)(self._embed)

    def edit(self, item: int, clicks: list[Click]) -> str:
        """Return the mask that an object's box and these clicks give."""
        size, box = self.job.items.size(item), np.array(self.job.object_box(item))
        with self._turn:
            from iad_cli.detectors.masks.candidates import refine_mask

            seen, window = self._look(item)
            assert self._sam
            points = np.array(clicks, dtype=float).clip([*window[:2], 0], [*window[2:], 1])
            counts = refine_mask(self._sam, seen, window, size, box, points)
        if not mask_area(counts, size):
            raise IadError("Those clicks leave nothing of the mask. Undo the last one.")
        return counts

    def _embed(self, item: int) -> tuple["Embedding", Floats]:
        from iad_cli.detectors.masks.candidates import embed_around
        from iad_cli.detectors.masks.sam import Sam

        items, decoder = self.job.items, self._decoder
        path, size = items.images.file(items.image[item]), items.size(item)
        self._sam = sam = self._sam or Sam(self._segmenter, self._device)
        box = np.array(self.job.object_box(item))
        return decoder.submit(
            path, lambda: embed_around(sam, decoder.recent(path, size), size, box)
        ).result()
