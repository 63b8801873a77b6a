"""The schedule of an every-object job: finish a batch of images, refit, and take a larger batch."""

from math import ceil

GROWTH, MAX_BATCH = 0.5, 1000
"""A batch adds this share to the finished images, and at most this many."""
NEW_BOXES = 0.25
"""The detector is refitted once the boxes have grown by this share."""
IMAGES_LEFT = 0.1
"""There is no refit when the images that are left are less than this share of the finished."""
LAST_BATCH = 5
"""One audit may take all the images left, if they are at most this many times the finished."""


def batch_sizes(images: int) -> list[int]:
    """Return the batches of a job. All but the last are the same whatever its size."""
    sizes: list[int] = []
    while (done := sum(sizes)) < images:
        sizes.append(min(max(ceil(GROWTH * done), 1), MAX_BATCH, images - done))
    return sizes
