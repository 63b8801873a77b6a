"""Rotation of boxes that ignored a photo's EXIF orientation, for tools that show it upright."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from iad_cli.core.arrays import Floats, Ints
from iad_cli.core.boxes import sort_corners
from iad_cli.core.errors import IadError
from iad_cli.core.records import Dataset, Images
from iad_cli.datasets.images.files import locate_images
from iad_cli.datasets.images.reading import ignored_orientation


def ignored_orientations(images: Images) -> Ints:
    """Return the (I,) EXIF orientations, 5 to 8, that the annotations ignored, or else 0."""
    found = np.zeros(len(images.names), dtype=int)
    for index, file in enumerate(locate_images(images.names, images.folder)):
        with suppress(IadError):
            found[index] = (file and ignored_orientation(file, images.sizes[index])) or 0
    return found


def turn_points(points: Floats, sizes: Floats, orientation: Ints) -> Floats:
    """Move (N, 2) points into the upright frame, from stored images of (N, 2) or (2,) `sizes`."""
    is_mirrored = np.stack([np.isin(orientation, (7, 8)), np.isin(orientation, (6, 7))], axis=-1)
    mirrored = np.where(is_mirrored, sizes - points, points)
    return np.where(np.asarray(orientation)[..., None] > 0, mirrored[:, ::-1], points)


def turn_upright(dataset: Dataset) -> tuple[Dataset, list[str]]:
    """Return the dataset with every image in its upright frame, and a note if any was not."""
    images, objects = dataset.images, dataset.objects
    if not (orientation := ignored_orientations(images)).any():
        return dataset, []
    frames = images.sizes[objects.image], orientation[objects.image]
    corners = [turn_points(corner, *frames) for corner in np.hsplit(objects.boxes, 2)]
    sizes = np.where(orientation[:, None] > 0, images.sizes[:, ::-1], images.sizes)
    objects = replace(objects, boxes=sort_corners(np.hstack(corners)))
    note = (
        "Images annotated without their EXIF rotation, whose boxes are rotated with the picture:"
        f" {np.count_nonzero(orientation):,}."
    )
    return replace(dataset, images=replace(images, sizes=sizes), objects=objects), [note]
