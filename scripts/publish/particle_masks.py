"""Write all the particles of the benchmark's sources, with their masks, as a COCO file.

.venv/bin/python -m scripts.publish.particle_masks FOLDER/sources/particles TO.json
"""

import sys
from pathlib import Path

import numpy as np
from PIL import Image

from iad_cli.core.masks import encode
from iad_cli.datasets.formats.coco_masks import write_coco_masks
from scripts.publish.every_object_sets import particles


def main(folder: Path, to: Path) -> None:
    dataset = particles(folder)
    maps = (np.asarray(Image.open(folder / "segmaps" / name)) for name in dataset.images.names)
    counts = [encode(each == number) for each in maps for number in np.unique(each[each > 0])]
    write_coco_masks(dataset, counts, {}, to)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
