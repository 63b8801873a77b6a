"""Each class gets a complete-linkage tree over its masks' features and scores."""

from dataclasses import dataclass

import numpy as np
import scipy  # its subpackages load on first use

from iad_cli.core.arrays import Floats, Ints, rows_by_group
from iad_cli.core.progress import track

SPREAD_SAMPLE = 1000
"""The size of the sample from which the spread of distances in a large class is estimated."""
PART_SIZE = 20
"""A large class is first cut into parts of about this size, while there are few enough."""


@dataclass(frozen=True)
class Forest:
    """Of M nodes, the first N are the masks; every other has two children with lower numbers.

    Attributes:
        roots: Each class maps to the root of its tree.
        children: (M, 2) holds each node's children, or -1 for a mask.
        order: (N,) lists the masks such that every node's are next to each other.
        start: (M,) is where each node's masks begin in `order`.
        size: (M,) is how many masks each node has.
        score: (M,) is the mean of each node's masks' scores: the paper's S.
    """

    roots: dict[int, int]
    children: Ints
    order: Ints
    start: Ints
    size: Ints
    score: Floats

    def members(self, node: int) -> Ints:
        return self.order[self.start[node] : self.start[node] + self.size[node]]

    @classmethod
    def from_merges(
        cls, merges: list[tuple[int, int]], roots: dict[int, int], scores: Floats
    ) -> "Forest":
        """Merge i joins two nodes into node N + i."""
        count = len(scores)
        size, total = [1] * count, scores.tolist()
        for left, right in merges:
            size.append(size[left] + size[right])
            total.append(total[left] + total[right])
        start, filled = [0] * len(size), 0
        for root in roots.values():
            start[root], filled = filled, filled + size[root]
        for node, (left, right) in reversed(list(enumerate(merges, start=count))):
            start[left], start[right] = start[node], start[node] + size[left]
        children = np.array([(-1, -1)] * count + merges, dtype=int).reshape(-1, 2)
        places, sizes = np.array(start, dtype=int), np.array(size, dtype=int)
        return cls(roots, children, np.argsort(places[:count]), places, sizes, total / sizes)


def grow_forest(
    label: Ints,
    features: Floats,
    scores: Floats,
    by_score: bool,
    exact_limit: int,
    generator: np.random.Generator,
) -> Forest:
    """Cluster each class's masks. Unless `by_score`, the scores play no part in the distance."""
    builder, roots = _TreeBuilder(len(label), exact_limit, generator), {}
    for rows in track(rows_by_group(label, label.max(initial=-1) + 1), "Clustering"):
        if len(rows):
            points = np.column_stack([features[rows], scores[rows] * by_score]).astype(float)
            some = points if len(rows) <= exact_limit else _sample(points, generator)
            distances = _distances(some)
            spread = [term.std() if len(term) and term.std() > 1e-12 else 1 for term in distances]
            points[:, :-1] /= spread[0]
            points[:, -1] /= spread[1]
            roots[int(label[rows[0]])] = builder.grow(rows, points)
    return Forest.from_merges(builder.merges, roots, scores)


class _TreeBuilder:
    """A point is a mask's scaled features, and last its scaled score."""

    def __init__(self, masks: int, exact_limit: int, generator: np.random.Generator) -> None:
        self.masks, self.exact_limit, self.generator = masks, exact_limit, generator
        self.merges: list[tuple[int, int]] = []

    def grow(self, nodes: Ints, points: Floats) -> int:
        """Return the root of a tree over the nodes.

        Nodes too many for one matrix of distances are cut into parts. Each part gets a tree,
        and the parts are then joined by their centres.
        """
        if len(nodes) > self.exact_limit:
            parts = self._cut(points)
            roots = [self.grow(nodes[part], points[part]) for part in parts]
            return self.grow(np.array(roots), np.stack([points[p].mean(axis=0) for p in parts]))
        ids = nodes.tolist()
        if len(ids) > 1:
            merges = scipy.cluster.hierarchy.linkage(sum(_distances(points)), "complete")
            for left, right in merges[:, :2].astype(int):
                self.merges.append((ids[left], ids[right]))
                ids.append(self.masks + len(self.merges) - 1)
        return int(ids[-1])

    def _cut(self, points: Floats) -> list[Ints]:
        from sklearn.cluster import MiniBatchKMeans

        # k-means adds squares where we add distances. With this weight, a typical difference
        # in score adds as much to a typical distance in either way.
        distances = _distances(_sample(points, self.generator))
        feature_distance, score_distance = (term.mean() for term in distances)
        weighted = points.astype(np.float32)
        weighted[:, -1] *= (
            np.sqrt(1 + 2 * feature_distance / score_distance) if score_distance else 0
        )
        count = int(np.clip(len(points) // PART_SIZE, 2, self.exact_limit))
        seed = self.generator.integers(2**31)
        means = MiniBatchKMeans(count, init="random", n_init=1, max_iter=5, random_state=seed)
        parts = [rows for rows in rows_by_group(means.fit_predict(weighted), count) if len(rows)]
        return parts if len(parts) > 1 else np.array_split(np.arange(len(points)), count)


def _distances(points: Floats) -> tuple[Floats, Floats]:
    pdist = scipy.spatial.distance.pdist
    return pdist(points[:, :-1]), pdist(points[:, -1:])


def _sample(points: Floats, generator: np.random.Generator) -> Floats:
    return points[generator.permutation(len(points))[:SPREAD_SAMPLE]]
