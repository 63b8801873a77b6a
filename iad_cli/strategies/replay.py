"""Experience replay for several learners at once, each with a ring buffer of its own."""

from collections.abc import Sequence

import numpy as np

from iad_cli.core.arrays import Ints

END = -1
"""The next state of a transition that ends its dialog."""


class Replay:
    """Holds transitions as rows of state, action and next state. The action gives the reward."""

    def __init__(self, learners: int, size: int) -> None:
        self.transitions = np.zeros((learners, size, 3), dtype=np.int64)
        self.added = np.zeros(learners, dtype=np.int64)

    def add(self, transitions: Ints, valid: np.ndarray) -> None:
        """Store those of the (learners, K, 3) `transitions` that are (learners, K) `valid`."""
        slots = (self.added[:, None] + valid.cumsum(axis=1) - 1) % self.transitions.shape[1]
        self.transitions[valid.nonzero()[0], slots[valid]] = transitions[valid]
        self.added += valid.sum(axis=1)

    def sample(self, count: int, generators: Sequence[np.random.Generator]) -> Ints:
        """Return (learners, count, 3) transitions."""
        filled = np.minimum(self.added, self.transitions.shape[1])
        return np.stack(
            [
                ring.take(generator.integers(size, size=count), axis=0)
                for ring, size, generator in zip(self.transitions, filled, generators, strict=True)
            ]
        )
