"""Folds are made of whole images, in one seeded order."""

import numpy as np

from iad_cli.core.arrays import Ints


def assign_folds(image: Ints, folds: int, generator: np.random.Generator) -> Ints:
    """Return a fold for each pair, given its (P,) `image`. An image's pairs share their fold."""
    images, position = np.unique(image, return_inverse=True)
    return generator.permutation(len(images))[position] % folds
