"""What the answers of a check say: how often each kind of suspect is an error."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from iad_cli.core.arrays import Floats, Ints
from iad_cli.core.boxes import iou
from iad_cli.core.logistic import fit_logistic
from iad_cli.engine.annotations import ACCEPTED, ADDED, NONE, Annotations, ItemState, Proposal
from iad_cli.engine.image_state import ON_OBJECT, corners
from iad_cli.engine.log import CheckPlan
from iad_cli.jobs.objects.existing.suspects import KINDS, MISSING

MEMORY = 0.6
"""The detector changes, so a round's answers count this much less with each later round."""
UNPROPOSED, PRIOR_OBJECTS = 0.1, 20
"""At first, this many objects are taken to have no candidate, for each missing one that has."""


@dataclass(frozen=True)
class Calibration:
    """A logistic model that starts by taking each score as a probability.

    Attributes:
        answers: How many suspects were asked about.
        unproposed: The missing objects that no candidate is on, for each that one is on.
    """

    weights: Floats
    answers: int
    unproposed: float

    @classmethod
    def fit(cls, plans: Sequence[CheckPlan], annotations: Annotations) -> "Calibration":
        rows = [
            (kind, score, outcome, MEMORY**age, shown.item)
            for age, plan in enumerate(reversed(plans))
            for shown, kind, score in zip(plan.proposals, plan.kinds, plan.scores, strict=True)
            if (outcome := _is_error(shown, annotations.state(shown.item))) is not None
        ]
        kind, score, is_error, memory, image = np.reshape(rows, (-1, 5)).T
        x, offset = _features(kind.astype(int), score)
        completed = annotations.completed
        whole = [each for plan in plans for each in plan.whole if completed[each]]
        added = sum(len(annotations.state(each).having(*ADDED)) for each in whole)
        proposed = is_error[(kind == MISSING) & np.isin(image, whole)].sum()
        return cls(
            fit_logistic(x, is_error, offset, 1, memory),
            len(rows),
            (UNPROPOSED * PRIOR_OBJECTS + added) / (PRIOR_OBJECTS + proposed),
        )

    def __call__(self, kind: Ints, score: Floats) -> Floats:
        """Return each suspect's probability of being an error."""
        from scipy.special import expit

        x, offset = _features(kind, score)
        return np.asarray(expit(offset + x @ self.weights))


def _features(kind: Ints, score: Floats) -> tuple[Floats, Floats]:
    """Each kind has a shift of its own, and a slope that moves less readily."""
    from scipy.special import logit

    odds, own = logit(score.clip(0.01, 0.99)), np.eye(len(KINDS))[kind]
    return np.c_[own, 0.5 * own * odds[:, None]], odds


def _is_error(shown: Proposal, state: ItemState) -> bool | None:
    """Tell whether a suspect has proved to be an error, if it was answered."""
    if shown.candidate != NONE:
        found = next((a for a in state.annotations if a.candidate == shown.candidate), None)
        if found is None or found.source == "existing":
            return None
        return found.source not in ("verified", "reviewed")
    if not (found := next((a for a in state.annotations if a.box == shown.box), None)):
        return None
    moved = corners([each for each in state.having("mended") if each.candidate == NONE])
    is_moved = iou(np.array(shown.box), moved).max(initial=0) >= ON_OBJECT
    return found.source in ACCEPTED or bool(is_moved)
