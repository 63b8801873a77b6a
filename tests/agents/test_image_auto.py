"""The audit of a batch of whole images, on generated boxes."""

import numpy as np
import pytest
from iad_cli.engine.dialogs.image_state import ImageState
from iad_cli.jobs.objects.image_learner import ImageLearner

from iad_cli.agents.images.auto import AuditedAgent, Outcomes
from iad_cli.agents.images.order import varied_first
from iad_cli.engine.dialogs.loop import hold_dialogs
from iad_cli.engine.dialogs.questions import ACCEPT
from iad_cli.simulation.object_metrics import matched_iou
from tests.engine.test_image_dialogs import AGENT, CAT, COSTS, LEFT, LOOSE, RIGHT, annotator_of
from tests.generated import candidates_of, dataset_of

FLAWLESS = Outcomes(np.ones(300), np.ones(300, dtype=bool))


def audit(images, wrong_every, earlier=(FLAWLESS,)):
    """Every box is sure. Each object on the right has two, and some on the left are too loose."""
    objects = [(n, CAT, box) for n in range(images) for box in (LEFT, RIGHT)]
    rows = [
        (n, CAT, box, 0.99)
        for n in range(images)
        for box in (LEFT if (n + 1) % wrong_every else LOOSE, RIGHT, [60, 10, 90, 48])
    ]
    dataset, found = dataset_of(objects, images), candidates_of(rows)
    state = ImageState.start(found, np.arange(images))
    strategy = AuditedAgent.freeze(AGENT, state, earlier, 0.9, 0.05, np.random.default_rng(0))
    transcript = hold_dialogs(
        strategy, state, annotator_of(dataset, found).about(found, strategy.audit.population)
    )
    correct = matched_iou(transcript.take(transcript.delivered), dataset, 0.7) > 0
    return strategy, state, correct


def test_good_boxes_go_unasked_and_no_object_gets_two():
    strategy, state, correct = audit(200, wrong_every=100)
    unasked, certificate = (state.transcript.action == ACCEPT).sum(), strategy.audit.certificate
    assert unasked == len(certificate.unasked) > 250
    assert state.transcript.shown.sum() == len(certificate.audited)
    assert len(correct) == 400
    assert correct.mean() >= 0.99


def test_an_overconfident_model_is_caught_and_every_box_is_then_seen():
    strategy, state, correct = audit(200, wrong_every=2)
    assert len(strategy.audit.certificate.audited) > 0
    assert not (state.transcript.action == ACCEPT).any()
    assert correct.tolist() == [True] * 400
    assert strategy.outcomes(state, 0.7).correct.mean() == pytest.approx(0.75)


@pytest.mark.parametrize("seed", range(3))
def test_two_boxes_that_each_fit_one_object_count_as_one_in_an_audit(seed):
    whole, parts = [0, 0, 100, 40], ([0, 0, 60, 40], [40, 0, 100, 40])
    dataset = dataset_of([(n, CAT, whole) for n in range(600)], 600)
    found = candidates_of(
        [(n, CAT, b, 0.99) for n in range(600) for b in ([whole] if n % 4 else parts)]
    )
    state, generator = ImageState.start(found, np.arange(600)), np.random.default_rng(seed)
    strategy = AuditedAgent.freeze(AGENT, state, [FLAWLESS], 0.9, 0.05, generator)
    annotator = annotator_of(dataset, found, 0.5).about(found, strategy.audit.population)
    assert hold_dialogs(strategy, state, annotator).delivered.sum() == 600
    assert not strategy.audit.certificate.passed


def test_a_small_batch_has_no_audit():
    strategy, state, _ = audit(10, wrong_every=100)
    assert len(strategy.audit.population) == 0
    assert state.transcript.shown.sum() == 20


def test_the_first_images_are_one_of_each_kind_and_none_is_lost():
    kind = np.repeat(np.arange(10), [30, *[5] * 9])
    order = varied_first(10 * np.eye(10)[kind] + np.random.default_rng(0).random((75, 10)))
    assert kind[order[0]] == 0
    assert sorted(kind[order[:10]]) == list(range(10))
    assert sorted(order) == list(range(75))


def test_a_jobs_audits_share_its_risk_and_a_batch_without_one_spends_none():
    learner, risks = ImageLearner(0.7, COSTS, 0, 0.9), []
    assert not learner.wants_one_batch(500)
    for number, (images, share) in enumerate([(100, 0.1), (300, 0.5), (300, 1)]):
        dataset = dataset_of([(n, CAT, LEFT) for n in range(images)], images)
        found = candidates_of([(n, CAT, LEFT, 0.99) for n in range(images)])
        state = ImageState.start(found, np.arange(images))
        strategy = learner.strategy_for(state, number, share)
        hold_dialogs(strategy, state, annotator_of(dataset, found))
        learner.observe(strategy, state)
        risks.append((1 - strategy.audit.confidence) * bool(len(strategy.audit.population)))
        if number == 0:
            assert (learner.wants_one_batch(500), learner.wants_one_batch(20)) == (True, False)
    assert risks == pytest.approx([0, 0.025, 0.025])
