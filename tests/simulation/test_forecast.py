import numpy as np

from iad_cli.simulation.forecast import forecast

IMAGE = np.arange(200).repeat(3)


def test_the_interval_holds_nine_jobs_in_ten_though_an_images_pairs_go_together():
    held = 0
    for seed in range(150):
        generator = np.random.default_rng(seed)
        pilot, job = generator.exponential(5, (2, 200)).repeat(3, axis=1)
        ((_, low, high),) = forecast(pilot[None], IMAGE, len(job), generator)
        held += low <= job.mean() <= high
    assert 126 <= held <= 144


def test_the_winner_of_several_equals_is_bounded_only_by_intervals_that_hold_at_once():
    alone = together = 0
    for seed in range(100):
        generator, image = np.random.default_rng(seed), np.arange(60)
        pilot = generator.normal(5, 1, (6, 60))
        best = pilot.mean(axis=1).argmin()
        alone += forecast(pilot[[best]], image, 10**6, generator)[0, 2] >= 5
        together += forecast(pilot, image, 10**6, generator)[best, 2] >= 5
    assert alone < 85
    assert together >= 90


def test_a_constant_time_is_certain():
    generator = np.random.default_rng(0)
    seconds = np.stack([np.full(600, 1.8), generator.random(600)])
    assert forecast(seconds[:1], IMAGE, 1000, generator).tolist() == [[1.8] * 3]
    assert forecast(seconds, IMAGE, 1000, generator)[0].tolist() == [1.8] * 3
