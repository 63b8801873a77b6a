"""The bound that holds whenever sampling stops, on generated populations."""

import numpy as np
import pytest

from iad_cli.engine.confidence_sequence import (
    expected_bound,
    most_errors,
    risk_of_attempt,
    sampling_order,
)


def bounds_along(errors, weights, sizes, generator, risk):
    """Return the bound and the true errors of the rest, after each size of the sample."""
    order = sampling_order(weights, generator)
    errors, weights = errors[order], weights[order]
    return np.array(
        [
            (most_errors(errors[:n], weights[:n], weights[n:].sum(), 0.9, risk), errors[n:].sum())
            for n in sizes
        ]
    ).T


def test_it_keeps_its_risk_over_all_looks_when_a_few_heavy_images_have_all_errors():
    generator, weights = np.random.default_rng(0), np.tile([10, 10, 10, 40], 75)
    errors = weights * (np.arange(300) % 40 == 3)
    runs = (bounds_along(errors, weights, range(2, 60, 3), generator, 0.2) for _ in range(300))
    assert 0.08 < np.mean([(bound < true).any() for bound, true in runs]) < 0.24


def test_without_a_sample_anything_is_possible_and_with_all_nothing():
    none, all_of_it = np.zeros(0), np.array([0, 2, 1])
    assert most_errors(none, none, 70, 0.9, 0.05) == 70
    assert most_errors(all_of_it, np.full(3, 5), 0, 0.9, 0.05) == 0


def test_a_clean_sample_gives_about_the_rule_of_three():
    assert most_errors(np.zeros(100), np.ones(100), 100_000, 1 - 1e-9, 0.05) == pytest.approx(
        2950, abs=10
    )


def test_the_planners_approximation_is_near_the_bound():
    generator, weights = np.random.default_rng(0), np.full(1000, 40)
    errors, sizes = generator.poisson(1, 1000), np.array([50, 200, 600])
    found = np.mean([bounds_along(errors, weights, sizes, generator, 0.02)[0] for _ in range(9)], 0)
    means = (errors / 40).mean(), np.log1p(-0.9 * errors / 40).mean()
    assert 40 * expected_bound(*means, sizes, 1000, 0.9, 0.02) == pytest.approx(found, rel=0.1)


def test_any_number_of_attempts_keeps_to_the_risk():
    assert 0.049 < sum(risk_of_attempt(0.05, earlier) for earlier in range(1000)) < 0.05


def test_errors_that_are_unknown_never_lower_the_bound():
    generator = np.random.default_rng(0)
    for _ in range(50):
        weights, is_unknown = generator.integers(1, 9, 60), generator.random(60) < 0.05
        errors = generator.binomial(weights, generator.random() / 2)
        rules = weights, generator.integers(1, 900), 0.9, 0.05
        bound = most_errors(errors * ~is_unknown, *rules, weights * is_unknown)
        assert bound >= most_errors(errors, *rules)
