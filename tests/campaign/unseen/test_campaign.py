"""Images go unseen under a certificate or a budget, in a campaign."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from iad_cli.campaign.quality.outcomes import resolve
from iad_cli.campaign.quality.planting import CheckedQuestion
from iad_cli.campaign.review import steps
from iad_cli.campaign.review.cards import Review
from iad_cli.campaign.review.gallery import Query
from iad_cli.datasets.load import DatasetSettings, load_dataset
from iad_cli.engine.annotations import Proposal
from iad_cli.engine.question import Answer
from iad_cli.jobs.objects.unseen.projection import MIN_SAMPLE
from scripts.trials.simulated_client import Simulated
from scripts.trials.simulated_people import to_reply
from tests.campaign.answering import give, learn_all
from tests.campaign.unseen.blocks import IMAGES, TARGET, Careless, annotate
from tests.generated import write, write_shapes


def add_photos(iad_ok):
    """Double a campaign's photos, and return the truth of all."""
    more = write_shapes(Path("more"), 2 * IMAGES)  # the first half is the same
    shutil.copytree("more", "photos", dirs_exist_ok=True)
    iad_ok("campaign", "update", "job")
    return load_dataset(DatasetSettings(str(more)))


def test_an_audit_fails_if_it_finds_a_class_that_the_detector_cannot(begin, truth, status):
    annotate(dispatcher := begin(*TARGET), truth, lambda: dispatcher.job.delivery.open)
    content, delivery = json.loads(Path("photos/truth.json").read_text()), dispatcher.job.delivery
    for image in delivery.open.items[::6].tolist():
        content["annotations"] += [{"image_id": image, "category_id": 2, "bbox": [0, 0, 15, 15]}]
    more = write(Path("photos/more.json"), json.dumps(content))
    annotate(dispatcher, load_dataset(DatasetSettings(str(more))), lambda: not delivery.open)
    found = delivery.certificate(delivery.waiting)
    assert (found.reaches((0.7, 0.7)), found.lost_classes()) == (True, ["never seen"])
    assert status()["certificate"] is None


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (["auto_accept.recall=0.9"], "auto_accept.precision"),
        (["auto_accept.precision=0.9", "budget.hours=1"], "auto_accept.recall"),
        (["budget.hours=0"], "budget.hours"),
    ],
)
def test_half_a_goal_is_refused(truth, iad, keys, message):
    code, printed = iad("campaign", "init", "job", "--images=photos", "--objects=red", *keys)
    assert (code, message in printed) == (1, True)


def test_an_audit_that_outlasts_the_forecast_gives_its_own(begin, truth, status):
    dispatcher = begin("alpha=0.5", "auto_accept.precision=0.8", "auto_accept.recall=0.8")
    job = dispatcher.job
    annotate(dispatcher, truth, lambda: job.delivery.open and job.delivery.open.size == MIN_SAMPLE)
    job.store.update(forecasts=[[0, 0, 0, 0]])
    during = status()
    assert during["hours_left"] == pytest.approx(during["forecast"]["hours"])
    annotate(dispatcher, truth)
    hours = status()["hours"] - during["hours"]
    assert during["forecast"]["low"] <= hours <= during["forecast"]["high"] < 2 * hours


def test_a_campaign_goes_on_after_restarts_and_exports_its_certificate(
    begin, truth, dispatcher_of, iad, iad_ok, status
):
    dispatcher = begin(*TARGET)
    assert "is not labelling" in iad("propose", "campaign=job")[1]
    annotate(dispatcher, truth, lambda: len(dispatcher.job.store.model.to_label))
    assert status()["forecast"]["low"] <= status()["forecast"]["high"]
    iad_ok("propose", "-m", "campaign=job", "shards=2", "shard=0,1")
    Careless.calls, dispatcher = 0, dispatcher_of(Path("job"))
    annotate(dispatcher, truth, lambda: dispatcher.job.delivery.open)
    assert Careless.calls < 20
    annotate(dispatcher, truth, lambda: dispatcher.job.delivery.open.size == 5)
    Path("job/plan.safetensors").unlink()
    assert status()["image_audits"][0].items() >= {"audited": 5, "delivered": None}.items()
    annotate(dispatcher := dispatcher_of(Path("job")), truth)

    found = status()
    assert (found["done"], found["finished"], len(found["image_audits"])) == (True, IMAGES, 1)
    learn_all(dispatcher.campaign)
    assert dispatcher.job.store.model.images == IMAGES - found["unseen"]
    assert "red, in the whole result: precision" in iad_ok("campaign", "status", "job")
    iad_ok("campaign", "export", "job", "--format=yolo", "--to=out", "--no-detector")
    page, stated = Path("out/CERTIFIED.md").read_text(), found["certificate"]
    assert f"At least {stated['recall']:.1%} of the objects" in page
    assert f"| first | {IMAGES - found['unseen']} | {stated['audited']} |" in page
    unseen = json.loads(Path("out/certificate.json").read_text())["unseen_images"]
    boxes = pd.read_csv("out/provenance.csv").dropna(subset="class")
    assert ((boxes.source == "unasked") == boxes.original.isin(unseen)).all()
    cards = Review(dispatcher.campaign).find(Query(whole=True, source="unseen"))
    assert cards["count"] == len(unseen) == found["unseen"] > IMAGES / 3


