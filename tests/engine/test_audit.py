from math import comb

import numpy as np
import pytest

from iad_cli.engine.audit import Audit, fewest_correct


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


def test_three_looks_at_a_population_just_short_seldom_give_a_false_certificate():
    yes, false = np.arange(2000) >= 101, 0
    for seed in range(300):
        population = np.random.default_rng(seed).permutation(2000)
        found = Audit(population, [100, 200, 400], 0.95, 0.95).run(yes.take)
        false += len(found.auto_accepted) and yes[found.auto_accepted].mean() < 0.95
    assert 0 < false <= 15


def test_answers_may_come_in_any_order_and_be_taken_back_until_their_look_is_over():
    audit, yes = Audit(np.arange(100)[::-1], [2, 40], 0.95, 0.8), np.array([True])
    audit.record(np.array([98]), ~yes)
    audit.withdraw(98)
    assert audit.pending().tolist() == [99, 98]
    with pytest.raises(ValueError, match="does not await"):
        audit.record(np.array([0]), yes)
    audit.record(np.array([98, 99]), yes.repeat(2))
    with pytest.raises(ValueError, match="rested on"):
        audit.withdraw(98)
    assert audit.pending().tolist() == list(range(97, 59, -1))
    found = audit.run(lambda items: items >= 0)
    assert (found.yes, found.auto_accepted.tolist()) == (40, list(range(59, -1, -1)))
