"""Dialogs, leases and learning, with no server in between."""

import sqlite3

import numpy as np
import pandas as pd
import pytest

from iad_cli.agents.agent_file import read_agent
from iad_cli.campaign.learning.process import learn
from iad_cli.campaign.log.events import Lease
from iad_cli.campaign.queue.history import History
from iad_cli.campaign.queue.replies import Reply, StaleError
from iad_cli.core.errors import IadError
from tests.campaign.answering import give, sources, work
from tests.generated import experiment


def test_it_starts_by_drawing_and_then_asks_what_the_simulator_asks(boxes, truthful, dispatcher_of):
    folder = boxes("retrain.batches=[50,50]")
    dispatcher = dispatcher_of(folder)
    own = dispatcher.job
    first = work(dispatcher, truthful, lambda _: own.stage_due)
    assert {question["kind"] for question in first} == {"draw"}
    classes = [question["class"] for question in first]
    assert classes == sorted(classes)

    learn(folder, "cpu")
    dispatcher = dispatcher_of(folder)
    work(dispatcher, truthful)
    task = experiment("dataset.path=truth", "detector=file", "detector.path=found").task
    played = task.episodes(task.play(read_agent(folder / "agent.safetensors").agent))
    later = np.flatnonzero(own.group == 1)
    dialogs = [sources(dispatcher.campaign, pair)[:-1] for pair in later]
    assert [(len(dialog) - dialog.count("drawn"), "drawn" in dialog) for dialog in dialogs] == [
        (played.verifications[pair], played.drawn[pair]) for pair in later
    ]
    assert {"verified", "drawn"} == {dialog[-1] for dialog in dialogs}


def test_the_agent_plans_by_measured_times_with_idling_capped(boxes, dispatcher_of):
    folder = boxes("campaign.idle_seconds=20", "retrain.batches=[1,99]")
    dispatcher = dispatcher_of(folder)
    drawn = np.sum(dispatcher.job.group == 0)
    for _ in range(drawn):
        give(dispatcher, "box", (10, 10, 60, 50), seconds=9999)
    learn(folder, "cpu")
    assert read_agent(folder / "agent.safetensors").agent.costs.draw_seconds == pytest.approx(
        (20 * drawn + 5 * 7) / (drawn + 5)
    )


def test_undo_takes_an_answer_back_and_a_repeat_counts_once(boxes, dispatcher_of, status):
    dispatcher = dispatcher_of(boxes())
    first = dispatcher.next(1)
    assert not first["can_undo"]
    for _ in range(2):
        dispatcher.answer(1, first["id"], Reply("box", (1, 1, 9, 9), 3))
    second = dispatcher.next(1)
    assert (second["picture"], status()["boxes"]) == (first["preload"][0], 1)
    for _ in range(2):
        History(dispatcher.campaign, 1).undo("a")
    assert (dispatcher.next(1)["picture"], status()["boxes"]) == (first["picture"], 0)
    give(dispatcher, "skip")
    assert status()["skipped"] == [{"image": first["image"], "class": first["class"]}]


@pytest.mark.parametrize(
    ("answer", "box"), [("yes", None), ("box", None), ("box", (200, 0, 300, 9))]
)
def test_an_unfit_answer_is_refused_and_changes_nothing(boxes, dispatcher_of, answer, box):
    dispatcher = dispatcher_of(boxes())
    before = dispatcher.next(1)
    with pytest.raises(IadError, match=r"answers to a question|needs an area"):
        give(dispatcher, answer, box)
    assert dispatcher.next(1) == before


def test_a_closed_tabs_work_comes_back(boxes, truthful, dispatcher_of, monkeypatch, status):
    dispatcher = dispatcher_of(boxes())
    left = dispatcher.next(2)
    work(dispatcher, truthful)
    assert dispatcher.next(1)["kind"] == "wait"
    monkeypatch.setattr("iad_cli.campaign.queue.leases.monotonic", lambda: 1e12)
    assert work(dispatcher, truthful)[0]["image"] == left["image"]
    assert status()["done"]
    with pytest.raises(StaleError):
        dispatcher.answer(2, left["id"], Reply("skip", None, 1))


def test_leases_shrink_as_the_work_runs_out(boxes, truthful, dispatcher_of, monkeypatch, status):
    monkeypatch.setattr("iad_cli.campaign.queue.leases.ITEMS_PER_SPARE", 10)
    dispatcher = dispatcher_of(boxes())
    work(dispatcher, truthful)
    sizes = [len(e.items) for e in dispatcher.campaign.store.entries() if isinstance(e, Lease)]
    assert max(sizes) > 2
    assert sizes[-1] == 1
    assert sum(sizes) == status()["boxes"] == len(truthful.dataset.pairs)


def test_with_classes_each_is_asked_about_in_every_image(boxes, truthful, dispatcher_of, iad_ok):
    folder, truth = boxes(labels="--classes=dog, cat"), truthful.dataset
    truthful.dataset = truth = truth.with_objects(truth.objects.take(truth.objects.image != 5))
    asked = work(dispatcher_of(folder), truthful)
    assert sum(question["kind"] == "present" for question in asked) == 120
    said = iad_ok("campaign", "export", "job", "--format=csv", "--to=out.csv")
    assert ("one box for each image and class" in said, "unfinished" in said) == (True, False)
    table = pd.read_csv("out.csv")
    assert table.groupby(["image", "class"]).size().tolist() == [1] * len(truth.pairs)
    assert table.image[table["class"].isna()].tolist() == ["000005.jpg"]


