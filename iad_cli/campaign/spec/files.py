"""A campaign knows its images by their content, and so notices what has happened to its folder."""

import hashlib
import os
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from iad_cli.core.arrays import Ints
from iad_cli.core.progress import track
from iad_cli.core.records import Images
from iad_cli.datasets.images.files import list_images

BLOCKS, BLOCK_BYTES = 16, 16_384
"""The most blocks that are read of a file. They are spread from its start to its end."""


def fingerprint(path: Path) -> int:
    """Return a digest of a file's length and content, which is never 0."""
    with path.open("rb", buffering=0) as stream:
        size = stream.seek(0, 2)
        state, count = hashlib.sha256(str(size).encode()), min(-(-size // BLOCK_BYTES), BLOCKS)
        for block in range(count):
            stream.seek(max(size - BLOCK_BYTES, 0) * block // max(count - 1, 1))
            state.update(stream.read(BLOCK_BYTES))
    return int.from_bytes(state.digest()[:8], signed=True) or 1


def stamp(path: Path | str) -> tuple[int, int]:
    found = os.stat(path)  # noqa: PTH116 (making a Path takes longer than the call)
    return found.st_size, found.st_mtime_ns


@dataclass(frozen=True)
class KnownFiles:
    """The state of a job's I images when they joined it.

    Attributes:
        fingerprints: (I,) is each one's, or 0 in a campaign that is older than fingerprints.
        stamps: (I, 2) is each file's length and time. While those stay, it is not read again.
        left_out: These files of the folder were not taken. None stands for unknown.
    """

    fingerprints: Ints
    stamps: Ints
    left_out: list[str] | None

    @classmethod
    def of(cls, images: Images, listed: list[str]) -> "KnownFiles":
        assert images.folder
        paths = [images.folder / name for name in images.names]
        found = np.array([(fingerprint(p), *stamp(p)) for p in track(paths, "Noting the images")])
        found = found.astype(np.int64).reshape(-1, 3)
        return cls(found[:, 0], found[:, 1:], sorted(set(listed) - set(images.names)))

    @classmethod
    def unknown(cls, count: int) -> "KnownFiles":
        return cls(np.zeros(count, np.int64), np.zeros((count, 2), np.int64), None)

    def is_replaced(self, image: int, path: Path | str) -> bool:
        """Tell whether the file at `path` is not this image. With none there, raise `OSError`."""
        if list(stamp(path)) == self.stamps[image].tolist() or not self.fingerprints[image]:
            return False
        return fingerprint(Path(path)) != int(self.fingerprints[image])


@dataclass(frozen=True)
class Survey:
    """The job's images that are `missing` or `replaced`, and the folder's `new` ones."""

    missing: list[int] = field(default_factory=list)
    replaced: list[int] = field(default_factory=list)
    new: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, images: Images, known: KnownFiles, labelled: bool) -> "Survey":
        """Where it is unknown which files the labels left out, none counts as new."""
        assert images.folder
        survey = cls()
        for image, name in enumerate(images.names):
            try:
                if known.is_replaced(image, f"{images.folder}/{name}"):
                    survey.replaced.append(image)
            except OSError:
                survey.missing.append(image)
        if known.left_out is not None or not labelled:
            old = {*images.names, *(known.left_out or ())}
            survey.new.extend(name for name in list_images(images.folder) if name not in old)
        return survey
