"""Conversion of a `Listing` to a `Dataset`, with the cleaning that all formats share."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from iad_cli.core.arrays import Bools, Floats, Ints
from iad_cli.core.boxes import BoxForm, area, clip, reread, scale_to_pixels, sort_corners
from iad_cli.core.errors import IadError, some_of
from iad_cli.core.names import class_key, has_image_suffix, stem, tell_alike, tidy
from iad_cli.core.progress import track
from iad_cli.core.records import Dataset, Images, Objects
from iad_cli.datasets.images.files import locate_images
from iad_cli.datasets.images.reading import read_size
from iad_cli.datasets.listing import Listing
from iad_cli.datasets.notes import count_notes

TOLERANCE = 1.0
"""Pixels that a box may extend past its image without a warning: tools count from 0 or from 1."""
SUSPICIOUS_SHARE = 0.1
"""If more than this share of the boxes need fixing, the file may use another box convention."""


def assemble(listing: Listing, name: str, source: Path, folder: Path | None) -> Dataset:
    """Return the dataset `name` from the `listing` of `source`, with its images in `folder`.

    Images and classes are sorted by name, so that every form of a dataset gives the same folds.
    """
    listing.check_numbers(source)
    names, sizes, problems = _fill_in_sizes(listing, source, folder)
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
    stated, boxes = boxes, clip(sort_corners(boxes), image_sizes)
    kept = np.flatnonzero(area(boxes) > 0)
    warnings = _fixed_box_notes(listing, stated, image_sizes, kept)
    kept = kept[np.argsort(new_image[listing.image[kept]], kind="stable")]
    objects = Objects(
        new_image[listing.image[kept]],
        new_label[listing.label[kept]],
        boxes.take(kept, axis=0),
        listing.difficult[kept],
        listing.crowd[kept],
    )
    incomplete = listing.incomplete[usable[listing.incomplete[:, 0]]]
    incomplete = np.c_[new_image[incomplete[:, 0]], new_label[incomplete[:, 1]]]

    counts = {
        "Boxes with no area inside their image, dropped": usable[listing.image].sum() - len(kept),
        "Crowd regions, never accepted or drawn": objects.crowd.sum(),
        "Class names merged with another spelling": len(listing.classes) - len(classes),
        "Images and classes that are known not to have every box, where a right box may be"
        " rejected": len(incomplete),
    }
    notes = [*listing.tell(), *count_notes(counts), *warnings, *tell_alike(classes)]
    if problems:
        notes.append(f"Images of unknown size, skipped: {len(problems):,}. {some_of(problems)}.")
    images = Images([names[i] for i in order], sizes[order], folder)
    splits = [listing.splits[index] for index in order] if listing.splits else []
    numbering = listing.numbering(classes)
    ids = replace(listing.ids.take(order, kept.tolist()), class_order=listing.class_order)
    about = tuple(notes), numbering, splits, incomplete
    return Dataset(name, images, classes, objects, *about, ids=ids)


def _fixed_box_notes(listing: Listing, boxes: Floats, sizes: Floats, kept: Ints) -> list[str]:
    """Count the `kept` rows of (N, 4) `boxes` that needed fixing, and suggest a cause.

    The (N, 2) `sizes` are those of each box's image.
    """

    def fit(boxes: Floats, sizes: Floats) -> Bools:
        return np.maximum(-boxes, boxes - np.tile(sizes, 2)).max(axis=1) <= TOLERANCE

    def are_ordered(boxes: Floats) -> Bools:
        return (boxes[:, 2] >= boxes[:, 0]) & (boxes[:, 3] >= boxes[:, 1])

    problems = {
        "Boxes with swapped corners, fixed": kept[~are_ordered(boxes)[kept]],
        "Boxes that reach out of their image, clipped": kept[~fit(boxes, sizes)[kept]],
    }
    notes = [
        f"{what}: {len(rows):,} (in {some_of(_images_of(listing, rows), 3)})."
        for what, rows in problems.items()
        if len(rows)
    ]
    if listing.fractions or sum(map(len, problems.values())) <= SUSPICIOUS_SHARE * len(kept):
        return notes
    other: BoxForm = "xyxy" if listing.box_form == "xywh" else "xywh"
    meant = reread(boxes, listing.box_form, other)
    if (fit(meant, sizes) & are_ordered(meant)).all():
        numbers = "a second corner" if other == "xyxy" else "a width and a height"
        notes.append(f"All boxes would fit if their last two numbers were {numbers}.")
    elif (fit(boxes, sizes[:, ::-1]) & are_ordered(boxes)).all():
        notes.append("All boxes would fit if the images' stated widths and heights were swapped.")
    return notes


def _images_of(listing: Listing, rows: Ints) -> list[str]:
    return [listing.images[index] for index in np.unique(listing.image[rows])]


def merge_classes(listing: Listing) -> tuple[list[str], Ints]:
    """Merge spellings of a class into the most common. Return the names and (C,) new indices."""
    uses = np.bincount(listing.label, minlength=len(listing.classes))
    keys = [class_key(name) for name in listing.classes]
    spelling = {keys[i]: tidy(listing.classes[i]) for i in np.argsort(-uses, kind="stable")[::-1]}
    position = {key: index for index, key in enumerate(sorted(spelling))}
    return [spelling[key] for key in position], np.array([position[k] for k in keys], dtype=int)


def _fill_in_sizes(
    listing: Listing, source: Path, folder: Path | None
) -> tuple[list[str], Floats, list[str]]:
    """Read missing sizes from the image files, and add missing extensions to the names.

    Return the names, the sizes, and the reason for each size that is still zero.
    """
    names, sizes, problems = list(listing.images), listing.sizes.copy(), []
    unknown = np.flatnonzero((sizes <= 0).any(axis=1))
    if not len(unknown):
        return names, sizes, []
    files = locate_images(names, folder)
    labelled = np.unique(listing.image)
    absent = [names[i] for i in np.intersect1d(unknown, labelled) if files[i] is None]
    if absent and len(absent) == len(labelled):
        raise IadError(
            f"{source} gives no size for {some_of(absent)}, and no such image was found"
            f"{f' in {folder}' if folder else ''}. Set dataset.images to the folder of images."
        )
    for index in track(unknown.tolist(), "Measuring images"):
        try:
            if (file := files[index]) is None:
                raise IadError(f"{names[index]} has no file")
            sizes[index] = read_size(file)
            if not has_image_suffix(names[index]) or f"/{names[index]}".endswith(f"/{file.stem}"):
                names[index] += file.suffix
        except IadError as error:
            problems.append(str(error).rstrip("."))
    return names, sizes, problems
