"""The detector looks at finished images, so that the owner can review the suspect ones first."""

from collections.abc import Callable

import numpy as np

from iad_cli.core.boxes import iou
from iad_cli.engine.annotations import ItemState
from iad_cli.engine.candidates import Candidates
from iad_cli.engine.image_state import corners
from iad_cli.engine.job_state import JobState
from iad_cli.jobs.objects.model_store import ModelStore

AT_ONCE = 25
CONFIDENT = 0.2
"""A candidate with this score supports a box fully."""
FORGOTTEN_IOU = 0.3
"""A candidate that overlaps no judged box more than this may be a forgotten object."""


class DisagreementScorer:
    """Prefers an image's stored candidates, which are from before its boxes were learnt."""

    def __init__(
        self, state: JobState, store: ModelStore, propose: Callable[[int], Candidates], alpha: float
    ) -> None:
        self._state, self._store, self._propose, self._alpha = state, store, propose, alpha
        self._seen = state.summary.applied

    def step(self) -> bool:
        """Score a few finished images that are new or edited, and tell whether there were any."""
        annotations, store = self._state.annotations, self._store
        lacking = max(annotations.size - len(store.disagreement), 0)
        store.disagreement = np.pad(store.disagreement, (0, lacking), constant_values=np.nan)
        store.disagreement[annotations.ending[self._state.changed_since(self._seen)]] = np.nan
        self._seen = self._state.summary.applied
        is_seen = annotations.finished & ~annotations.unseen
        due = np.flatnonzero(is_seen & np.isnan(store.disagreement[annotations.ending]))
        for image in due[:AT_ONCE].tolist():
            self._score(annotations.state(image), store.candidates(image) or self._propose(image))
        if len(due):
            store.save_disagreement()
        return bool(len(due))

    def _score(self, state: ItemState, found: Candidates) -> None:
        """An image's ending gets the score of the likeliest object that it has no box on."""
        scores, weight = self._store.disagreement, np.minimum(found.scores / CONFIDENT, 1)
        for each in state.boxes:
            fit = np.minimum(iou(np.array(each.box), found.boxes) / self._alpha, 1)
            scores[each.id] = 1 - (fit * weight * (found.labels == each.label)).max(initial=0)
        judged = corners([each for each in state.annotations if each.box])
        overlap = iou(found.boxes[:, None], judged).max(axis=1, initial=0)
        assert state.ending
        scores[state.ending.id] = found.scores[overlap <= FORGOTTEN_IOU].max(initial=0)