def test_a_review_never_leaves_a_finished_job_below_its_target(begin, truth, status):
    annotate(dispatcher := begin(*TARGET), truth)
    campaign, job, before = dispatcher.campaign, dispatcher.job, status()["certificate"]
    campaign.record(steps.delete(job, campaign.annotations.rows("unasked")["id"][:1].tolist()))
    assert (status()["done"], status()["certificate"]["audited"]) == (True, before["audited"])

    (audit,) = job.delivery.delivered
    campaign.record(steps.send_back(job, audit.items[:1].tolist()))
    assert status()["certificate"]["recall"] < 0.7
    assert "is not reached" in job.describe_certificate()
    annotate(dispatcher, truth)
    assert status()["certificate"]["audited"] == before["audited"]

    sampled = (campaign.annotations.state(image).boxes for image in audit.items[:4].tolist())
    campaign.record(steps.delete(job, [each.id for boxes in sampled for each in boxes]))
    assert not status()["done"]
    annotate(dispatcher, truth)
    after = status()["certificate"]
    assert min(after["precision"], after["recall"]) >= 0.7
    assert before["audited"] < after["audited"] < IMAGES / 2


def test_added_photos_are_outside_the_certificate_until_their_own_audit(
    begin, truth, dispatcher_of, iad_ok, status
):
    annotate(begin(*TARGET), truth)
    more = add_photos(iad_ok)
    first = status()
    assert (first["certificate"]["images"], first["done"]) == (IMAGES, False)
    annotate(dispatcher_of(Path("job")), more)
    found = status()
    assert [each["delivered"] for each in found["image_audits"]] == [True, True]
    assert found["certificate"]["images"] == 2 * IMAGES
    assert found["unseen"] > first["unseen"] + IMAGES / 3
    assert found["certificate"]["recall"] >= 0.7


def test_photos_that_are_added_during_an_audit_wait_for_their_own(
    begin, truth, dispatcher_of, iad_ok, status
):
    annotate(dispatcher := begin(*TARGET), truth, lambda: dispatcher.job.delivery.open)
    more = add_photos(iad_ok)
    annotate(dispatcher_of(Path("job")), more)
    assert [each["delivered"] for each in status()["image_audits"]] == [True, True]
    assert status()["unseen"] > IMAGES


def test_a_skipped_image_counts_as_lacking_all_that_it_may(begin, truth, status):
    dispatcher = begin(*TARGET, "campaign.check_share=0")
    annotate(dispatcher, truth, lambda: dispatcher.job.delivery.open)
    audit = dispatcher.job.delivery.open
    empty = 9 + np.argmin(audit.counts[audit.items[9:]])  # which has no label to count as wrong
    annotate(dispatcher, truth, lambda: audit.size == empty)
    before = audit.bounds()[1]
    give(dispatcher, "skip")
    assert audit.bounds()[1] > 1.2 * before
    assert status()["image_audits"][0]["unanswered"] == 1


def test_an_audit_takes_its_image_back_from_somebody_who_has_left(begin, truth, status):
    dispatcher = begin(*TARGET, "campaign.lease_seconds=1e-9")
    annotate(dispatcher, truth, lambda: (audit := dispatcher.job.delivery.open) and audit.size)
    dispatcher.campaign.store.enrol("leaver")
    assert "image" in dispatcher.next(2)
    annotate(dispatcher, truth, lambda: dispatcher.job.delivery.delivered)
    found = status()
    assert (found["done"], found["certificate"]["unanswered"]) == (True, 0)
    assert found["unseen"] > IMAGES / 3


def test_an_audit_goes_on_past_an_image_that_waits(begin, truth, status, monkeypatch):
    dispatcher = begin(*TARGET)
    annotate(dispatcher, truth, lambda: dispatcher.job.delivery.open)
    lost = np.arange(IMAGES) == dispatcher.job.delivery.open.items[3]
    monkeypatch.setattr(dispatcher.leases, "_showable", lambda: ~lost)
    annotate(dispatcher, truth)
    found = status()
    assert (found["done"], found["unlabelled"], found["certificate"]["unanswered"]) == (False, 1, 1)
    assert found["unseen"] > IMAGES / 4
    monkeypatch.setattr(dispatcher.leases, "_showable", lambda: lost)
    annotate(dispatcher, truth)
    assert status()["certificate"]["recall"] > found["certificate"]["recall"] >= 0.7


def test_deleting_more_labels_than_can_be_wrong_counts_as_missing_objects(begin, truth):
    annotate(dispatcher := begin(*TARGET), truth)
    campaign, job = dispatcher.campaign, dispatcher.job
    ids = campaign.annotations.rows("unasked")["id"].tolist()
    campaign.record(steps.delete(job, ids))
    assert job.delivery.certificate().errors[1] >= len(ids) - 5  # one image is opened again


