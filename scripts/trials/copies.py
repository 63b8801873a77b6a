"""Count the groups of near copies in folders of real images, and time the search.

    .venv/bin/python -m scripts.trials.copies FOLDER...

For each folder, this also saves every tenth image again at half its size as a poor JPEG, under an
unrelated name and every other time mirrored or turned. It counts how many of those copies are
grouped with their original.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

from iad_cli.datasets.images.files import list_images
from iad_cli.datasets.images.near_copies import Signatures, find_near_copies, group_by_pairs
from iad_cli.datasets.images.reading import read_image, read_size


def groups_of(files: list[Path], signatures: Signatures) -> np.ndarray:
    return group_by_pairs(find_near_copies(signatures, list(map(str, files))), len(files))


def signatures_of(files: list[Path]) -> Signatures:
    signatures = Signatures.unknown(len(files))
    for row, file in enumerate(files):
        signatures.read(row, file)
    return signatures


def main(*folders: str) -> None:
    print("folder, images, in groups, largest group, copies found, ms an image, seconds to search")
    for folder in folders:
        files, began = [Path(folder, name) for name in list_images(Path(folder))], time.monotonic()
        signatures, read = signatures_of(files), time.monotonic()
        sizes, searched = np.bincount(groups_of(files, signatures)), time.monotonic()
        with tempfile.TemporaryDirectory() as scratch:
            copies = [Path(scratch, f"{number}.jpg") for number in range(len(files[::10]))]
            for number, (file, copy) in enumerate(zip(files[::10], copies, strict=True)):
                image = read_image(file, np.array(read_size(file))).reduce(2)
                turned = image.transpose(Image.Transpose(number % 7)) if number % 2 else image
                turned.save(copy, quality=40)
            both = groups_of(files + copies, Signatures.join([signatures, signatures_of(copies)]))
        found = np.count_nonzero(both[: len(files) : 10] == both[len(files) :])
        counts = len(files), sizes[sizes > 1].sum(), sizes.max(), f"{found} of {len(copies)}"
        times = f"{1000 * (read - began) / len(files):.1f}", f"{searched - read:.2f}"
        print(folder, *counts, *times, sep=", ", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