def test_work_begins_once_the_test_is_passed(boxes, truthful, dispatcher_of, status):
    dispatcher = dispatcher_of(boxes("--controls=truth", "retrain.batches=[20,80]"))
    test = work(dispatcher, truthful, lambda question: "task" not in question)
    assert [question["kind"] for question in test] == ["verify"] * 10 + ["submit"]
    count = np.sum(dispatcher.job.group == 0)
    first = work(dispatcher, truthful, lambda question: question["progress"]["done"] == count)
    classes = [question["class"] for question in first]
    assert (classes, set(classes)) == (sorted(classes), {"cat", "dog"})
    assert [question["kind"] for question in first] == ["draw"] * count
    assert status()["boxes"] == count


def test_a_spent_budget_is_told_and_every_yes_is_kept(masks, dispatcher_of, status, iad_ok):
    settings = "controls.test_size=0", "controls.per_task=0", "budget.questions=15", "search.k_pa=0"
    dispatcher = dispatcher_of(masks(*settings))
    for answer in ["yes", "no"] * 7 + ["yes", "yes"]:  # the last submits
        give(dispatcher, answer)
    assert (status()["accepted"], status()["budget_spent"]) == (8, True)
    assert "The budget is spent" in iad_ok("campaign", "status", "job")
    iad_ok("campaign", "export", "job", "--format=coco", "--to=out.json")
    content = pd.read_json("out.json", typ="series")
    assert [own["source"] for own in content["annotations"]] == ["verified"] * 8
    assert {own["image_id"] for own in content["annotations"]} == {
        own["id"] for own in content["images"]
    }


def test_hours_saved_go_by_the_measured_time_of_drawing(boxes, dispatcher_of, status):
    give(dispatcher_of(boxes()), "box", (10, 10, 60, 50), seconds=30)
    assert status()["hours_saved"] == 0


def test_masks_go_in_rounds_and_spread_to_their_clusters(
    masks, dispatcher_of, right_answers, status, iad_ok
):
    folder = masks("controls.test_size=0", "search.k_pa=0.5")
    dispatcher, asked = dispatcher_of(folder), []
    while (question := dispatcher.next(1))["kind"] != "done":
        items = dispatcher.team.people[1].task.items
        asked += [item for item in items if item >= 0]
        assert len(items) <= 56
        for yes in right_answers(folder):
            assert dispatcher.next(1)["class"] == question["class"]
            give(dispatcher, "yes" if yes else "no")
        give(dispatcher, "yes")
    assert len(asked) == len(set(asked)) == status()["answered"]

    iad_ok("campaign", "export", "job", "--format=coco", "--to=out.json")
    found = pd.DataFrame(pd.read_json("out.json", typ="series")["annotations"])
    assert set(found.source) == {"verified", "propagated"}
    assert set(found.annotator) == {"first"}
    assert (found.seconds == (found.source == "verified")).all()
    assert len(found) == status()["accepted"]
    assert (found.score > 0.8).mean() > 0.9


def test_the_log_cannot_be_changed(boxes, dispatcher_of):
    folder = boxes()
    dispatcher_of(folder).next(1)
    for statement in ("DELETE FROM log", "UPDATE log SET event = ''"):
        with pytest.raises(sqlite3.IntegrityError, match="append only"):
            sqlite3.connect(folder / "campaign.sqlite", isolation_level=None).execute(statement)


def test_an_audit_of_masks_follows_the_search_and_drops_what_it_finds_wrong(
    masks, dispatcher_of, right_answers, status, iad_ok
):
    folder = masks(
        "controls.test_size=0", "controls.per_task=0", "search.k_pa=0.5", "audit.size=20"
    )
    dispatcher, audited = dispatcher_of(folder), []
    while dispatcher.next(1)["kind"] != "done":
        is_audit = dispatcher.job.audit is not None
        if is_audit and not audited:
            before = status()
        for yes in right_answers(folder):
            audited += [yes and len(audited) >= 2] * is_audit
            give(dispatcher, "yes" if (audited[-1] if is_audit else yes) else "no")
        give(dispatcher, "yes")
    assert (len(audited), before["certified_precision"]) == (20, None)
    assert status()["accepted"] == before["accepted"] - audited.count(False)
    assert 0.5 < status()["certified_precision"] < 1
    assert "an audit certifies" in iad_ok("campaign", "status", "job")


def test_an_answer_is_changed_before_its_task_is_submitted(masks, dispatcher_of, status):
    dispatcher = dispatcher_of(masks("controls.test_size=0", "campaign.task_size=3"))
    first = dispatcher.next(1)["photo"]
    assert [give(dispatcher, "yes")["kind"] for _ in range(3)][-1] == "submit"
    History(dispatcher.campaign, 1).reopen("a", 0)
    assert (dispatcher.next(1)["photo"], status()["answered"]) == (first, 0)
    assert give(dispatcher, "no")["kind"] == "submit"
    give(dispatcher, "yes")
    assert (status()["answered"], status()["accepted"]) == (3, 2)