def test_a_certificate_is_of_the_images_that_are_exported(begin, truth, iad_ok):
    annotate(dispatcher := begin(*TARGET), truth)
    for image in np.flatnonzero(dispatcher.campaign.annotations.unseen)[:10].tolist():
        Image.new("RGB", (160, 120), "white").save(truth.images.file(image))
    iad_ok("campaign", "export", "job", "--format=coco", "--to=out.json", "--no-detector")
    content = json.loads(Path("out.json").read_text())
    found, names = content["info"]["certificate"], {i["file_name"] for i in content["images"]}
    assert (found["images"], found["boxes"]) == (IMAGES - 10, len(content["annotations"]))
    assert len(names.intersection(found["unseen_images"])) == found["unseen"]
    assert f"of the {IMAGES - 10} images" in content["info"]["certified"]


def test_a_new_class_withdraws_the_detectors_labels(begin, truth, iad_ok, status):
    annotate(begin(*TARGET), truth)
    iad_ok("campaign", "update", "job", f"--objects={','.join(truth.classes)},new")
    assert status().items() >= {"unasked": 0, "finished": 0, "certificate": None}.items()


def test_a_campaigns_budget_ends_it_and_can_be_raised(begin, truth, dispatcher_of, iad_ok, status):
    annotate(dispatcher := begin("alpha=0.5", "budget.hours=0.05"), truth)
    learn_all(dispatcher.campaign)
    first = status()
    assert (first["budget_spent"], first["done"]) == (True, True)
    assert (0.04 < first["hours"] <= 0.05, first["finished"] >= IMAGES - 1) == (True, True)
    assert "lose the detector's labels" in iad_ok("campaign", "update", "job", "--hours=0.12")
    assert status().items() >= {"unseen": 0, "budget_spent": False}.items()
    annotate(dispatcher := dispatcher_of(Path("job")), truth)
    assert 0.11 < status()["hours"] <= 0.12
    assert status()["certificate"]["recall"] > first["certificate"]["recall"]
    assert [each["delivered"] for each in status()["image_audits"]] == [False, True]

    iad_ok("campaign", "update", "job", "--hours=0.13")  # too little for another audit
    annotate(dispatcher_of(Path("job")), truth)
    assert [each["delivered"] for each in status()["image_audits"]] == [False, True]


def test_a_spent_budget_stays_spent_and_its_certificate_as_it_is(
    begin, truth, dispatcher_of, iad_ok, status, monkeypatch
):
    dispatcher = begin("alpha=0.5", "budget.hours=0.1")
    found = dispatcher.job.delivery  # whose pace falls as soon as it delivers
    affords = found._affords_another
    unseen = lambda: dispatcher.campaign.annotations.unseen.any()  # noqa: E731
    monkeypatch.setattr(found, "_affords_another", lambda: unseen() or affords())
    annotate(dispatcher, truth, unseen)
    assert found.delivered
    before, more = status()["certificate"], add_photos(iad_ok)
    assert annotate(dispatcher_of(Path("job")), more) == 0
    assert (status()["certificate"], status()["unlabelled"] >= IMAGES) == (before, True)


def test_checks_count_against_no_label(begin, truth):
    dispatcher = begin(*TARGET, "campaign.check_share=1")
    annotate(dispatcher, truth, lambda: (audit := dispatcher.job.delivery.open) and audit.size > 9)
    audit, task = dispatcher.job.delivery.open, dispatcher.team.person(1).task
    places = (p for p, item in enumerate(task.items) if audit.is_member[item] and not task.layer(p))
    assert {"hide", "review"} <= {check.kind for place in places for check in task.checks(place)}
    assert (audit.sample.labels.sum() > 15, np.sum(audit.sample.errors[0])) == (True, 0)


def test_an_audited_image_ends_though_a_hidden_object_has_its_box_from_another_proposal(
    begin, truth
):
    dispatcher = begin(*TARGET, "campaign.check_share=0")
    job, person = dispatcher.job, Simulated(truth, 0.5)
    annotate(dispatcher, truth, lambda: job.delivery.open and job.delivery.open.size == 3)
    while (view := dispatcher.next(1))["kind"] != "review":
        dispatcher.answer(1, view["id"], to_reply(person(view)))
    task = dispatcher.team.person(1).task
    image, shown = task.item, dispatcher.current(1, view["id"]).proposals[0]
    dispatcher.answer(1, view["id"], to_reply(person(view)))
    assert job.is_audited(image)
    hidden = ((task.position, Proposal(tuple(np.add(shown.box, 0.5).tolist()), shown.label)),)
    state = task.state(dispatcher.campaign.annotations, task.position)
    asked = CheckedQuestion("complete", image, hidden=hidden)
    effects, checks = resolve(job, task, state, asked, Answer("done", 1.8))
    assert (effects, [each.kind for each in checks]) == (None, ["hide"])
