"""Independent random streams, so that one use of the seed never changes another's numbers."""

from enum import IntEnum

import numpy as np


class Stream(IntEnum):
    """The uses of a seed. Never change a number: that would change seeded results."""

    FOLDS = 0
    PROB = 1
    RL = 2
    DRAW = 3
    BATCHES = 4
    TREE = 5
    SEARCH = 6
    AUDIT = 7
    PLUS = 8
    ANNOTATOR = 9
    PILOT = 10
    INTERVALS = 11
    LEARNING = 12
    CONTROLS = 13
    TRAINING = 14
    CURVES = 15
    ORDER = 16

    def generator(self, seed: int, *parts: int) -> np.random.Generator:
        """Return this stream's generator for a seed, or for a part of the work such as a fold."""
        return np.random.default_rng([seed, self, *parts])
