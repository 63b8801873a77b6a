"""Editing a mask by clicks and by a brush. Each changes only the part that it touches."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from threading import Lock
from typing import TYPE_CHECKING, Self

import numpy as np
from PIL import Image, ImageDraw

from iad_cli.campaign.campaign import OpenCampaign
from iad_cli.campaign.images.decoding import Decoder
from iad_cli.campaign.spec.settings import MaskCampaignSettings
from iad_cli.core.arrays import Bools, Floats
from iad_cli.core.errors import IadError
from iad_cli.core.masks import decode, encode, mask_area
from iad_cli.detectors.masks.settings import SegmenterSettings
from iad_cli.jobs.masks.job import MaskJob

if TYPE_CHECKING:
    from iad_cli.detectors.masks.sam import Embedding, Sam


@dataclass(frozen=True)
class Stroke:
    """A brush's stroke that `adds` to a mask or takes from it. With no `radius`, it is a click."""

    points: tuple[tuple[float, float], ...]
    adds: bool
    radius: float = 0


class MaskEditor:
    """Threads may call it, and take turns."""

    def __init__(
        self, job: MaskJob, segmenter: SegmenterSettings, decoder: Decoder, device: str
    ) -> None:
        self.job, self._segmenter, self._decoder, self._device = job, segmenter, decoder, device
        self._turn = Lock()
        self._sam: Sam | None = None
        self._look = lru_cache(maxsize=16)(self._embed)
        self._after = lru_cache(maxsize=1024)(self._apply)

    @classmethod
    def of(cls, campaign: OpenCampaign, decoder: Decoder, device: str) -> Self | None:
        """Return an editor, if the campaign has masks."""
        job, settings = campaign.job, campaign.spec.settings
        if isinstance(job, MaskJob) and isinstance(settings, MaskCampaignSettings):
            return cls(job, settings.segmenter, decoder, device)
        return None

    @property
    def is_for_annotators(self) -> bool:
        """Whether annotators edit masks. The owner always may."""
        return "mend" in self.job.question_types["mask"].answers

    def load_ahead(self) -> None:
        """Load the segmenter, and run it once. If that fails, the first click says why."""
        with self._turn, suppress(IadError):
            self._look(0)

    def edit(self, item: int, shown: str, strokes: tuple[Stroke, ...]) -> str:
        """Return the mask that some strokes make of the `shown`. With none, prepare for a click."""
        with self._turn:
            if not strokes:
                self._look(item)
            for count in range(1, len(strokes) + 1):
                shown = self._after(item, shown, strokes[:count])
        if strokes and not mask_area(shown, self.job.items.size(item)):
            raise IadError("That leaves nothing of the mask.")
        return shown

    def _apply(self, item: int, counts: str, strokes: tuple[Stroke, ...]) -> str:
        """Apply the last of some strokes."""
        size, last = self.job.items.size(item), strokes[-1]
        pixels = decode(counts, size)
        if last.radius:
            return encode(np.where(_paint(last, size), last.adds, pixels))
        for region in self._regions(item, [each for each in strokes if not each.radius]):
            if (touched := connected_part(region & (pixels != last.adds), last.points[0])).any():
                return encode(np.where(touched, last.adds, pixels))
        return counts

    def _regions(self, item: int, clicks: list[Stroke]) -> Iterator[Bools]:
        """Yield what the last click may mean: by the box and all clicks, or else by itself."""
        from iad_cli.detectors.masks.candidates import part_at, refine_mask

        size, box = self.job.items.size(item), np.array(self.job.object_box(item))
        seen, window = self._look(item)
        points = np.array([(*each.points[0], each.adds) for each in clicks], dtype=float)
        points = points.clip([*window[:2], 0], [*window[2:], 1])
        held = np.r_[box.reshape(2, 2), points[points[:, 2] > 0, :2]]
        view = self._load(), seen, window, size, np.r_[held.min(axis=0), held.max(axis=0)]
        yield decode(refine_mask(*view, points), size) == clicks[-1].adds
        yield decode(part_at(*view, points[-1, :2]), size)

    def _load(self) -> "Sam":
        from iad_cli.detectors.masks.sam import Sam

        self._sam = self._sam or Sam(self._segmenter, self._device)
        return self._sam

    def _embed(self, item: int) -> tuple["Embedding", Floats]:
        from iad_cli.detectors.masks.candidates import embed_around

        items, decoder, sam = self.job.items, self._decoder, self._load()
        path, size = items.images.file(items.image[item]), items.size(item)
        box = np.array(self.job.object_box(item))
        return decoder.submit(
            path, lambda: embed_around(sam, decoder.recent(path, size), size, box)
        ).result()


def connected_part(pixels: Bools, point: tuple[float, float]) -> Bools:
    """Return the part of (H, W) `pixels` that is connected to a point, which may be none."""
    from scipy.ndimage import label

    parts = label(pixels)[0]
    row, column = np.clip(point[::-1], 0, np.array(pixels.shape) - 1).astype(int)
    return np.asarray(pixels & (parts == parts[row, column]))


def _paint(stroke: Stroke, size: Floats) -> Bools:
    canvas = Image.new("1", tuple(size.round().astype(int)))
    points, radius = np.clip(stroke.points, 0, size), min(stroke.radius, size.max())
    pen, reach = ImageDraw.Draw(canvas), max(radius - 0.5, 0)
    pen.line(points.ravel().tolist(), fill=1, width=max(round(2 * radius), 1))
    for point in points:
        pen.ellipse([*(point - reach), *(point + reach)], fill=1)
    return np.asarray(canvas)
