"""The every-object job: its dialogs, its learning and its audits."""

import json
import os
import shutil
import signal
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from iad_cli.campaign.queue.history import History
from iad_cli.campaign.queue.replies import StaleError
from iad_cli.core.errors import IadError
from iad_cli.datasets.load import DatasetSettings, load_dataset
from iad_cli.engine.candidates import Candidates
from iad_cli.engine.times import Times
from iad_cli.jobs.objects.job import ObjectJob, ObjectParts, whole_images
from iad_cli.jobs.objects.model_store import ModelStore
from iad_cli.simulation.annotator_models import AnnotatorModel
from iad_cli.simulation.driver import annotate
from iad_cli.simulation.image_person import ImagePerson
from scripts.trials.object_campaign import compare
from scripts.trials.simulated_client import Client, Simulated, serving
from tests.campaign.answering import give, learn_all, work
from tests.campaign.processes import learners_of, wait_for
from tests.generated import write

ALL = "blue,never seen,red"
"""These are in the dataset's order."""


def noisy_candidates(truth, image):
    """Return three boxes on each object, some of them loose and some of the wrong class."""
    generator, objects = np.random.default_rng(image), truth.objects
    rows = np.flatnonzero(objects.image == image).repeat(3)
    boxes = objects.boxes[rows] + generator.normal(0, 3.5, (len(rows), 4))
    labels = np.where(generator.random(len(rows)) < 0.2, 1, objects.label[rows])
    return Candidates.of_start(image, boxes, labels, generator.uniform(0.4, 1, len(rows))).merged()


def test_a_campaign_asks_the_simulators_questions(shapes, objects, dispatcher_of):
    truth = shapes(12)
    folder, images = objects(classes=ALL), np.arange(12)
    parts, times = ObjectParts(), Times(1.8, 7, 1.8)
    for image in images:
        for store in (ModelStore(folder), parts.store):
            store.put_candidates(image, noisy_candidates(truth, image))
    dispatcher = dispatcher_of(folder)
    work(dispatcher, Simulated(truth, 0.7))
    job = ObjectJob(whole_images(truth.images, truth.classes), 0.7, times, images, parts)
    annotate(job, ImagePerson(truth, AnnotatorModel(), 0.7, times, 0), images)

    live, played = (
        [
            (a.source, a.box, a.label, a.seconds)
            for i in images
            for a in each.state.annotations.state(i).annotations
        ]
        for each in (dispatcher.job, job)
    )
    assert live == played
    assert {source for source, *_ in live} >= {"verified", "relabelled", "rejected", "drawn"}


def test_the_questions_have_the_documented_fields(shapes, objects, dispatcher_of):
    truth = shapes(1)
    dispatcher = dispatcher_of(objects(found=replace(truth, objects=truth.objects.take([0]))))
    question = dispatcher.next(1)
    name, box = truth.classes[truth.objects.label[0]], tuple(truth.objects.boxes[0])
    assert (question["kind"], question["class"], question["box"]) == ("verify", name, box)
    assert (question["classes"], question["boxed"]) == (["red", "blue"], [])
    other = "red" if name == "blue" else "blue"
    question = give(dispatcher, "relabel", name=other.upper())
    assert (question["kind"], question["boxed"], question["boxed_classes"]) == (
        "complete",
        [box],
        [other],
    )
    question = give(dispatcher, "box", (-5, 1, 9, 9), name="red")
    assert (question["kind"], question["boxed"][1]) == ("complete", (0, 1, 9, 9))
    for name in (None, "green"):
        with pytest.raises(IadError, match="needs a class"):
            give(dispatcher, "box", (1, 1, 9, 9), name=name)
    assert give(dispatcher, "done")["kind"] == "done"


