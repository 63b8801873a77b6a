"""Which images are the frames of which clip, as their names tell."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from iad_cli.core.arrays import Floats, Ints
from iad_cli.core.names import natural_key, stem

VIDEO_SUFFIXES = (
    *(".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".mpg", ".mpeg", ".mts", ".m2ts"),
    *(".wmv", ".flv", ".3gp", ".ogv"),
)
_TIME = re.compile(r"_(\d{1,12})ms\.jpg$")


def is_video(name: str) -> bool:
    return name.lower().endswith(VIDEO_SUFFIXES)


def frame_name(video_stem: str, milliseconds: int) -> str:
    """Return the name of a frame's file, which lies in a folder with the name of its video."""
    return f"{video_stem}_{milliseconds:09}ms.jpg"


@dataclass(frozen=True)
class Clips:
    """The `frames` of each clip in their order, as indices of the images with these `names`."""

    names: list[str]
    frames: dict[str, Ints]

    @classmethod
    def of(cls, names: list[str], are_frames: bool) -> "Clips":
        """Find the frames of videos. If all `are_frames`, each other folder is a clip too."""
        found: dict[str, list[int]] = {}
        for image, name in enumerate(names):
            folder = name.rpartition("/")[0]
            if are_frames or (is_video(folder) and _TIME.search(name)):
                found.setdefault(folder, []).append(image)
        in_order = (sorted(own, key=lambda i: natural_key(names[i])) for own in found.values())
        return cls(names, dict(zip(found, map(np.array, in_order), strict=True)))

    def __bool__(self) -> bool:
        return bool(self.frames)

    def seconds(self, image: int) -> float | None:
        """Return the time of a video's frame."""
        found = _TIME.search(self.names[image])
        return int(found[1]) / 1000 if found else None

    def find(self, image: int) -> tuple[Ints, Floats, int] | None:
        """Return the frames of an image's clip, their places in time, and its own index there."""
        return self._places.get(image)

    def coarse_to_fine(self, order: Ints) -> Ints:
        """Sort the frames in an order of images, so that each comes midway between earlier ones."""
        gap = np.zeros(len(order), dtype=int)
        for frames in self.frames.values():
            rank = np.arange(len(frames))
            gap[frames] = rank & -rank
            gap[frames[[0, -1]]] = len(order)
        order, is_frame = order.copy(), gap[order] > 0
        order[is_frame] = order[is_frame][np.argsort(-gap[order[is_frame]], kind="stable")]
        return order

    @cached_property
    def _places(self) -> dict[int, tuple[Ints, Floats, int]]:
        """A frame's place is the last number in its name, as long as those rise."""
        places: dict[int, tuple[Ints, Floats, int]] = {}
        for frames in self.frames.values():
            numbers = [re.findall(r"\d{1,15}", f"0 {stem(self.names[i])}")[-1] for i in frames]
            times = np.array(numbers, dtype=float)
            times = times if (np.diff(times) > 0).all() else np.arange(len(frames), dtype=float)
            places |= {image: (frames, times, at) for at, image in enumerate(frames.tolist())}
        return places
