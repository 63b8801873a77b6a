"""The quality model learns from the answers which masks are right, across all classes."""

from dataclasses import dataclass

import numpy as np
import scipy  # its subpackages load on first use

from iad_cli.core.arrays import Floats, Ints, offsets_from_owners, ranks
from iad_cli.core.logistic import fit_logistic
from iad_cli.core.masks import Predicted
from iad_cli.jobs.masks.tree import Forest

COMPONENTS, SAMPLE = 24, 5000
"""The features are reduced to this many principal components, of this many masks."""
NEIGHBOURS = 10
CLUSTER_SIZES = 12, 60
"""A mask shares a weight with its largest cluster of at most each of these sizes."""


@dataclass(frozen=True)
class Spreads:
    """How far the weights of each kind are expected to lie from where they start."""

    score: float = 1.0
    cues: float = 0.3
    features: float = 0.15
    classes: float = 0.7
    clusters: float = 0.5


class QualityModel:
    """A logistic model that starts by trusting the score, and moves as the answers show.

    It reads the score, the cues, the features, the class, the tree's clusters, and how many other
    masks for the same box have been refused.
    """

    def __init__(
        self,
        masks: Predicted,
        forest: Forest,
        generator: np.random.Generator,
        spreads: Spreads | None = None,
    ) -> None:
        """The `forest` is over the masks that are their boxes' first choices."""
        s, group = spreads or Spreads(), masks.group
        odds = scipy.special.logit(masks.scores.astype(float).clip(0.01, 0.99))
        is_later = ranks(offsets_from_owners(group, 0)) > 0
        blocks = [
            (np.c_[np.ones(len(odds)), odds - 1, is_later], s.score, [0, 0.8, -1]),
            (_standardised(np.c_[_cues(masks), _neighbours(masks, generator)]), s.cues, 0),
            (_components(masks.features, generator), s.features, 0),
        ]
        self._dense = np.hstack([x * spread for x, spread, _ in blocks], dtype=np.float32)
        self._start = sum((x * np.array(start)).sum(axis=1) for x, _, start in blocks)
        kinds = [
            (masks.label, s.classes),
            *((_clusters(forest, size)[group], s.clusters) for size in CLUSTER_SIZES),
        ]
        self._sparse = scipy.sparse.hstack(
            [_one_hot(kind) * spread for kind, spread in kinds], format="csr"
        )

    def probabilities(self, answer: Ints, refusals: Ints) -> Floats:
        """Return each mask's probability of a yes.

        Args:
            answer: (N,) 1 for a yes, 0 for a no, and -1 for a mask that was not asked about.
            refusals: (N,) The rejections of other masks of its box, until it was asked about.
        """
        (rows,) = (answer >= 0).nonzero()
        is_second = np.minimum(refusals, 1.0)
        start = self._start - 1.5 * is_second
        x = scipy.sparse.hstack(
            [self._dense[rows], self._sparse[rows], is_second[rows, None]], format="csr"
        )
        used = np.unique(x.indices)
        x, y, weights = x[:, used], answer[rows], np.zeros(x.shape[1])

        if len(rows):
            weights[used] = fit_logistic(x, y, start[rows], penalty=1)
        dense, others = np.split(weights[:-1], [self._dense.shape[1]])
        learnt = self._dense @ dense.astype(np.float32) + self._sparse @ others
        return scipy.special.expit(start + learnt + weights[-1] * is_second)


def _cues(masks: Predicted) -> Floats:
    """Add to the segmenter's own cues what the image's other masks say: crowds are hard."""
    pair = np.unique(masks.image * (masks.label.max() + 1) + masks.label, return_inverse=True)[1]
    order, rank = np.lexsort((-masks.scores, pair)), np.zeros(len(pair))
    rank[order] = ranks(offsets_from_owners(pair, 0))
    counts = (np.bincount(kind)[kind] for kind in (pair, masks.image))
    strength = np.linalg.norm(masks.features.astype(np.float32), axis=1)
    cues = np.c_[masks.scores, np.log1p(np.c_[rank, *counts, strength])]
    if masks.cues is None:
        return cues
    shares = masks.cues[:, ((masks.cues >= 0) & (masks.cues <= 1)).all(axis=0)]
    return np.c_[cues, masks.cues, scipy.special.logit(shares.clip(0.01, 0.99))]


def _neighbours(masks: Predicted, generator: np.random.Generator) -> Floats:
    """Return the mean score of each mask's nearest in other images, and the share of its class."""
    unit = masks.features.astype(np.float32)
    unit -= unit.mean(axis=0)
    unit /= np.linalg.norm(unit, axis=1, keepdims=True) + 1e-6
    others, found = generator.permutation(len(unit))[:SAMPLE], np.zeros((len(unit), 2))
    count = min(NEIGHBOURS, len(others))
    for rows in np.array_split(np.arange(len(unit)), len(unit) // 2000 + 1):
        likeness = unit[rows] @ unit[others].T - 9 * (
            masks.image[rows, None] == masks.image[others]
        )
        near = others[np.argpartition(-likeness, count - 1, axis=1)[:, :count]]
        found[rows] = np.c_[
            masks.scores[near].mean(axis=1),
            (masks.label[near] == masks.label[rows, None]).mean(axis=1),
        ]
    return found


def _standardised(values: Floats) -> Floats:
    return ((values - values.mean(axis=0)) / (values.std(axis=0) + 1e-6)).clip(-4, 4)


def _components(features: Floats, generator: np.random.Generator) -> Floats:
    sample = features[generator.permutation(len(features))[:SAMPLE]].astype(np.float32)
    axes = np.linalg.svd(sample - sample.mean(axis=0), full_matrices=False)[2][:COMPONENTS]
    return _standardised(features.astype(np.float32) @ axes.T)


def _clusters(forest: Forest, size: int) -> Ints:
    """Number each mask's largest cluster of at most this size."""
    larger = np.flatnonzero(forest.size > size)
    nodes = np.r_[forest.children[larger].ravel(), list(forest.roots.values())].astype(int)
    starts = np.sort(forest.start[nodes[forest.size[nodes] <= size]])
    return starts.searchsorted(forest.start[: len(forest.order)], side="right") - 1


def _one_hot(kind: Ints) -> "scipy.sparse.csr_array":
    return scipy.sparse.csr_array((np.ones(len(kind)), (np.arange(len(kind)), kind)))