def test_edits_give_a_box_its_source_and_can_be_taken_back(
    shapes, objects, dispatcher_of, exported
):
    truth = shapes(1)
    dispatcher = dispatcher_of(objects(found=truth))
    question = work(dispatcher, Simulated(truth, 0.7))[-1]
    history, ids, boxes = History(dispatcher.campaign, 1), question["boxed_ids"], question["boxed"]
    for _ in range(2):  # a repeat counts once
        history.edit("a", ids[0], (1, 2, 30, 40), "red", 2)
    history.edit(
        "b", ids[1], boxes[1], {"red": "blue", "blue": "red"}[question["boxed_classes"][1]], 1
    )
    history.edit("c", ids[2], None, None, 1)
    table = exported()
    assert table[["source", "seconds"]].to_numpy().tolist() == [
        ["mended", 3.8],
        ["relabelled", 2.8],
    ]
    assert table[["x0", "y0", "x1", "y1"]].iloc[0].tolist() == [1, 2, 30, 40]
    with pytest.raises(StaleError, match="no longer there"):
        history.edit("d", ids[2], boxes[2], "red", 1)
    with pytest.raises(StaleError, match="Your task has ended"):
        History(dispatcher.campaign, 2).edit("e", ids[0], None, None, 1)
    history.undo("f")
    assert exported().source.tolist() == ["mended", "relabelled", "verified"]


def test_an_audit_shows_its_other_boxes_and_survives_a_restart(
    audited, dispatcher_of, exported, iad_ok
):
    truth, folder = audited
    dispatcher, simulated = dispatcher_of(folder), Simulated(truth, 0.7)
    asked = work(
        dispatcher,
        simulated,
        lambda question: dispatcher.job.state.audits[0].stored.answers.keys() >= {0, 1, 2},
    )
    (folder / "plan.safetensors").unlink()
    asked += work(dispatcher := dispatcher_of(folder), simulated)
    verified = [question for question in asked if question["kind"] == "verify"]
    assert len(verified) == 8
    for question in verified:
        assert (len(question["boxed"]), question["box"] in question["boxed"]) == (2, False)
    assert exported().source.value_counts().to_dict() == {"unasked": 28, "verified": 8}
    output = iad_ok("campaign", "export", "job", "--format=yolo", "--to=out", "--no-detector")
    assert "28 boxes were auto-accepted. At 95.0% confidence" in output
    assert "28 boxes were auto-accepted" in Path("out/CERTIFIED.md").read_text()

    history, last = History(dispatcher.campaign, 1), [q for q in asked if q["boxed"]][-1]
    history.edit(
        "a", last["boxed_ids"][last["boxed_sources"].index("unasked")], (1, 1, 9, 9), "red", 1
    )
    assert exported().source.value_counts().to_dict() == {"unasked": 27, "verified": 8, "mended": 1}


def test_after_a_failed_audit_no_box_goes_unasked(audited, dispatcher_of, status):
    dispatcher = dispatcher_of(audited[1])
    while status()["audits"][0]["passed"] is None:
        give(dispatcher, "no" if dispatcher.next(1)["kind"] == "verify" else "done")
    assert status()["audits"][0].items() >= {"passed": False, "audited": 16}.items()
    assert status()["unasked"] == 0


def test_it_learns_from_the_first_images_and_exports_its_detector(
    shapes, objects, dispatcher_of, tiny, iad_ok, status
):
    truth = shapes(16)
    folder, simulated = objects(*tiny, "alpha=0.5", classes=ALL), Simulated(truth, 0.5)
    dispatcher = dispatcher_of(folder)
    work(dispatcher, simulated, lambda question: question["progress"]["done"] == 8)
    assert (status()["verified"], status()["learner"]["lags"]) == (0, True)
    learn_all(dispatcher_of(folder).campaign)
    assert (status()["learnt_from_images"], status()["learner"]["lags"]) == (8, False)
    assert not dispatcher_of(folder).job.learner.detector.is_due(0)
    assert (
        dispatcher.job.store.candidates(dispatcher.campaign.annotations.finish_order()[0]) is None
    )

    dispatcher.job.load_learnt()
    work(dispatcher, simulated)
    assert status()["verified"] >= 10
    output = iad_ok("campaign", "export", "job", "--format=coco", "--to=out.json")
    assert "It has learnt from 42 boxes" in output
    counts = compare(truth, load_dataset(DatasetSettings("out.json")), 0.5)
    assert counts == {"objects": 42, "boxes": 42, "matched": 42, "doubles": 0}

    checkpoint = "detector.checkpoint=out.detector.safetensors"
    iad_ok("campaign", "init", "next", "--images=photos", "--objects=red,blue", checkpoint)
    Path("out.detector.safetensors").unlink()
    (dispatcher := dispatcher_of(Path("next"))).job.learn_step()
    assert work(dispatcher, simulated)[0]["kind"] == "review"


