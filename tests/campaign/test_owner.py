"""The owner finds bad work, takes it out, and can undo every step."""

import json
from pathlib import Path

import numpy as np
import pytest

from iad_cli.campaign.campaign import open_campaign
from iad_cli.campaign.learning.process import learn
from iad_cli.campaign.queue.replies import Reply, StaleError
from iad_cli.campaign.review import steps
from iad_cli.campaign.review.cards import Review
from iad_cli.campaign.review.gallery import Query
from iad_cli.detectors.checkpoint import read_checkpoint
from iad_cli.storage.files import digest_path
from scripts.trials.simulated_client import Simulated
from tests.campaign.answering import audited_box, give, learn_all, work


def test_not_in_this_image_to_everything_is_said(boxes, dispatcher_of, status, iad_ok):
    dispatcher = dispatcher_of(boxes())
    while dispatcher.next(1)["kind"] != "done":
        give(dispatcher, "absent")
    pairs = status()["pairs"]
    assert len(status()["absent"]) == pairs
    said = iad_ok("campaign", "status", "job")
    assert (f"against their labels: {pairs} of {pairs}" in said, "All done" in said) == (
        True,
        False,
    )
    iad_ok("campaign", "export", "job", "--format=coco", "--to=out.json")
    info = json.loads(Path("out.json").read_text())["info"]
    assert (info["complete"], "not in this image" in info["description"]) == (False, True)


def test_the_test_has_a_limit_on_tries(masks, dispatcher_of, status, iad_ok):
    dispatcher = dispatcher_of(masks())
    while dispatcher.next(1)["kind"] != "stopped":
        give(dispatcher, "yes")
    assert status()["annotators"][0].items() >= {"tests_failed": 3, "stopped": True}.items()
    assert "can work again" in iad_ok("campaign", "add", "job", "first")
    dispatcher.campaign.catch_up()
    assert dispatcher.next(1)["task"]["test"]


def test_a_task_that_was_answered_and_left_counts(masks, dispatcher_of, status, monkeypatch):
    dispatcher = dispatcher_of(masks("controls.test_size=0", "campaign.task_size=5"))
    while give(dispatcher, "yes")["kind"] != "submit":
        pass
    dispatcher.leases.submit_abandoned()
    assert (status()["answered"], status()["annotators"][0]["unsubmitted"]) == (0, 5)
    monkeypatch.setattr("iad_cli.campaign.queue.leases.monotonic", lambda: 1e12)
    dispatcher.leases.submit_abandoned()
    assert status()["answered"] == 5


def test_the_most_suspect_come_first_and_the_filters_hold(shapes, objects, dispatcher_of):
    truth = shapes(30)
    dispatcher, exact = dispatcher_of(objects()), Simulated(truth, 0.7)
    review = Review(dispatcher.campaign)
    give(dispatcher, "box", (0, 0, 160, 2), 7, name="red")
    give(dispatcher, "box", (100, 80, 130, 110), 0.2, name="blue")
    give(dispatcher, "done", seconds=2)
    give(dispatcher, "skip", seconds=2)
    work(dispatcher, exact)
    found = review.find(Query())
    assert [card["reasons"] for card in found["cards"][:3]] == [
        ["an odd size or shape"],
        ["a very fast answer"],
        [],
    ]
    both = found["cards"] + review.find(Query(page=1))["cards"]
    assert len({card["number"] for card in both}) == found["count"] == len(both) > 48
    assert {card["class"] for card in review.find(Query(label=1))["cards"]} == {"blue"}
    counts = [
        review.find(Query(**q))["count"]
        for q in ({"whole": True}, {"source": "skipped"}, {"annotator": 2})
    ]
    assert counts == [30, 1, 0]
    assert len(review.find(Query(whole=True))["cards"][0]["results"]) == 2
    dispatcher.campaign.record(steps.approve(dispatcher.job, [found["cards"][0]["item"]]))
    assert review.find(Query())["cards"][0]["item"] != found["cards"][0]["item"]


def test_every_step_can_be_undone_and_so_can_that(shapes, objects, dispatcher_of, exported):
    exact, dispatcher = Simulated(shapes(3), 0.7), dispatcher_of(objects())
    campaign, own = dispatcher.campaign, dispatcher.job
    work(dispatcher, exact)
    before, (first, second, _) = exported(), campaign.annotations.state(0).boxes
    made = [
        lambda: steps.edit(campaign, 0, first.id, (1, 1, 20, 20), "red"),
        lambda: steps.edit(campaign, 0, second.id, None, None),
        lambda: steps.edit(campaign, 0, 0, (5, 5, 9, 9), "blue"),
        lambda: steps.send_back(own, [1]),
    ]
    for make, count in zip(made, (9, 8, 10, 6), strict=True):
        campaign.record(make())
        assert (len(after := exported()), after.equals(before)) == (count, False)
        campaign.record(steps.undo(campaign, number := campaign.applied))
        assert exported().equals(before)
        with pytest.raises(StaleError, match="undone already"):
            steps.undo(campaign, number)

    campaign.record(steps.send_back(own, [1]))
    number = campaign.applied
    assert len(work(dispatcher, exact, annotator=2)) == 4
    redone = exported()
    assert sum(redone.annotator == "second") == 3
    campaign.record(steps.undo(campaign, number))
    assert exported().equals(before)
    campaign.record(steps.undo(campaign, campaign.applied))
    assert exported().equals(redone)


