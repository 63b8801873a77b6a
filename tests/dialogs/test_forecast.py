import numpy as np

from iad_cli.dialogs.forecast import Forecast, forecast


def test_the_interval_holds_nine_jobs_in_ten_though_an_images_pairs_go_together():
    held, image = 0, np.arange(200).repeat(3)
    for seed in range(150):
        generator = np.random.default_rng(seed)
        pilot, job = generator.exponential(5, (2, 200)).repeat(3, axis=1)
        found = forecast(pilot, image, len(job), generator)
        held += found.low <= job.mean() <= found.high
    assert 126 <= held <= 144


def test_a_constant_time_is_certain():
    found = forecast(np.full(50, 1.8), np.arange(50), 1000, np.random.default_rng(0))
    assert found == Forecast(1.8, 1.8, 1.8)
