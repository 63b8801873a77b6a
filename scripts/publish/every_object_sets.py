"""Write the benchmark's sets as COCO files, with 200 random images each.

    .venv/bin/python -m scripts.publish.every_object_sets FOLDER

`FOLDER/NAME.json` holds a set's boxes, `FOLDER/whole/NAME.json` those of all its images, and
`FOLDER/NAME` is a link to these. The data folders of each GitHub repository are fetched into
`FOLDER/sources/NAME`, unless that exists.
"""

import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from scipy import ndimage

from iad_cli.core.records import Dataset
from iad_cli.datasets.formats.coco import write_coco
from iad_cli.datasets.load import DatasetSettings, load_dataset

SOURCES = {
    "blood": ("lugan113/TXL-PBC_Dataset", "TXL_PBC"),
    "particles": ("by256/emps", "images", "segmaps"),
    "street": ("paulcop/MLvot", "ADL-Rundle-6"),
    "pears": ("ai-agriculture-circuits-and-systems/Pear640", "data"),
    "aquarium": ("Chandra0804/Underwater-Object-Detection-YOLO-V8", "aquarium_pretrain"),
    "raccoons": ("datitran/raccoon_dataset", "images", "annotations"),
    "face-masks": ("c-palma0/facemask-data", "train"),
}
IMAGES = 200
COLUMNS = ["image", "x0", "y0", "x1", "y1", "class"]


def fetch(to: Path, repository: str, *folders: str) -> None:
    to.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=to.parent) as scratch:
        clone, address = Path(scratch, "clone"), f"https://github.com/{repository}"
        subprocess.run(["git", "clone", "--depth=1", "--no-checkout", address, clone], check=True)
        subprocess.run(["git", "-C", clone, "checkout", "HEAD", "--", *folders], check=True)
        clone.rename(to)


def read(path: Path, images: Path | None = None) -> Dataset:
    return load_dataset(DatasetSettings(path=str(path), images=str(images) if images else None))


def read_table(boxes: pd.DataFrame, images: Path) -> Dataset:
    with tempfile.TemporaryDirectory() as folder:
        boxes.to_csv(file := Path(folder, "boxes.csv"), index=False)
        return read(file, images)


def particles(folder: Path) -> Dataset:
    """Box each instance of the instance maps."""
    rows = [
        (file.name, x.start, y.start, x.stop, y.stop, "particle")
        for file in sorted(folder.glob("segmaps/*.png"))
        for y, x in filter(None, ndimage.find_objects(np.asarray(Image.open(file))))
    ]
    return read_table(pd.DataFrame(rows, columns=COLUMNS), folder / "images")


def street(folder: Path) -> Dataset:
    return replace(read(folder / "gt/gt.txt", folder / "img1"), classes=["person"])


def main(to: Path) -> None:
    sources = to / "sources"
    for name, source in SOURCES.items():
        if not (sources / name).exists():
            fetch(sources / name, *source)
    masks = sources / "face-masks/train"
    sets = {
        "blood": read(sources / "blood/TXL_PBC"),
        "particles": particles(sources / "particles"),
        "street": street(sources / "street/ADL-Rundle-6"),
        "pears": read(sources / "pears/data"),
        "aquarium": read(sources / "aquarium/aquarium_pretrain"),
        "raccoons": read(sources / "raccoons/annotations", sources / "raccoons/images"),
        "face-masks": read_table(pd.read_csv(masks / "_annotations.csv", names=COLUMNS), masks),
    }
    (to / "whole").mkdir(exist_ok=True)
    for name, whole in sets.items():
        order = np.random.default_rng(0).permutation(len(whole.images.names))
        dataset = whole.take_images(np.sort(order[:IMAGES]))
        (to / name).unlink(missing_ok=True)
        (to / name).symlink_to(Path(str(dataset.images.folder)).resolve())
        write_coco(dataset, to / f"{name}.json")
        write_coco(whole, to / "whole" / f"{name}.json")
        print(f"{name}: {len(dataset.objects.image):,} of {len(whole.objects.image):,} objects")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
