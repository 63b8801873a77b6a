"""The audit of a batch of whole images, on generated boxes."""

from dataclasses import replace

import numpy as np
import pytest

from iad_cli.agents.images.auto import Outcomes
from iad_cli.agents.images.order import varied_first
from iad_cli.engine.annotations import KEPT
from iad_cli.engine.image_state import Context
from iad_cli.jobs.objects.batch_history import BatchHistory
from iad_cli.simulation.driver import annotate, batches
from iad_cli.simulation.object_metrics import matched_iou
from tests.engine.test_image_dialogs import (
    AGENT,
    ASKED,
    CAT,
    LEFT,
    LOOSE,
    RIGHT,
    finish,
    image_states,
    job_of,
    person_for,
    play,
    rows,
)
from tests.generated import candidates_of, dataset_of

FLAWLESS = Outcomes(np.ones(300), np.ones(300, dtype=bool))


def audited_job(dataset, found, alpha=0.7, seed=0, **parts):
    """Finish a job of one batch, whose audit is designed as if earlier boxes were all correct."""
    job, history = job_of(AGENT, dataset, found, alpha=alpha, **parts), BatchHistory(alpha, 0.9)
    history.outcomes = [FLAWLESS]
    job.store.update(audit=history.design_audit(found, 0, 0.05, np.random.default_rng(seed)))
    return finish(job, dataset)


def audit(images, wrong_every):
    """Every box scores 0.99. Each object on the right has two, and some on the left are loose."""
    objects = [(n, CAT, box) for n in range(images) for box in (LEFT, RIGHT)]
    found = [
        (n, CAT, box, 0.99)
        for n in range(images)
        for box in (LEFT if (n + 1) % wrong_every else LOOSE, RIGHT, [60, 10, 90, 48])
    ]
    dataset = dataset_of(objects, images)
    job = audited_job(dataset, candidates_of(found))
    return job, matched_iou(rows(job, *KEPT), dataset, 0.7) > 0


def test_good_boxes_are_auto_accepted_and_no_object_gets_two():
    job, correct = audit(200, wrong_every=100)
    certificate = job.state.audits[0].certificate
    assert len(rows(job, "unasked")) == len(certificate.auto_accepted) > 250
    assert len(rows(job, *ASKED)) == len(certificate.audited)
    assert len(correct) == 400
    assert correct.mean() >= 0.99


def test_an_overconfident_model_is_caught_and_every_box_is_then_seen():
    job, correct = audit(200, wrong_every=2)
    assert len(job.state.audits[0].certificate.audited) > 0
    assert len(rows(job, "unasked")) == 0
    assert correct.tolist() == [True] * 400
    outcomes = Outcomes.of_batch(image_states(job), BatchHistory(0.7).fit(), 0.7, audited=())
    assert outcomes.correct.mean() == pytest.approx(0.75)


@pytest.mark.parametrize("seed", range(3))
def test_two_boxes_that_each_fit_one_object_count_as_one_in_an_audit(seed):
    whole, parts = [0, 0, 100, 40], ([0, 0, 60, 40], [40, 0, 100, 40])
    dataset = dataset_of([(n, CAT, whole) for n in range(600)], 600)
    found = candidates_of(
        [(n, CAT, b, 0.99) for n in range(600) for b in ([whole] if n % 4 else parts)]
    )
    job = audited_job(dataset, found, 0.5, seed)
    assert len(rows(job, *KEPT)) == 600
    assert not job.state.audits[0].certificate.passed


def test_two_halves_of_one_object_are_not_both_adjusted_in_an_audit():
    dataset = dataset_of([(n, CAT, [0, 0, 100, 40]) for n in range(150)], 150)
    halves = [0, 0, 50, 40], [50, 0, 100, 40]
    found = candidates_of([(n, CAT, box, 0.99) for n in range(150) for box in halves])
    job = audited_job(dataset, found, questions=("adjust", "draw"))
    assert job.state.audits[0].certificate.yes == 0
    assert len(rows(job, *KEPT)) == len(rows(job, "mended")) == 150


def test_a_small_batch_has_no_audit():
    job, _ = audit(10, wrong_every=100)
    assert not job.state.audits
    assert len(rows(job, *ASKED)) == 20


def test_the_first_images_are_one_of_each_kind_and_none_is_lost():
    kind = np.repeat(np.arange(10), [30, *[5] * 9])
    order = varied_first(10 * np.eye(10)[kind] + np.random.default_rng(0).random((75, 10)))
    assert kind[order[0]] == 0
    assert sorted(kind[order[:10]]) == list(range(10))
    assert sorted(order) == list(range(75))


def with_correct_boxes(images):
    dataset = dataset_of([(n, CAT, LEFT) for n in range(images)], images)
    return dataset, candidates_of([(n, CAT, LEFT, 0.99) for n in range(images)])


def test_the_last_images_share_one_audit_if_they_are_many_and_the_boxes_were_good():
    history = BatchHistory(0.7, 0.9)
    assert not history.wants_one_audit(500, 0.05)
    history.add(image_states(play(AGENT, *with_correct_boxes(100))), audited=())
    assert [history.wants_one_audit(images, 0.05) for images in (500, 20)] == [True, False]


def test_candidates_lose_no_credit_where_another_detectors_boxes_were_accepted():
    images = image_states(play(AGENT, *with_correct_boxes(100)))
    later = candidates_of([(0, CAT, np.add(LEFT, 2), 0.99)])
    history = BatchHistory(0.7)
    history.add([replace(image, proposed=later) for image in images], audited=())
    assert history.fit()(later, Context.of(later, [])).fits.item() > 0.9


def test_a_jobs_audits_share_its_risk_and_a_batch_without_one_spends_none():
    dataset, found = with_correct_boxes(2000)
    job, sizes = job_of(AGENT, dataset, found), []
    job.parts = replace(job.parts, precision=0.9)
    person = person_for(job, dataset)
    for images in batches(job):
        annotate(job, person, images)
        sizes.append(len(images))
    risks = {audit.plan.batch: 1 - audit.confidence for audit in job.state.audits}
    assert sizes[15:] == [237, 355, 935]
    assert risks == pytest.approx({16: 0.05 * 355 / 1290, 17: 0.05 * 935 / 1290})
