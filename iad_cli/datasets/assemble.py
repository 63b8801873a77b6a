"""A reader's listing becomes a `Dataset` here, by the cleaning that every format shares."""

from pathlib import Path

import numpy as np

from iad_cli.core.arrays import Floats, Ints
from iad_cli.core.boxes import area, clip, scale_to_pixels
from iad_cli.core.errors import IadError, some_of
from iad_cli.core.names import class_key, has_image_suffix, stem, tidy
from iad_cli.core.progress import track
from iad_cli.core.records import Dataset, Images, Objects
from iad_cli.datasets.images import locate_images, read_size
from iad_cli.datasets.listing import Listing


def assemble(listing: Listing, name: str, source: Path, folder: Path | None) -> Dataset:
    """Return the dataset `name` from the `listing` of `source`, with its images in `folder`.

    Images and classes are sorted by name, so that every form of a dataset gives the same folds.
    """
    listing.check_units(source)
    names, sizes, faults = _complete_images(listing, source, folder)
    usable = sizes.min(axis=1) > 0
    order = sorted(np.flatnonzero(usable).tolist(), key=names.__getitem__)
    order.sort(key=lambda index: stem(names[index]))
    new_image = np.zeros(len(names), dtype=int)
    new_image[order] = np.arange(len(order))
    classes, new_label = merge_classes(listing)
    if classes[:1] == [""] and len(unnamed := listing.image[new_label[listing.label] == 0]):
        raise IadError(f"{source}: a box in {names[unnamed[0]]} has a class with no name.")

    boxes, image_sizes = listing.boxes, sizes.take(listing.image, axis=0)
    if listing.fractions:
        boxes = scale_to_pixels(boxes, image_sizes).round(4)
    boxes = clip(boxes, image_sizes)
    kept = np.flatnonzero(area(boxes) > 0)
    kept = kept[np.argsort(new_image[listing.image[kept]], kind="stable")]
    objects = Objects(
        new_image[listing.image[kept]],
        new_label[listing.label[kept]],
        boxes.take(kept, axis=0),
        listing.difficult[kept],
        listing.crowd[kept],
    )

    counts = {
        **{f"{what}, skipped": count for what, count in listing.skipped.items()},
        "Boxes with no area inside their image, dropped": usable[listing.image].sum() - len(kept),
        "Crowd regions, never accepted or drawn": objects.crowd.sum(),
        "Class names merged with another spelling": len(listing.classes) - len(classes),
    }
    notes = [f"{what}: {count:,}." for what, count in counts.items() if count]
    if faults:
        notes.append(f"Images of unknown size, skipped: {len(faults):,}. {some_of(faults)}.")
    images = Images([names[i] for i in order], sizes[order], folder)
    return Dataset(name, images, classes, objects, tuple(notes), listing.numbering(classes))


def merge_classes(listing: Listing) -> tuple[list[str], Ints]:
    """Return the classes, each in its commonest spelling, and the (C,) new index of each."""
    uses = np.bincount(listing.label, minlength=len(listing.classes))
    keys = [class_key(name) for name in listing.classes]
    spelling = {keys[i]: tidy(listing.classes[i]) for i in np.argsort(-uses, kind="stable")[::-1]}
    position = {key: index for index, key in enumerate(sorted(spelling))}
    return [spelling[key] for key in position], np.array([position[k] for k in keys], dtype=int)


def _complete_images(
    listing: Listing, source: Path, folder: Path | None
) -> tuple[list[str], Floats, list[str]]:
    """Take the sizes that the annotations lack from the image files, and their extensions too.

    Return the names, the sizes, and why some sizes are still zero.
    """
    names, sizes, faults = list(listing.images), listing.sizes.copy(), []
    unknown = np.flatnonzero((sizes <= 0).any(axis=1))
    if not len(unknown):
        return names, sizes, []
    files = locate_images(names, folder)
    if absent := [names[i] for i in np.intersect1d(unknown, listing.image) if files[i] is None]:
        raise IadError(
            f"{source} gives no size for {some_of(absent)}, and no such image is at hand"
            f"{f' in {folder}' if folder else ''}. Set dataset.images to the folder of images."
        )
    for index in track(unknown.tolist(), "Measuring images"):
        try:
            if (file := files[index]) is None:
                raise IadError(f"{names[index]} has no box and no file")
            sizes[index] = read_size(file)
            if not has_image_suffix(names[index]):
                names[index] += file.suffix
        except IadError as error:
            faults.append(str(error).rstrip("."))
    return names, sizes, faults
