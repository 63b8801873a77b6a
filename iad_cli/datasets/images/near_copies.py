"""Search for duplicate and near-duplicate images, in O(N log N) time.

Candidates are images whose perceptual hashes sort next to each other under some permutation of
the bits, and images whose names are neighbours, as a clip's frames are. A candidate is confirmed
if the gradients of the two thumbnails correlate. A second search, on thumbnails that are rotated to
a canonical orientation, finds mirrored and rotated copies.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from iad_cli.core.arrays import Bools, Columns, Floats, Ints, distinct
from iad_cli.core.names import natural_key
from iad_cli.datasets.images.reading import read_thumbnail

SIDE = 16
PERMUTATIONS, WINDOW = 32, 4
"""How many times the hashes are sorted, and with how many successors each is compared."""
MAX_DISTANCE = 14
"""Candidates' hashes differ in at most this many of their 64 bits."""
MIN_CORRELATION, MIN_NEIGHBOUR_CORRELATION, MIN_ROTATED_CORRELATION = 0.7, 0.6, 0.9
_BLOCK = 20_000


@dataclass(frozen=True)
class Signatures(Columns):
    """Hashes and thumbnails of N images, in their own and in the canonical orientation.

    Attributes:
        hashes: (N, 2, 64) bits of each pHash.
        thumbnails: (N, 2, SIDE, SIDE) grey levels, all 0 for an image that has not been read.
    """

    hashes: Bools
    thumbnails: Ints

    @classmethod
    def unknown(cls, count: int) -> "Signatures":
        return cls(np.zeros((count, 2, 64), dtype=bool), np.zeros((count, 2, SIDE, SIDE), np.uint8))

    def read(self, row: int, file: Path) -> None:
        """Fill in a `row` from an image's file."""
        from imagehash import phash

        grey = read_thumbnail(file, 2 * SIDE).convert("L")
        for view, image in enumerate([grey, Image.fromarray(_canonical(np.asarray(grey)))]):
            self.hashes[row, view] = phash(image).hash.ravel()
            self.thumbnails[row, view] = np.array(image.reduce(2))


def find_near_copies(signatures: Signatures, names: list[str]) -> Ints:
    """Return (K, 2) pairs of images that look alike. Copies are joined through a chain of pairs."""
    hashes, thumbnails = signatures.hashes, signatures.thumbnails
    (rows,) = np.ptp(thumbnails[:, 0], axis=(1, 2)).nonzero()
    by_name = _neighbours(
        np.array(sorted(rows, key=lambda row: natural_key(names[row])), dtype=int)
    )
    searches = (
        (by_name, 0, MIN_NEIGHBOUR_CORRELATION),
        (rows[_by_hash(hashes[rows, 0])], 0, MIN_CORRELATION),
        (rows[_by_hash(hashes[rows, 1])], 1, MIN_ROTATED_CORRELATION),
    )
    confirmed = [
        pairs[_correlation(thumbnails[:, view], pairs) >= least] for pairs, view, least in searches
    ]
    return np.vstack(confirmed)


def group_by_pairs(pairs: Ints, count: int) -> Ints:
    """Return each image's (count,) group: the lowest index connected to it by (K, 2) `pairs`."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    graph = coo_array((np.ones(len(pairs), dtype=bool), tuple(pairs.T)), shape=(count, count))
    component = connected_components(graph, directed=False)[1]
    return np.unique(component, return_index=True)[1][component]


def _canonical(levels: Ints) -> Ints:
    """Mirror and transpose a square until its centre of mass lies in one eighth of it."""
    places = np.arange(len(levels)) - (len(levels) - 1) / 2
    down, across = (places @ levels.sum(axis=axis, dtype=int) for axis in (1, 0))
    levels = levels[:: 1 if down >= 0 else -1, :: 1 if across >= 0 else -1]
    return np.ascontiguousarray(levels if abs(across) >= abs(down) else levels.T)


def _by_hash(hashes: Bools) -> Ints:
    """Return (K, 2) pairs of rows whose (N, 64) `hashes` are near each other."""
    packed, generator, keys = _packed(hashes), np.random.default_rng(0), np.zeros(0, dtype=int)
    for _ in range(PERMUTATIONS):
        shuffled = _packed(hashes[:, generator.permutation(64)])
        pairs = _neighbours(np.argsort(shuffled, kind="stable"))
        is_near = np.bitwise_count(packed[pairs[:, 0]] ^ packed[pairs[:, 1]]) <= MAX_DISTANCE
        keys = distinct(np.r_[keys, np.sort(pairs[is_near]) @ [len(hashes), 1]])
    return np.column_stack(np.divmod(keys, len(hashes)))


def _packed(bits: Bools) -> Ints:
    return np.ascontiguousarray(np.packbits(bits, axis=1)).view(">u8").ravel().astype(np.uint64)


def _neighbours(order: Ints) -> Ints:
    return np.vstack([np.c_[order[:-step], order[step:]] for step in range(1, WINDOW + 1)])


def _correlation(thumbnails: Ints, pairs: Ints) -> Floats:
    def gradients(rows: Ints) -> Floats:
        levels = thumbnails[rows].astype(np.float32)
        both = np.hstack([np.diff(levels, axis=2), np.diff(levels, axis=1).swapaxes(1, 2)])
        return both / np.linalg.norm(both, axis=(1, 2), keepdims=True)

    blocks = np.array_split(pairs, len(pairs) // _BLOCK + 1)
    return np.concatenate(
        [(gradients(b[:, 0]) * gradients(b[:, 1])).sum(axis=(1, 2)) for b in blocks]
    )
