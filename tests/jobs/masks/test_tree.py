import numpy as np
import pytest
from scipy.cluster import hierarchy
from scipy.spatial.distance import cdist

from iad_cli.jobs.masks.tree import grow_forest


def grow(features, scores, label=None, by_score=True, limit=5000):
    label = np.zeros(len(scores), dtype=int) if label is None else label
    return grow_forest(label, features, scores, by_score, limit, np.random.default_rng(0))


def clusters(forest):
    return {frozenset(forest.members(node).tolist()) for node in range(len(forest.size))}


@pytest.mark.parametrize("by_score", [True, False])
def test_the_tree_is_complete_linkage_of_the_two_scaled_distances(by_score):
    generator = np.random.default_rng(0)
    features, scores = 50 * generator.normal(size=(25, 3)), generator.random(25)
    parts = [cdist(features, features), abs(scores[:, None] - scores)][: 1 + by_score]
    distance = sum(own / own[np.triu_indices(25, 1)].std() for own in parts)
    active = [[mask] for mask in range(25)]
    expected = set(map(frozenset, active))
    while len(active) > 1:
        pairs = [(a, b) for a in active for b in active if a < b]
        a, b = min(pairs, key=lambda pair: distance[np.ix_(*pair)].max())
        active = [own for own in active if own not in (a, b)] + [a + b]
        expected.add(frozenset(a + b))

    forest = grow(features, scores, by_score=by_score)
    assert clusters(forest) == expected
    means = [scores[forest.members(node)].mean() for node in range(49)]
    assert forest.score == pytest.approx(means)


@pytest.mark.parametrize("limit", [10, 5000])
@pytest.mark.parametrize("spread", [0, 1])
def test_every_class_gets_one_tree_even_of_one_mask_or_identical_ones(limit, spread):
    generator = np.random.default_rng(0)
    label = generator.permutation([0] * 300 + [2] * 2 + [3])
    features, scores = spread * generator.normal(size=(303, 4)), spread * generator.random(303)
    forest = grow(features, scores, label, limit=limit)
    assert len(forest.size) == 2 * 303 - 3
    for own, root in forest.roots.items():
        assert sorted(forest.members(root)) == np.flatnonzero(label == own).tolist()


def test_the_large_path_finds_distinct_groups_without_a_large_matrix(monkeypatch):
    generator, sizes, linkage = np.random.default_rng(0), [], hierarchy.linkage
    monkeypatch.setattr(
        hierarchy, "linkage", lambda d, how: sizes.append(len(d)) or linkage(d, how)
    )
    group = np.arange(900) % 3
    features = 20 * np.eye(3)[group] + generator.normal(size=(900, 3))
    found = clusters(grow(features, np.full(900, 0.9), limit=50))
    assert all(frozenset(np.flatnonzero(group == own).tolist()) in found for own in range(3))
    assert max(sizes) <= 50 * 49 / 2
