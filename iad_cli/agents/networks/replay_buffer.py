"""Experience replay for several learners at once, each with a ring buffer."""

from collections.abc import Sequence

import numpy as np

from iad_cli.core.arrays import Ints


class ReplayBuffer:
    """Ring buffers of transitions, each of which is packed into one integer."""

    def __init__(self, learners: int, size: int) -> None:
        self._transitions = np.zeros((learners, size), dtype=np.int64)
        self._added = np.zeros(learners, dtype=np.int64)

    def add(self, learner: Ints, transitions: Ints) -> None:
        """Store (T,) `transitions`, each in the buffer of its `learner`."""
        order = np.argsort(learner, kind="stable")
        learner = learner[order]
        slots = self._added[learner] + np.arange(len(learner)) - learner.searchsorted(learner)
        self._transitions[learner, slots % self._transitions.shape[1]] = transitions[order]
        self._added += np.bincount(learner, minlength=len(self._added))

    def sample(self, learners: Ints, count: int, generators: Sequence[np.random.Generator]) -> Ints:
        """Return (len(learners), count) transitions. There is a generator for every learner."""
        filled = np.minimum(self._added, self._transitions.shape[1])
        slots = (generators[learner].integers(filled[learner], size=count) for learner in learners)
        return np.stack(
            [self._transitions[i].take(s) for i, s in zip(learners, slots, strict=True)]
        )
