"""Logistic models of what becomes of a candidate that is asked about, learnt from the answers."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from iad_cli.agents.images.outcomes import CandidateOutcomes
from iad_cli.core.arrays import Bools, Columns, Floats
from iad_cli.core.boxes import area
from iad_cli.core.logistic import fit_logistic
from iad_cli.engine.annotations import ADDED
from iad_cli.engine.candidates import SOURCES, Candidates
from iad_cli.engine.image_state import Context, Estimates, ImageState
from iad_cli.engine.times import Times

MEMORY = 0.7
"""The detector changes, so a batch's answers count this much less with each later batch."""
MAX_ANSWERS = 20_000
"""The model learns from at most this many candidates of a batch."""
PRIOR_STRENGTH = 2.0
EXAMPLES = 100
"""The number of recent boxes that are kept as examples of the objects' sizes."""


@dataclass(frozen=True)
class LabelledCandidates(Columns):
    """The (N, F) features of candidates, with a label for each of the model's H heads.

    Attributes:
        labels: (N, H) From 0 to 1.
        counts: (N, H) Whether a head learns from a candidate.
    """

    features: Floats
    labels: Floats
    counts: Bools

    @classmethod
    def of_image(cls, image: ImageState, outcomes: CandidateOutcomes) -> "LabelledCandidates":
        """Describe each candidate as it was when it could last be asked about, and at the start.

        A review is chosen at the start, before any answer. Nothing is learnt where another
        detector's boxes came first, as every candidate would seem to be a duplicate.
        """
        o, found = outcomes, image.proposed
        labels = np.stack([o.fits, o.near, (o.edges - 1) / 3, o.right_class], axis=1)
        counts = np.stack([np.ones_like(o.fits), ~o.fits, o.near, o.fits | o.near], axis=1)
        context, is_known = o.context(image)
        last = cls(describe(found, context), labels, counts).take(is_known)
        first = cls(describe(found, Context.of(found, [])), labels, counts)
        both = cls.join([last, first.take((o.moment > 0) & (o.source != "unasked"))])
        return both.take(np.full(len(both.labels), not image.was_asked_about_others))


@dataclass(frozen=True)
class BatchLessons:
    """What one finished batch teaches.

    Attributes:
        clicks: (M,) The clicks of each box that was added where a candidate was, or 0 if drawn.
        examples: (K, 5) As in `ImageModel`.
    """

    candidates: LabelledCandidates
    clicks: Floats
    examples: Floats

    @classmethod
    def of(cls, images: Sequence[ImageState]) -> "BatchLessons":
        parts, clicks, examples = [], [], []
        for image in images:
            parts.append(LabelledCandidates.of_image(image, o := CandidateOutcomes.of(image)))
            targets = np.unique(o.target[(o.fits | o.near) & (o.source == "")])
            added = (image.judged[at] for at in targets)
            clicks += [
                a.placed.bit_count() * (a.source == "clicked") for a in added if a.source in ADDED
            ]
            scale = np.tile(image.size, 2)
            examples += [[each.label, *(each.proposal.box / scale)] for each in image.boxes]
        joined = LabelledCandidates.join(parts)
        latest = joined.take(np.arange(len(joined.labels))[-MAX_ANSWERS:])
        spread = np.reshape(examples, (-1, 5))[:: len(examples) // EXAMPLES + 1]
        return cls(latest, np.array(clicks), spread)


@dataclass(frozen=True)
class ProbabilityModel:
    """The `ImageModel`.

    Attributes:
        weights: (H, F) The heads tell whether a candidate fits; if not, whether it is near; if so,
            how many edges it needs; and whether its class is right.
        completion: (2,) The share of the missing objects that are drawn, and their mean clicks.
    """

    weights: Floats
    completion: Floats
    examples: Floats

    @classmethod
    def fit(cls, batches: Sequence[BatchLessons], alpha: float) -> "ProbabilityModel":
        """Move the weights from a prior that trusts the detector, as far as the answers show."""
        weights = _prior(alpha)
        if not batches:
            return cls(weights, np.array([1.0, 0]), np.zeros((0, 5)))
        x, labels, counts = vars(LabelledCandidates.join([b.candidates for b in batches])).values()
        recency = MEMORY ** np.arange(len(batches))[::-1]
        memory = np.repeat(recency, [len(each.candidates.labels) for each in batches])
        for head, y, rows in zip(weights, labels.T, counts.T, strict=True):
            head += fit_logistic(x[rows], y[rows], x[rows] @ head, PRIOR_STRENGTH, memory[rows])
        clicks = np.concatenate([[0], *(each.clicks for each in batches)])  # begin with one drawing
        memory = np.repeat([1, *recency], [1, *(len(each.clicks) for each in batches)])
        completion = np.average([clicks == 0, clicks], axis=1, weights=memory)
        examples = np.concatenate([each.examples for each in batches])[-2 * EXAMPLES :]
        return cls(weights, completion, examples)

    def __call__(self, candidates: Candidates, context: Context) -> Estimates:
        from scipy.special import expit

        fits, near, edges, right_class = expit(self.weights @ describe(candidates, context).T)
        return Estimates(fits, (1 - fits) * near, 1 + 3 * edges, right_class)

    def missing_seconds(self, times: Times) -> float:
        drawn, clicks = self.completion.tolist()
        return float(times.seconds({"drawn": drawn, "verifications": 1 - drawn, "clicks": clicks}))


def _prior(alpha: float) -> Floats:
    tight = float(_ramp(np.array(alpha), 0.5, 0.7))
    fits = [-10 * max(alpha - 0.7, 0), 0.7 * (1 - tight), 0.7 * tight, 0.1, 0, 0.3, 1]
    near, edges = [0.5, 0.5, 0, 0.1, 0, 0, 1], [10 * (alpha - 0.85), -0.2, 0, 0, 0, 0, 0]
    in_context = [-1, -3, -2, -1, -0.5, -1, -0.3, 0.5, -1, 0, -3, 0]
    return np.array(
        [
            fits * len(SOURCES) + in_context,
            near * len(SOURCES) + in_context,
            edges * len(SOURCES) + [0] * len(in_context),
            [0] * (len(fits) * len(SOURCES) + len(in_context) - 1) + [1],
        ]
    )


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
        context.rival,
        logit(c.class_probability.clip(0.002, 0.998)),
    ]
    return np.stack([*(s * (c.source == source) for source in SOURCES for s in scores), *others], 1)


def _ramp(values: Floats, low: float, high: float) -> Floats:
    return ((values - low) / (high - low)).clip(0, 1)
