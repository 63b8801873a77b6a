import numpy as np

from iad_cli.strategies import auto

SURE = np.ones(500), np.ones(500, dtype=bool)


def test_it_leaves_the_sure_boxes_unasked_and_asks_nothing_twice():
    chance, asked = np.repeat([0.99, 0.5], 2000), []
    yes = np.random.default_rng(0).random(4000) < chance

    def ask(boxes):
        asked.extend(boxes)
        return yes[boxes]

    found = auto.certify(chance, ask, chance[::4], yes[::4], 0.95, np.random.default_rng(1))
    assert sorted(asked) == sorted(set(found.audited))
    assert not set(asked) & set(found.unasked)
    assert len(found.unasked) > 1500
    assert 0.95 <= found.bound <= yes[found.unasked].mean()


def test_an_overconfident_model_seldom_gets_a_false_certificate(monkeypatch):
    monkeypatch.setattr(auto, "_design", lambda *_: (2000, 100))
    yes, false = np.arange(2000) >= 101, 0  # just short of 95%
    for seed in range(300):
        found = auto.certify(np.ones(2000), yes.take, *SURE, 0.95, np.random.default_rng(seed))
        false += len(found.unasked) and yes[found.unasked].mean() < 0.95
    assert 0 < false <= 15


def test_a_failed_audit_and_a_tiny_job_leave_nothing_unasked():
    generator, no = np.random.default_rng(0), np.zeros(2000, dtype=bool)
    failed = auto.certify(np.ones(2000), no.take, *SURE, 0.95, generator)
    assert len(failed.audited) > 0 == len(failed.unasked)
    tiny = auto.certify(np.ones(20), (~no).take, *SURE, 0.95, generator)
    assert (tiny.selected, len(tiny.audited), len(tiny.unasked)) == (0, 0, 0)
