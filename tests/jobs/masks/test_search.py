"""The search on trees that are worked by hand, and on generated ones."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from iad_cli.jobs.masks.search import Search, Verdict
from iad_cli.jobs.masks.settings import ORDERS, SearchSettings
from iad_cli.jobs.masks.tree import Forest, grow_forest


def forest_of(*classes):
    """A class is nested pairs, whose leaves are (count, score): that many masks in a chain."""

    def leaves(node):
        return [node] if isinstance(node[0], int) else leaves(node[0]) + leaves(node[1])

    scores = [score for own in classes for count, score in leaves(own) for _ in range(count)]
    masks, merges = iter(range(len(scores))), []

    def join(left, right):
        merges.append((left, right))
        return len(scores) + len(merges) - 1

    def build(node):
        if not isinstance(node[0], int):
            return join(build(node[0]), build(node[1]))
        return next(masks) if node[0] == 1 else join(build((node[0] - 1, 0)), next(masks))

    roots = {label: build(own) for label, own in enumerate(classes)}
    return Forest.from_merges(merges, roots, np.array(scores))


def start(forest, budget=np.inf, seed=0, **settings):
    return Search(forest, SearchSettings(**settings), np.random.default_rng(seed), budget)


def answer_first(yes, **settings):
    search = start(forest_of(((50, 0.9), (50, 0.8))), **settings)
    asked = search.pending()
    assert len(set(asked)) == 15
    search.record(asked, np.arange(15) < yes)
    return search, asked, search.pending()


def test_13_of_15_accepts_the_cluster_less_its_noes():
    search, asked, more = answer_first(13)
    assert not len(more)
    assert set(search.outcome().accepted) == set(range(100)) - set(asked[13:])
    assert len(answer_first(13, keep_no=True)[0].outcome().accepted) == 100


def test_2_of_15_rejects_the_cluster():
    search, _, more = answer_first(2)
    assert (len(more), len(search.outcome().accepted)) == (0, 0)


@pytest.mark.parametrize("yes", [3, 12])
def test_a_mixed_cluster_is_split_and_its_better_child_asks_only_the_shortfall(yes):
    _, asked, more = answer_first(yes)
    assert more.max() < 50
    assert len(more) == 15 - np.sum(asked < 50)


def test_a_low_score_splits_without_a_question_and_a_small_cluster_is_asked_whole():
    search = start(forest_of(((6, 0.9), (30, 0.2))))
    outcome = search.run(lambda masks: masks >= 0)
    assert sorted(outcome.asked) == sorted(outcome.accepted) == list(range(6))
    assert not len(start(forest_of(((6, 0.9), (30, 0.2))), min_size=7).pending())


@pytest.mark.parametrize(
    ("order", "expected"), [("best", [4, 2, 0]), ("breadth", [4, 0, 2]), ("depth", [0, 2, 4])]
)
def test_the_orders(order, expected):
    """Only masks 0, 2 and 4 are worth a question, at depths 2, 2 and 0."""
    forest = forest_of((((1, 0.8), (1, 0.0)), ((1, 0.9), (1, 0.3))), (1, 0.75))
    asked = start(forest, order=order).run(lambda masks: masks >= 0).asked
    assert asked.tolist() == expected


def test_a_flat_cut_never_splits_after_a_question():
    search = start(forest_of(((20, 0.9), (20, 0.8))), order="flat", flat_size=20)
    outcome = search.run(lambda masks: (masks < 20) | (masks % 2 == 0))
    assert (len(outcome.asked), outcome.accepted.tolist()) == (30, list(range(20)))


def test_answers_that_are_paid_for_are_used_when_the_budget_ends():
    forest = forest_of(((2, 0.8), (2, 0.7)), (40, 0.74))
    outcome = start(forest, budget=10, k_pa=0.5).run(lambda masks: masks >= 2)
    assert (len(outcome.asked), outcome.accepted.tolist()) == (4, [2, 3])


def test_a_round_takes_so_many_clusters_a_class_and_answers_in_any_parts():
    good, poor = (20, 0.9), (100, 0.1)
    forest = forest_of((((good, poor), (good, poor)), (good, poor)), good)
    search = start(forest, round_clusters=2, rounds=2)
    first = search.pending()
    assert (np.sum(first < 360), np.sum(first >= 360)) == (30, 15)
    search.record(first[::2], first[::2] >= 0)
    assert search.pending().tolist() == first[1::2].tolist()
    with pytest.raises(ValueError, match="not an open question"):
        search.record(first[:1], np.array([False]))
    assert len(search.run(lambda masks: masks >= 0).accepted) == 80
    assert len(start(forest, round_clusters=2, rounds=1).run(lambda m: m >= 0).accepted) == 60


@given(
    seed=st.integers(0, 999),
    masks=st.integers(0, 120),
    budget=st.integers(0, 130),
    order=st.sampled_from(ORDERS),
    n_s=st.sampled_from([1, 5, 15, None]),
    round_clusters=st.sampled_from([None, 1, 30]),
)
def test_no_mask_is_asked_twice_and_the_budget_is_never_passed(seed, masks, budget, **settings):
    generator = np.random.default_rng(seed)
    scores, label = generator.random(masks) ** 0.3, generator.integers(3, size=masks)
    correct, asked = generator.random(masks) < scores, []
    forest = grow_forest(label, generator.normal(size=(masks, 4)), scores, True, 20, generator)

    def ask(own):
        asked.extend(own)
        return correct[own]

    search = start(forest, budget, seed, **settings)
    outcome = search.run(ask)
    assert outcome.asked.tolist() == asked
    assert len(set(asked)) == len(asked) <= budget
    assert correct[np.intersect1d(asked, outcome.accepted).astype(int)].all()
    for node, decision in search.decisions.items():
        if decision.verdict is Verdict.ACCEPTED:
            assert decision.sampled == min(forest.size[node], settings["n_s"] or masks)
            assert decision.yes >= 0.85 * decision.sampled
    if not settings["round_clusters"]:
        unlimited = start(forest, np.inf, seed, **settings).run(correct.__getitem__)
        assert unlimited.until(len(asked)).accepted.tolist() == outcome.accepted.tolist()
