"""Write the every-object sets as COCO files: each whole, and split into four fifths and one.

    .venv/bin/python -m scripts.publish.every_object_sets TO BCCD RACCOONS MASKS VOC2007

They are the folder BCCD of Shenggan/BCCD_Dataset, the whole of datitran/raccoon_dataset, the folder
train of c-palma0/facemask-data, and VOC 2007 trainval, of which 1,000 random images are taken.
`TO/NAME` becomes a link to each set's images.
"""

import sys
from pathlib import Path

import numpy as np

from iad_cli.core.records import Dataset
from iad_cli.datasets.formats.coco import write_coco
from iad_cli.datasets.load import DatasetSettings, load_dataset

VOC_IMAGES = 1000


def read(path: Path, images: Path) -> Dataset:
    dataset = load_dataset(DatasetSettings(path=str(path), images=str(images)))
    print(path.name, *dataset.notes)
    return dataset


def shuffled(dataset: Dataset) -> np.ndarray:
    return np.random.default_rng(0).permutation(len(dataset.images.names))


def main(to: Path, cells: Path, raccoons: Path, masks: Path, voc: Path) -> None:
    to.mkdir(parents=True, exist_ok=True)
    table = to / "masks.csv"
    rows = (masks / "_annotations.csv").read_text()
    table.write_text(f"filename,xmin,ymin,xmax,ymax,class\n{rows}")
    trainval = read(voc, voc / "JPEGImages")
    sets = {
        "blood-cells": read(cells / "Annotations", cells / "JPEGImages"),
        "raccoons": read(raccoons / "annotations", raccoons / "images"),
        "face-masks": read(table, masks),
        "voc-1000": trainval.take_images(np.sort(shuffled(trainval)[:VOC_IMAGES])),
    }
    for name, dataset in sets.items():
        (to / name).symlink_to(Path(str(dataset.images.folder)).resolve())
        write_coco(dataset, to / f"{name}.json")
        order = shuffled(dataset)
        for part, images in zip(("test", "train"), np.split(order, [len(order) // 5]), strict=True):
            write_coco(dataset.take_images(np.sort(images)), to / f"{name}-{part}.json")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
