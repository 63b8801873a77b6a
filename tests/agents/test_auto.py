import numpy as np

from iad_cli.agents.auto import design_audit

SURE = np.ones(500), np.ones(500, dtype=bool)


def design(chance, known_chance, known_yes):
    generator = np.random.default_rng(1)
    return design_audit(
        np.arange(len(chance)), chance, known_chance, known_yes, 0.95, 0.05, generator
    )


def test_it_leaves_the_sure_boxes_unasked_and_asks_nothing_twice():
    chance, asked = np.repeat([0.99, 0.5], 2000), []
    yes = np.random.default_rng(0).random(4000) < chance

    def ask(boxes):
        asked.extend(boxes)
        return yes[boxes]

    found = design(chance, chance[::4], yes[::4]).run(ask)
    assert sorted(asked) == sorted(set(found.audited))
    assert not set(asked) & set(found.auto_accepted)
    assert len(found.auto_accepted) > 1500
    assert 0.95 <= found.bound <= yes[found.auto_accepted].mean()


def test_a_failed_audit_and_a_tiny_job_leave_nothing_unasked():
    no = np.zeros(2000, dtype=bool)
    failed = design(np.ones(2000), *SURE).run(no.take)
    assert len(failed.audited) > 0 == len(failed.auto_accepted)
    tiny = design(np.ones(20), *SURE)
    assert (len(tiny.population), len(tiny.run((~no).take).auto_accepted)) == (0, 0)
