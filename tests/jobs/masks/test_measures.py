"""The metrics, the baselines and the audit."""

import numpy as np
import pytest

from iad_cli.jobs.masks import baselines
from iad_cli.jobs.masks.search import Search
from iad_cli.jobs.masks.search_audit import conclude, freeze_audit
from iad_cli.jobs.masks.settings import SearchSettings
from iad_cli.jobs.masks.tree import grow_forest
from iad_cli.simulation.mask_metrics import MaskTruth, total

JUDGE = MaskTruth(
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


def test_the_audit_asks_fresh_masks_and_its_bound_holds_after_a_search():
    generator = np.random.default_rng(0)
    scores, correct = generator.uniform(0.7, 1, 400), generator.random(400) < 0.85
    forest = grow_forest(np.zeros(400, int), scores[:, None], scores, True, 5000, generator)
    held, slack = [], []
    for _ in range(200):
        search = Search(forest, SearchSettings(), generator)
        found = search.run(correct.__getitem__)
        certificate = freeze_audit(search, 40, 0.95, generator).run(correct.take)
        done = conclude(search, certificate, certificate.audited[~correct[certificate.audited]])
        asked, accepted = done.outcome.asked, done.outcome.accepted
        assert len(set(asked)) == len(asked) == len(found.asked) + len(certificate.audited)
        assert correct[np.intersect1d(asked, accepted)].all()
        held.append(done.bound <= correct[accepted].mean())
        slack.append(correct[accepted].mean() - done.bound)
    assert np.mean(held) >= 0.92
    assert np.mean(slack) < 0.15