@pytest.mark.skipif(not Path("/proc/self").exists(), reason="processes are found through /proc")
def test_work_goes_on_when_learning_dies_and_it_starts_again(shapes, objects, tiny, status, iad_ok):
    simulated, folder = Simulated(shapes(6), 0.7), objects(*tiny)
    with serving(folder) as port:
        (learner,) = wait_for(lambda: learners_of(folder))
        os.kill(learner, signal.SIGKILL)
        client = Client.join(port, "simulated")
        question = client.post("question")
        while question["progress"]["done"] < 2:
            question = client.post("answer", simulated(question))
        wait_for(lambda: status()["learnt_from_images"])
        assert "It has failed once, and is started again" in iad_ok("campaign", "status", "job")
    wait_for(lambda: not learners_of(folder))
    assert status()["learner"]["activity"] == "not running"


def test_the_guide_is_kept_with_the_campaign(shapes, objects, dispatcher_of, iad, tmp_path):
    shapes(2)
    write(tmp_path / "guide.yaml", "RED: no\nblue:\n  examples: [photos/000.png, photos/001.png]")
    guide = dispatcher_of(objects("--guide=guide.yaml")).campaign.spec.guide
    assert (guide["red"].description, [each[:2] for each in guide["blue"].examples]) == (
        "no",
        [b"\xff\xd8"] * 2,
    )
    init = "campaign", "init", "other", "--images=photos", "--objects=red", "--guide=guide.yaml"
    for text, message in (
        ("redd: x", "Did you mean red?"),
        ("red: {descripton: x}", "class 'red': this cannot be read"),
        ("red: {examples: gone.jpg}", "gone.jpg cannot be read"),
        (json.dumps({"red": {"examples": ["a"] * 7}}), "the limit is 6"),
    ):
        write(tmp_path / "guide.yaml", text)
        assert message in iad(*init)[1]


def test_the_learner_goes_on_when_the_cache_is_deleted(
    shapes, objects, dispatcher_of, tiny, tmp_path
):
    simulated, folder = Simulated(shapes(12), 0.7), objects(*tiny)
    dispatcher, learning = dispatcher_of(folder), dispatcher_of(folder).campaign
    for count in (3, 8):
        work(
            dispatcher,
            simulated,
            lambda question, count=count: question["progress"]["done"] == count,
        )
        learn_all(learning)
        assert learning.job.store.model.images == count
        shutil.rmtree(tmp_path / "cache")


def test_the_device_is_the_servers(shapes, objects, tiny, iad, status):
    truth = shapes(4)
    folder = objects(*tiny, "device=cuda:7")
    code, said = iad("campaign", "serve", "job", "--device=cuda:7")
    assert (code, "cuda:7 is not available" in said) == (1, True)
    with serving(folder, "--device=cpu") as port:
        client, simulated = Client.join(port, "a"), Simulated(truth, 0.7)
        question = client.post("question")
        while question["progress"]["done"] < 2:
            question = client.post("answer", simulated(question))
        wait_for(lambda: status()["learnt_from_images"])
        (learner,) = learners_of(folder)
        assert Path(f"/proc/{learner}/fd/0").resolve() == Path("/dev/null")  # no pipe to block on
    wait_for(lambda: not learners_of(folder))
