"""A logistic model of the probability that a candidate is accepted, learnt from the answers."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from iad_cli.core.arrays import Bools, Columns, Floats
from iad_cli.core.boxes import area, iou
from iad_cli.core.logistic import fit_logistic
from iad_cli.engine.candidates import SOURCES, Candidates
from iad_cli.engine.image_state import SAME_OBJECT, Context, ImageState, corners

MEMORY = 0.7
"""The detector changes, so a batch's answers count this much less with each later batch."""
MAX_ANSWERS = 20_000
"""The model learns from at most this many candidates of a batch."""
PRIOR_STRENGTH = 2.0


@dataclass(frozen=True)
class LabelledCandidates(Columns):
    """The (N, F) features of candidates, and whether each was or would have been accepted."""

    features: Floats
    accepted: Bools

    @classmethod
    def of_batch(cls, images: Sequence[ImageState], alpha: float) -> "LabelledCandidates":
        parts = []
        for image in images:
            context, accepted, is_known = known_answers(image, alpha)
            parts.append(cls(describe(image.proposed, context), accepted).take(is_known))
        joined = cls.join(parts)
        return joined.take(np.arange(len(joined.accepted))[-MAX_ANSWERS:])


def known_answers(image: ImageState, alpha: float) -> tuple[Context, Bools, Bools]:
    """Return each proposed candidate's context, its answer, and whether that answer is known.

    A candidate that was left when drawing began would have been accepted if it matches a drawn
    box, as those are all the objects that lacked one. Its context is as it was at that moment.
    """
    found, judged, place = image.proposed, image.judged, image.judgements()
    sources = [each.source for each in judged]
    drawing = sources.index("drawn") if "drawn" in sources else len(sources)
    context = Context.of(found, judged, np.where(place < 0, drawing, place))
    drawn = corners(image.state.having("drawn", "mended"))
    matches = iou(found.boxes[:, None], drawn).max(axis=1, initial=0) >= alpha
    source = np.array([*sources, ""])[place]
    accepted = np.where(place < 0, matches, np.isin(source, ("verified", "relabelled")))
    return context, accepted, (context.boxed_alike < SAME_OBJECT) & (source != "unasked")


@dataclass(frozen=True)
class ProbabilityModel:
    """The model, as the (F,) weights of `describe`'s features."""

    weights: Floats

    @classmethod
    def fit(cls, batches: Sequence[LabelledCandidates], alpha: float) -> "ProbabilityModel":
        """Move the weights from a prior that trusts the detector, as far as the answers show."""
        tight = float(_ramp(np.array(alpha), 0.5, 0.7))
        scores = [-10 * max(alpha - 0.7, 0), 0.7 * (1 - tight), 0.7 * tight, 0.1, 0, 0.3, 1]
        prior = np.array([*scores * len(SOURCES), -1, -3, -2, -1, -0.5, -1, -0.3, 0.5, -1, 0])
        if not batches:
            return cls(prior)
        x, y = vars(LabelledCandidates.join(batches)).values()
        ages = np.repeat(np.arange(len(batches))[::-1], [len(each.accepted) for each in batches])
        return cls(prior + fit_logistic(x, y, x @ prior, PRIOR_STRENGTH, MEMORY**ages))

    def __call__(self, candidates: Candidates, context: Context) -> Floats:
        """Return each candidate's probability of being accepted, as its own class or another."""
        from scipy.special import expit

        return np.asarray(expit(describe(candidates, context) @ self.weights))


def describe(candidates: Candidates, context: Context) -> Floats:
    """Return the (N, F) features. Each source has its own weights for the detector's scores."""
    from scipy.special import logit

    c, sizes = candidates, np.log(area(candidates.boxes)) / 4 - 2
    odds = logit(np.stack([*c.fit.T, c.strength]).clip(0.002, 0.998))
    scores = [np.ones(len(sizes)), *odds, sizes, 5 * (c.steadiness - 0.9), c.support]
    others = [
        _ramp(context.boxed, 0.1, 0.4),
        _ramp(context.boxed, 0.4, 0.7),
        _ramp(context.boxed_alike, 0.2, 0.5),
        _ramp(context.nested, 0.5, 1),
        _ramp(context.rejected, 0.1, 0.5),
        _ramp(context.rejected, 0.5, 0.8),
        context.rejections_near,
        np.log1p(context.boxes),
        np.log1p(context.rejections),
        c.class_probability - 1,
    ]
    return np.stack([*(s * (c.source == source) for source in SOURCES for s in scores), *others], 1)


def _ramp(values: Floats, low: float, high: float) -> Floats:
    return ((values - low) / (high - low)).clip(0, 1)
