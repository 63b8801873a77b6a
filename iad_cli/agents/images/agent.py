"""The agent for a whole image learns from the answers which question pays.

It extends the paper's Theorem 1. A yes spares a drawing, so a candidate is worth verifying if its
chance, given the image's boxes and noes so far, is above the ratio of the two times. That holds for
an object's second box too, which the noes have made less likely.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from iad_cli.core.arrays import Bools, Columns, Floats
from iad_cli.core.boxes import area
from iad_cli.core.matching import Matcher
from iad_cli.engine.candidates import SOURCES, Candidates
from iad_cli.engine.dialogs.image_state import Context, ImageState
from iad_cli.engine.dialogs.questions import NO_PROPOSAL, VERIFY, Costs, Questions

MEMORY = 0.7
"""The detector changes, so a batch's answers count this much less with each later batch."""
MAX_ANSWERS = 20_000
"""The agent learns from at most so many candidates of a batch."""
PRIOR_STRENGTH = 2.0


@dataclass(frozen=True)
class AnsweredCandidates(Columns):
    """These are the (N, F) `features` of candidates, and their (N,) answers."""

    features: Floats
    accepted: Bools

    @classmethod
    def of_dialogs(cls, state: ImageState, alpha: float) -> "AnsweredCandidates":
        """Return what finished dialogs have shown, with no ground truth.

        A candidate that was left when drawing began would have been accepted if it matches one of
        the drawn boxes, as those are all the objects that lacked one.
        """
        candidates, transcript = state.candidates, state.transcript
        drawn = transcript.take(transcript.drawn)
        match = Matcher(drawn.boxes, drawn.dialog, len(state.offsets))
        accepted = match(candidates.boxes, candidates.image)[0] >= alpha
        asked = transcript.take(
            (transcript.action == VERIFY) & (transcript.proposal != NO_PROPOSAL)
        )
        accepted[asked.proposal] = asked.accepted
        (known,) = state.has_answer.nonzero()
        known = known[-MAX_ANSWERS:]
        return cls(describe(candidates.take(known), state.context.take(known)), accepted[known])


@dataclass(frozen=True)
class ImageAgent:
    """Its chances are a logistic model of `describe`'s features, with these (F,) `weights`."""

    weights: Floats
    costs: Costs

    @classmethod
    def fit(cls, batches: Sequence[AnsweredCandidates], alpha: float, costs: Costs) -> "ImageAgent":
        """Move the weights from a prior that trusts the detector, as far as the answers show."""
        from scipy.optimize import minimize
        from scipy.special import expit

        prior = prior_weights(alpha)
        weights = prior.copy()
        if batches:
            answered = AnsweredCandidates.join(batches)
            ages = np.repeat(np.arange(len(batches))[::-1], [len(b.accepted) for b in batches])
            x, y, count = answered.features, answered.accepted, MEMORY**ages

            def loss(weights: Floats) -> tuple[Floats, Floats]:
                logits, moved = x @ weights, weights - prior
                entropy = count @ (np.logaddexp(0, logits) - y * logits)
                slope = (count * (expit(logits) - y)) @ x
                return entropy + PRIOR_STRENGTH * moved @ moved / 2, slope + PRIOR_STRENGTH * moved

            weights = minimize(loss, prior, jac=True, method="L-BFGS-B").x
        return cls(weights, costs)

    def chance(self, candidates: Candidates, context: Context) -> Floats:
        """Return each candidate's chance of being accepted, as its own class or as another."""
        from scipy.special import expit

        return expit(describe(candidates, context) @ self.weights)

    def choose(self, state: ImageState) -> Questions:
        rows, costs = state.remaining, self.costs
        candidates = state.candidates.take(rows)
        saved = costs.draw_seconds - costs.verify_seconds * (1 - candidates.class_chance)
        chance = self.chance(candidates, state.context.take(rows))
        return state.verify_best_or_draw(chance * saved - costs.verify_seconds)


def _ramp(values: Floats, low: float, high: float) -> Floats:
    return ((values - low) / (high - low)).clip(0, 1)


def describe(candidates: Candidates, context: Context) -> Floats:
    """Return the (N, F) features. Each source has its own weights for the detector's scores."""
    from scipy.special import logit

    c, sizes = candidates, np.log(area(candidates.boxes)) / 4 - 2
    loose, tight, strength = logit(np.stack([*c.fit.T, c.strength]).clip(0.002, 0.998))
    scores = [
        np.ones(len(sizes)),
        loose,
        tight,
        strength,
        sizes,
        5 * (c.steadiness - 0.9),
        c.support,
    ]
    others = [
        _ramp(context.boxed, 0.1, 0.4),
        _ramp(context.boxed, 0.4, 0.7),
        _ramp(context.boxed_alike, 0.2, 0.5),
        _ramp(context.nested, 0.5, 1),
        _ramp(context.refused, 0.1, 0.5),
        _ramp(context.refused, 0.5, 0.8),
        context.refusals,
        np.log1p(context.yeses),
        np.log1p(context.noes),
        c.class_chance - 1,
    ]
    return np.stack([*(s * (c.source == source) for source in SOURCES for s in scores), *others], 1)


def prior_weights(alpha: float) -> Floats:
    tight = float(_ramp(np.array(alpha), 0.5, 0.7))
    scores = [-10 * max(alpha - 0.7, 0), 0.7 * (1 - tight), 0.7 * tight, 0.1, 0, 0.3, 1]
    return np.array([*scores * len(SOURCES), -1, -3, -2, -1, -0.5, -1, -0.3, 0.5, -1, 0])
