"""The copies and near copies among a campaign's images. Each file is looked at once."""

from contextlib import suppress
from pathlib import Path

import numpy as np

from iad_cli.campaign.spec.files import fingerprint
from iad_cli.campaign.spec.job_spec import JobSpec
from iad_cli.core.arrays import Ints
from iad_cli.core.errors import IadError
from iad_cli.core.progress import track
from iad_cli.datasets.images.near_copies import Signatures, find_near_copies
from iad_cli.storage import versions
from iad_cli.storage.tensors import read_tensors, write_tensors

COPIES = "copies.safetensors"
"""The file of signatures, which is made again if it is lost."""


class CopyFinder:
    """Signatures of a job's images, and the pairs that they give, cached in its folder."""

    def __init__(self, spec: JobSpec, folder: Path) -> None:
        self._images, self._file = spec.items.images, folder / COPIES
        count, self._expected = len(self._images.names), spec.files.fingerprints
        self._signatures, self._seen = Signatures.unknown(count), np.zeros(count, np.int64)
        self._pairs: Ints | None = None
        with suppress(IadError, KeyError, ValueError):
            stored, header = read_tensors(self._file)
            versions.COPIES.upgrade(self._file, header)
            known = len(stored["seen"])
            for name, column in vars(self._signatures).items():
                column[:known] = stored[name]
            self._seen[:known], self._pairs = stored["seen"], stored["pairs"]

    def unseen(self) -> list[int]:
        """Return the images that have no signature yet, or one of a file that was replaced."""
        is_stale = (self._expected != 0) & (self._seen != self._expected)
        return np.flatnonzero((self._seen == 0) | is_stale).tolist()

    def look_at(self, image: int) -> None:
        """Take an image's signature. One that cannot be read is tried again the next time."""
        file = self._images.file(image)
        with suppress(IadError, OSError):
            if (found := fingerprint(file)) != self._seen[image]:
                self._signatures.read(image, file)
                self._seen[image], self._pairs = found, None

    def pairs(self) -> Ints:
        """Return (K, 2) pairs of copies, among the images that have been looked at."""
        if self._pairs is None:
            order = np.argsort(self._seen, kind="stable")
            is_same = (np.diff(self._seen[order]) == 0) & (self._seen[order[1:]] != 0)
            exact = np.c_[order[:-1], order[1:]][is_same]
            self._pairs = np.vstack([exact, find_near_copies(self._signatures, self._images.names)])
            arrays = vars(self._signatures) | {"seen": self._seen, "pairs": self._pairs}
            with suppress(IadError, OSError):  # the folder may be read-only
                write_tensors(self._file, arrays, versions.COPIES.stamp({}))
        return self._pairs


def find_copies(spec: JobSpec, folder: Path) -> Ints:
    """Return (K, 2) pairs of copies among all of a job's images."""
    finder = CopyFinder(spec, folder)
    for image in track(finder.unseen(), "Looking for copies"):
        finder.look_at(image)
    return finder.pairs()
