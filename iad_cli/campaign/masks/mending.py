"""A person mends a mask by clicks on what it lacks, and on what it has too much of."""

from functools import lru_cache
from threading import Lock
from typing import TYPE_CHECKING

import numpy as np

from iad_cli.campaign.decoding import Decoder
from iad_cli.campaign.masks.certified import CertifiedWork
from iad_cli.core.arrays import Floats
from iad_cli.core.errors import IadError
from iad_cli.core.masks import mask_area

if TYPE_CHECKING:
    from iad_cli.detectors.masks.sam import Embedding, Sam

Click = tuple[float, float, bool]
"""This is x, y, and whether that is on the object."""


class Mender:
    """It loads the segmenter at the first click. Threads may call it, and take turns."""

    def __init__(self, work: CertifiedWork, decoder: Decoder, device: str) -> None:
        self.work, self._decoder, self._device, self._turn = work, decoder, device, Lock()
        self._sam: Sam | None = None
        self._look = lru_cache(maxsize=16)(self._embed)

    def mend(self, item: int, clicks: list[Click]) -> str:
        """Return the mask that an object's box and these clicks give."""
        items = self.work.job.items
        size, box = items.images.sizes[items.image[item]], np.array(self.work.box(item))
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

        items, decoder = self.work.job.items, self._decoder
        path, size = items.images.file(items.image[item]), items.images.sizes[items.image[item]]
        self._sam = sam = self._sam or Sam(self.work.settings.segmenter, self._device)
        box = np.array(self.work.box(item))
        return decoder.submit(
            path, lambda: embed_around(sam, decoder.recent(path, size), size, box)
        ).result()
