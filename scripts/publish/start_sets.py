"""Write the sets for jobs that start from existing labels, beside those of `every_object_sets`.

    .venv/bin/python -m scripts.publish.start_sets FOLDER

- `blood-half.json` has a random half of all of Blood's images.
- `bccd-truth.json` has those of Blood's images that BCCD has too, and `bccd.json` BCCD's labels.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from iad_cli.core.arrays import Floats
from iad_cli.core.records import Dataset
from iad_cli.datasets.formats.coco import write_coco
from iad_cli.datasets.images.files import locate_images
from iad_cli.datasets.images.reading import read_thumbnail
from scripts.publish.every_object_sets import fetch, read

SIDE, SAME = 32, 0.99


def appearance(dataset: Dataset) -> Floats:
    files = filter(None, locate_images(dataset.images.names, dataset.images.folder))
    levels = np.array([read_thumbnail(file, SIDE).convert("L") for file in files], np.float32)
    levels = levels.reshape(len(levels), -1)
    levels -= levels.mean(axis=1, keepdims=True)
    return levels / np.linalg.norm(levels, axis=1, keepdims=True)


def main(to: Path) -> None:
    if not (to / "sources/bccd").exists():
        fetch(to / "sources/bccd", "Shenggan/BCCD_Dataset", "BCCD")
    blood, bccd = read(to / "sources/blood/TXL_PBC"), read(to / "sources/bccd/BCCD")
    order = np.random.default_rng(0).permutation(len(blood.images.names))
    write_coco(blood.take_images(np.sort(order[: len(order) // 2])), to / "blood-half.json")

    likeness = appearance(bccd) @ appearance(blood).T
    theirs = np.flatnonzero(likeness.max(axis=1) > SAME)
    ours, first = np.unique(likeness[theirs].argmax(axis=1), return_index=True)
    names = np.array(bccd.images.names, dtype=object)
    names[theirs[first]] = [blood.images.names[image] for image in ours]
    faulty = replace(bccd, images=replace(bccd.images, names=list(names)))
    sets = {
        "bccd": faulty.take_images(np.sort(theirs[first])),
        "bccd-truth": blood.take_images(ours),
    }
    for name, dataset in sets.items():
        write_coco(dataset, to / f"{name}.json")
        print(f"{name}: {len(dataset.objects.image):,} boxes in {len(dataset.images.names)} images")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
