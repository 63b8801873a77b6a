"""What an audit is expected to take, and the forecast of a job's hours, on generated scores."""

from dataclasses import replace

import numpy as np
import pytest

from iad_cli.engine.confidence_sequence import most_errors
from iad_cli.jobs.objects.scores import THRESHOLDS, Scores
from iad_cli.jobs.objects.unseen.outlook import STAKE, Outlook, Position

SEEN, LEFT, OBJECTS, SECONDS, RISK = 50, 1000, 10, 20, 0.035
TARGET = 0.9, 0.9


def outlook_with(missed):
    """The detector's labels are all right, and lack so many objects in each image."""
    ones = np.ones(len(missed), dtype=int)
    found = (OBJECTS - missed)[:, None]
    labels = found.repeat(len(THRESHOLDS), axis=1)
    counts = labels, labels, OBJECTS * ones[:, None], found
    scores = Scores(ones.cumsum(), SEEN * ones, SECONDS * ones, *counts, ones[:, None], 0 * ones)
    return Outlook(scores, Position(SEEN, LEFT, SEEN * OBJECTS, np.zeros(2, dtype=int), RISK))


def audit_size(missed, weight):
    for size in range(1, LEFT):
        weights, rest = np.full(size, weight), weight * (LEFT - size)
        bound = most_errors(missed[:size], weights, rest, STAKE, RISK / 2)
        boxes = (SEEN + LEFT) * OBJECTS - missed[size:].sum()
        if boxes / (boxes + bound) >= TARGET[1]:
            return size
    return LEFT


@pytest.mark.parametrize("rate", [0.02, 0.06, 0.12])
def test_the_expected_sample_is_near_that_of_real_audits(rate):
    """The expected bound is a linear approximation, which errs towards a larger sample."""
    generator = np.random.default_rng(0)
    outlook = outlook_with(missed := generator.binomial(OBJECTS, rate, LEFT))
    sizes = [audit_size(generator.permutation(missed), outlook.most_missed) for _ in range(5)]
    assert 0.95 < outlook.sample_size(TARGET) / np.mean(sizes) < 1.2


def test_a_target_out_of_reach_is_forecast_as_every_image_at_the_present_pace():
    outlook = outlook_with(np.full(SEEN, OBJECTS // 2))
    middle, low, high = outlook.forecast((1, 1), np.random.default_rng(0))
    assert middle == pytest.approx(LEFT * SECONDS, rel=0.03)
    assert low < LEFT * SECONDS < high


def test_the_forecast_allows_for_a_class_being_learnt_or_not():
    found = outlook_with(np.arange(SEEN) % 2)
    lost = replace(found, at=replace(found.at, routed=0.9))
    _, low, high = lost.forecast(TARGET, np.random.default_rng(0))
    assert low < found.seconds_to_target(TARGET) < lost.seconds_to_target(TARGET) / 2 < high / 2