def test_a_question_about_what_was_sent_back_is_void(shapes, objects, dispatcher_of):
    shapes(2)
    dispatcher = dispatcher_of(objects())
    question = give(dispatcher, "box", (1, 1, 9, 9), name="red")
    dispatcher.campaign.record(steps.send_back(dispatcher.job, [0, 1]))
    with pytest.raises(StaleError):
        dispatcher.answer(1, question["id"], Reply("done"))
    assert dispatcher.next(1)["boxed"] == []


@pytest.mark.parametrize("how", ["send back", "delete"])
def test_a_certificate_goes_with_the_work_that_it_rested_on(
    audited, dispatcher_of, exported, status, iad_ok, how
):
    truth, folder = audited
    dispatcher, exact = dispatcher_of(folder), Simulated(truth, 0.7)
    campaign = dispatcher.campaign
    work(dispatcher, exact)
    before, answer = exported(), audited_box(campaign)
    moved = tuple(np.add(answer.box, 0.5)), truth.classes[answer.label]
    assert steps.edit(campaign, answer.item, answer.id, *moved).withdrawn == ()

    deleting = steps.edit(campaign, answer.item, answer.id, None, None)
    campaign.record(deleting if how == "delete" else steps.send_back(campaign.job, [answer.item]))
    number = campaign.applied
    assert (status()["unasked"], status()["audits"][0]["withdrawn"], status()["done"]) == (
        0,
        True,
        False,
    )
    assert "Nothing is certified" in iad_ok(
        "campaign", "export", "job", "--format=csv", "--to=a", "--no-detector"
    )
    work(dispatcher, exact)
    assert len(exported()) == 36
    campaign.record(steps.undo(campaign, number))
    assert (exported().equals(before), status()["audits"][0]["withdrawn"]) == (True, False)


def test_the_detector_forgets_what_was_taken_out(shapes, objects, dispatcher_of, tiny, iad_ok):
    exact, folder = Simulated(shapes(6), 0.7), objects(*tiny)
    dispatcher = dispatcher_of(folder)
    work(dispatcher, exact, lambda question: question["progress"]["done"] == 2)
    kept = {
        digest_path(Path("photos") / q["image"])
        for q in work(dispatcher, exact, lambda q: q["progress"]["done"] == 4, 2)[:-1]
    }
    learn_all(learning := dispatcher_of(folder).campaign)
    assert len(read_checkpoint(folder / "detector.safetensors", "fewshot").training_images) == 4
    endings = learning.annotations.ending[learning.annotations.finished]
    assert not np.isnan(learning.job.store.disagreement[endings]).any()
    iad_ok("campaign", "revoke", "job", "first", "--redo")
    iad_ok("campaign", "export", "job", "--format=yolo", "--to=out")
    learn_all(learning)
    for place in (folder, Path("out")):
        assert (
            set(read_checkpoint(place / "detector.safetensors", "fewshot").training_images) == kept
        )


def test_the_agent_of_pairs_forgets_too(boxes, truthful, dispatcher_of, iad_ok):
    folder = boxes("retrain.batches=[50,50]")
    work(dispatcher := dispatcher_of(folder), truthful, lambda _: dispatcher.job.stage_due > 0)
    learn(folder, "cpu")
    iad_ok("campaign", "revoke", "job", "first", "--redo")
    assert (folder / "agent.safetensors").exists()
    assert dispatcher_of(folder).job.wants_learner
    learn(folder, "cpu")
    assert not (folder / "agent.safetensors").exists()
    assert not dispatcher_of(folder).job.wants_learner


def test_masks_that_followed_from_taken_out_answers_go_too(
    masks, dispatcher_of, right_answers, status, iad_ok
):
    folder = masks("controls.test_size=0", "search.k_pa=0.5")
    dispatcher = dispatcher_of(folder)
    while dispatcher.next(1)["kind"] != "done":
        for yes in [*right_answers(folder), True]:
            give(dispatcher, "yes" if yes else "no")
    accepted, review = status()["accepted"], Review(dispatcher.campaign)
    card = review.find(Query(source="propagated"))["cards"][0]
    assert len(card["results"][0]["outline"]) == 1
    dispatcher.campaign.record(
        steps.edit(dispatcher.campaign, card["item"], card["number"], None, None)
    )
    assert review.find(Query())["count"] == status()["accepted"] == accepted - 1
    iad_ok("campaign", "revoke", "job", "first", "--redo")
    dispatcher.campaign.catch_up()
    assert (review.find(Query())["count"], status()["accepted"], status()["done"]) == (0, 0, False)
    with open_campaign(folder) as campaign:
        campaign.record(steps.undo(campaign, max(campaign.team.owner_steps)))
    assert (status()["accepted"], status()["done"]) == (accepted - 1, True)


def test_names_are_checked_as_names(boxes, iad, iad_ok, status):
    boxes()
    persian = "می\u200cخند"
    link = iad_ok("campaign", "add", "job", persian).split()[-1]
    assert iad_ok("campaign", "add", "job", persian.replace("\u200c", "")).split()[-1] == link
    for name in ("photo.JPG", "images"):
        assert "run `iad campaign update`" in iad("campaign", "add", "job", "fine", name)[1]
    for name in ("\u200d", "a\u202eb"):
        assert "printable characters" in iad("campaign", "add", "job", "fine", name)[1]
    assert [person["name"] for person in status()["annotators"]] == [persian]
    assert "has no annotator called nobody" in iad("campaign", "revoke", "job", "nobody")[1]
