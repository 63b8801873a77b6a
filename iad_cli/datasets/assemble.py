"""From a reader's listing to a `Dataset`: the cleaning that every format shares."""

from collections import Counter
from pathlib import Path

import numpy as np

from iad_cli.core.arrays import Floats
from iad_cli.core.boxes import area, clip
from iad_cli.core.errors import IadError, some_of
from iad_cli.core.names import class_key, stem, tidy, without_suffix
from iad_cli.core.records import Dataset, Images, Objects
from iad_cli.datasets.images import locate_images, read_size
from iad_cli.datasets.listing import Listing


def assemble(listing: Listing, name: str, source: Path, folder: Path | None) -> Dataset:
    """Sort images and classes by name, so that every form of a dataset gives the same folds."""
    sizes = _complete_sizes(listing, source, folder)
    names = listing.images
    order = sorted(range(len(names)), key=lambda i: (stem(names[i]), without_suffix(names[i])))
    new_image = np.argsort(np.array(order, dtype=int))

    spellings: dict[str, str] = {}
    uses = Counter(listing.label.tolist())
    for index in sorted(range(len(listing.classes)), key=lambda index: -uses[index]):
        spellings.setdefault(class_key(listing.classes[index]), tidy(listing.classes[index]))
    position = {key: index for index, key in enumerate(sorted(spellings))}
    new_label = np.array([position[class_key(name)] for name in listing.classes], dtype=int)

    boxes = clip(listing.boxes, sizes[listing.image])
    kept = np.flatnonzero(area(boxes) > 0)
    kept = kept[np.argsort(new_image[listing.image[kept]], kind="stable")]
    unset = np.zeros(len(boxes), dtype=bool)
    objects = Objects(
        new_image[listing.image[kept]],
        new_label[listing.label[kept]],
        boxes[kept],
        (unset if listing.difficult is None else listing.difficult)[kept],
        (unset if listing.crowd is None else listing.crowd)[kept],
    )
    counts = {
        "True boxes with no area inside their image, dropped": len(boxes) - len(kept),
        "Crowd regions, never accepted or drawn": objects.crowd.sum(),
        "Class names merged with one that differs in case or padding": len(new_label)
        - len(position),
    }
    return Dataset(
        name,
        Images([names[i] for i in order], sizes[order], folder),
        [spellings[key] for key in position],
        objects,
        tuple(f"{what}: {count:,}." for what, count in counts.items() if count),
    )


def _complete_sizes(listing: Listing, source: Path, folder: Path | None) -> Floats:
    """Take the sizes that the annotations lack from the images."""
    sizes = listing.sizes.copy()
    unknown = np.flatnonzero((sizes <= 0).any(axis=1))
    if len(unknown):
        files = locate_images(listing.images, folder)
        if absent := [listing.images[index] for index in unknown if files[index] is None]:
            raise IadError(
                f"{source} gives no size for {some_of(absent)}, and {folder} has no such image."
                " Set dataset.images to the folder of images."
            )
        sizes[unknown] = [read_size(file) for index in unknown if (file := files[index])]
    return sizes
