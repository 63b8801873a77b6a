"""The metrics, the baselines and the audit."""

from math import comb

import numpy as np
import pytest

from iad_cli.core.confidence import fewest_correct
from iad_cli.propagation import baselines
from iad_cli.propagation.audit import audit
from iad_cli.propagation.metrics import Judge, total
from iad_cli.propagation.search import Search
from iad_cli.propagation.settings import SearchSettings
from iad_cli.propagation.tree import grow_forest

JUDGE = Judge(
    classes=3,
    label=np.array([0, 0, 0, 0, 1, 2]),
    iou=np.array([0.6, 0.9, 0.3, 0.0, 0.75, 1.0]),
    match=np.array([7, 7, 7, -1, 8, 9]),
    k_iou=0.75,
)


def test_the_metrics_by_hand():
    measured = total(JUDGE.by_class(baselines.top_score(np.arange(6), 5)))
    assert measured == pytest.approx(
        {
            "pool": 6,
            "questions": 0,
            "accepted": 4,  # the first two are on one object
            "quality": (1.8 / 4 + 0.75) / 2,
            "sq": (0.9 + 0.75) / 2,
            "precision": 2 / 5,
        }
    )


def test_verifying_each_goes_by_score_and_keeps_the_yeses():
    order = baselines.by_score(np.array([0.9, 0.8, 0.7, 0.1, 0.95, 0.2]))
    outcome = baselines.verify_each(order, JUDGE.ask, 4)
    assert (outcome.asked.tolist(), outcome.accepted.tolist()) == ([4, 0, 1, 2], [4, 1])
    assert outcome.until(2).accepted.tolist() == [4]


def test_15_of_15_bounds_precision_above_82_percent():
    assert fewest_correct(10**6, 15, 15, 0.95) / 10**6 == pytest.approx(0.05 ** (1 / 15), abs=1e-4)
    assert [fewest_correct(*given, 0.95) for given in [(9, 9, 4), (9, 0, 0), (0, 0, 0)]] == [
        4,
        0,
        0,
    ]


def test_the_bound_fails_at_most_5_percent_of_the_time_for_every_truth():
    bounds = [fewest_correct(40, 12, yes, 0.95) for yes in range(13)]
    chances = [
        sum(comb(k, yes) * comb(40 - k, 12 - yes) for yes in range(13) if bounds[yes] > k)
        / comb(40, 12)
        for k in range(41)
    ]
    assert 0.04 < max(chances) <= 0.05


def test_the_audit_asks_fresh_masks_and_its_bound_holds_after_a_search():
    generator = np.random.default_rng(0)
    scores, correct = generator.uniform(0.7, 1, 400), generator.random(400) < 0.85
    forest = grow_forest(np.zeros(400, int), scores[:, None], scores, True, 5000, generator)
    held, slack = [], []
    for _ in range(200):
        search = Search(forest, SearchSettings(), generator)
        found = search.run(correct.__getitem__)
        done = audit(search, correct.__getitem__, 40, 0.95, generator)
        asked, accepted = done.outcome.asked, done.outcome.accepted
        assert len(set(asked)) == len(asked) == len(found.asked) + done.sampled
        assert correct[np.intersect1d(asked, accepted)].all()
        held.append(done.bound <= correct[accepted].mean())
        slack.append(correct[accepted].mean() - done.bound)
    assert np.mean(held) >= 0.92
    assert np.mean(slack) < 0.15
