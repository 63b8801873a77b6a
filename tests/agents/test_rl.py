import numpy as np
import pytest

from iad_cli.agents.rl import RlTrainer
from tests.generated import fit, planned, series_of, training_set

# The scores are the true probabilities. Verifying pays above 1.8 / 7, except that the last
# kind's hopeless first proposal is worth paying for, to reach the sure one behind it.
KINDS = [[0.9, 0.6, 0.02], [0.6, 0.02, 0.02], [0.02, 0.02, 0.02], [0.0, 1.0]]
BEST = [2, 1, 0, 2]


def test_it_reaches_the_known_best_policy():
    generators = [np.random.default_rng(seed) for seed in range(3)]
    labels = range(len(KINDS))
    sets = [training_set(KINDS * 400, generator, [*labels] * 400) for generator in generators]
    settings = RlTrainer(min_iterations=150, max_iterations=150)
    for q in fit(settings, sets, generators, len(KINDS)):
        assert planned(q, series_of(KINDS, labels)) == BEST


def test_the_penalty_does_not_wipe_out_what_a_small_set_teaches():
    generators = [np.random.default_rng(seed) for seed in range(8)]
    kind = [0.6, 0.02, 0.02, 0.02, 0.02]  # a network that cannot tell them apart always draws
    sets = [training_set([kind] * 60, generator) for generator in generators]
    settings = RlTrainer(min_iterations=150, max_iterations=150)
    for q in fit(settings, sets, generators, 1):
        assert planned(q, series_of([kind])) == [1]


def test_a_network_learns_the_same_alone_as_in_a_batch():
    def train(seeds):
        generators = [np.random.default_rng(seed) for seed in seeds]
        sets = [training_set(KINDS * 10, generator) for generator in generators]
        settings = RlTrainer(min_iterations=10, max_iterations=10, updates=3)
        return fit(settings, sets, generators, 1)

    assert train([7])[0].model.weights[0] == pytest.approx(
        train([5, 6, 7])[2].model.weights[0], abs=1e-5
    )


def test_with_nothing_to_learn_from_it_draws():
    generator = np.random.default_rng(0)
    (q,) = fit(RlTrainer(), [training_set([], generator)], [generator])
    assert planned(q, series_of([[0.9]])) == [0]


def test_no_network_from_before_the_least_iterations_is_kept():
    def train(iterations):
        generators = [np.random.default_rng(seed) for seed in range(8)]
        close_call = [0.26] * 3  # near 1.8 / 7, so that validation is a matter of luck
        sets = [training_set([close_call] * 40, generator) for generator in generators]
        settings = RlTrainer(min_iterations=iterations, max_iterations=iterations)
        networks = fit(settings, sets, generators, 1)
        return {q.model.weights[0].tobytes() for q in networks}

    assert not train(50) & train(60)


def test_a_network_that_goes_on_alone_learns_what_it_would_have_among_the_others():
    def train(seeds):
        generators = [np.random.default_rng(seed) for seed in seeds]
        sets = [
            training_set([KINDS[0]] * 40 if seed else [[1]] * 8, g)
            for seed, g in zip(seeds, generators, strict=True)
        ]
        settings = RlTrainer(min_iterations=10, max_iterations=60, patience=20, updates=3)
        return fit(settings, sets, generators)[-1].model.weights[0]

    for seed in (1, 2, 3):
        assert train([seed]) == pytest.approx(train([0, seed]), abs=1e-4)
