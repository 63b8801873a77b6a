import numpy as np
import pytest

from iad_cli.simulation import comparison


@pytest.mark.parametrize("most", [5000, 100])
def test_the_interval_is_that_of_the_images_and_not_of_their_pairs(monkeypatch, most):
    monkeypatch.setattr(comparison, "MAX_RESAMPLED_IMAGES", most)
    generator = np.random.default_rng(0)
    of_images = generator.normal(-1, 2, 400)
    differences = np.stack([of_images.repeat(4), np.zeros(1600)])
    found = comparison.paired_interval(differences, np.arange(400).repeat(4) * 3, generator)
    mean, half = of_images.mean(), 1.96 * of_images.std() / 20
    assert found[0] == pytest.approx([mean, mean - half, mean + half], abs=0.02)
    assert found[1].tolist() == [0, 0, 0]
