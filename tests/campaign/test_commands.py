"""Making, exporting and reopening campaigns."""

import json
import sqlite3
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from iad_cli import load_dataset
from iad_cli.campaign.campaign import open_campaign
from iad_cli.campaign.learning.process import learn
from iad_cli.campaign.queue.dispatcher import Dispatcher
from iad_cli.campaign.queue.replies import Reply
from iad_cli.datasets.load import DatasetSettings
from iad_cli.datasets.load import load_dataset as load_truth
from scripts.trials.simulated_client import Simulated
from tests.generated import copy_sample, write, write_mask_case, write_shapes

INIT = "campaign", "init", "job", "--images=images"


def answer(folder, truthful, pairs):
    with open_campaign(folder) as campaign:
        campaign.store.enrol("simulated")
        dispatcher = Dispatcher(campaign)
        while (question := dispatcher.next(1))["progress"]["done"] < pairs:
            reply = truthful(question)
            dispatcher.answer(
                1, question["id"], Reply(reply["answer"], reply.get("box"), reply["seconds"])
            )


@pytest.mark.parametrize(
    "text",
    [
        "image,class\n000001.jpg,cat\n000002.jpg,dog\n000002.jpg,cat\n",
        "\ufeffLabels\r\n\r\nLabel;File name\r\ncat;1\r\ndog ;2\r\nCat;2\r\ncat;2\r\n;\r\n",
        "ImageID,LabelName,Confidence\n000001,cat,1\n000001,dog,0\n000002,dog,1\n000002,cat,1\n",
        "image,class\n000001.jpg,cat\ngone.jpg,cat\n000002.jpg,dog\n000002.jpg,cat\n000003.jpg,\n",
    ],
)
def test_labels_as_people_save_them(boxes, tmp_path, text):
    write(tmp_path / "labels.csv", text)
    with open_campaign(boxes(labels="--labels=labels.csv")) as campaign:
        items, classes = campaign.job.items, campaign.job.items.classes
    pairs = [
        (items.images.names[i], classes[c]) for i, c in zip(items.image, items.label, strict=True)
    ]
    assert pairs == [("000001.jpg", "cat"), ("000002.jpg", "cat"), ("000002.jpg", "dog")]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "either --labels"),
        ("--labels=bare.csv", "Put image,class on its first line"),
        ("--labels=other.csv", "that are not in"),
        ("--classes=,", "names no class"),
        ("--objects=,", "--objects names no class"),
        ("--objects=cat --classes=cat", "Give --objects"),
        ("--objects=cat --masks k_iou=2", "k_iou"),
        ("--classes=cat --compare=editor,IAD", "Give --objects"),
        ("--objects=cat detector=light", "starts from class names alone"),
        ("--objects=cat detector.checkpoint=bare.csv", "not written by iad"),
        ("--objects=cat --guide=bare.csv", "is not a mapping"),
        ("--classes=cat detector=weak", "Leave detector= out"),
        ("--classes=cat detector=light", "Leave detector= out"),
        ("--labels=truth auto_accept.precision=0.9", "unless campaign.strategy=IAD-Auto"),
        ("--classes=cat campaign.strategy=IAD-Auto auto_accept.precision=0.9", "needs --labels"),
        ("--labels=truth campaign.strategy=best", "Choose from: D, V1D"),
        ("--classes=cat --detections=found campaign.retrain=true", "unset with --classes"),
        ("--classes=bird --controls=truth", "gives no control"),
        ("--labels=other.csv dataset.split=val", "unset with a CSV"),
        ("--labels=truth controls.split=val", "given with --controls"),
        ("--labels=truth --detections=found detector=strong", "not both"),
        ("--classes=dog,cat --detections=yolo detector.format=yolo", "Set detector.names"),
        ("--labels=truth alpah=0.5", "Did you mean alpha?"),
    ],
)
def test_a_slip_is_named_and_leaves_no_campaign(truthful, iad, tmp_path, arguments, message):
    write(tmp_path / "bare.csv", "000001.jpg,cat\n")
    write(tmp_path / "other.csv", "image,class\nx.jpg,cat\n")
    write(tmp_path / "yolo/000001.txt", "0 0.5 0.5 0.2 0.2 0.9\n")
    code, output = iad(*INIT, *arguments.split())
    assert (code, message in output) == (1, True), output
    assert "holds no campaign" in iad("campaign", "status", "job")[1]


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("search.k_pa=1 campaign.method=propagation", "Lower search.k_pa"),
        ("budget.questions=0", "budget is too small"),
    ],
)
def test_masks_that_would_get_no_question_are_refused(iad, tmp_path, setting, message):
    write_mask_case(tmp_path)
    code, output = iad(
        *INIT, "--masks", "--labels=truth.json", "--detections=masks.json", *setting.split()
    )
    assert (code, message in output) == (1, True), output


def test_images_are_checked_against_their_labels(truthful, iad_ok, tmp_path):
    write(tmp_path / "images/000001.jpg", "no image")
    for name, size in (("000002", (200, 160)), ("000003", (100, 20)), ("other", (9, 9))):
        Image.new("RGB", size).save(tmp_path / f"images/{name}.jpg")
    output = iad_ok(*INIT, "--labels=truth", "campaign.strategy=D")
    assert "Unusable images, left out: 2" in output
    assert "000003.jpg is 100 x 20, not 100 x 80" in output
    assert "another size than truth states: 1 (000002" in output
    assert "does not name, left out: 1" in output


def test_a_campaign_is_never_replaced_and_a_newer_one_is_refused(boxes, iad):
    file = boxes() / "campaign.sqlite"
    assert "is not empty" in iad(*INIT, "--labels=truth")[1]
    sqlite3.connect(file).execute("PRAGMA user_version = 99").connection.close()
    assert "format version 99" in iad("campaign", "status", "job")[1]
    file.write_text("no database")
    assert "not a database" in iad("campaign", "status", "job")[1]


@pytest.mark.parametrize("form", ["coco", "voc", "yolo", "csv"])
def test_an_export_reads_back_and_says_what_it_is(boxes, truthful, iad_ok, form):
    folder = boxes("campaign.strategy=V1D")
    answer(folder, truthful, 40)
    to = Path({"coco": "out.json", "csv": "out.csv"}.get(form, "out"))
    assert "Incomplete" in iad_ok("campaign", "export", "job", f"--format={form}", f"--to={to}")
    found = load_dataset(to)
    assert len(found.to_frame()) == 40
    assert set(found.images) == set(found.to_frame().image)
    if form == "coco":
        content = json.loads(to.read_text())
        told, complete = pd.DataFrame(content["annotations"]), content["info"]["complete"]
    elif form == "csv":
        complete = (told := pd.read_csv(to)).complete.any()
    else:
        told, complete = pd.read_csv(to / "provenance.csv"), not (to / "INCOMPLETE.md").exists()
    assert not complete
    assert set(zip(told.source, told.annotator, told.seconds, strict=True)) == {
        ("verified", "simulated", 1.8),
        ("drawn", "simulated", 7),
        ("drawn", "simulated", 8.8),
    }


def test_the_built_in_detector_is_retrained_for_the_open_pairs(voc2007, dinov2, iad_ok, tmp_path):
    images = copy_sample(voc2007, tmp_path / "images", 10)
    quick = "detector.grid=8 detector.steps=20 detector.refiner_steps=5 retrain.batches=[50,50]"
    iad_ok(*INIT, "--labels=images", "prob.classifier=logistic", *quick.split())
    assert not (tmp_path / "cache").exists()  # nobody waits for the features
    learn(tmp_path / "job", "cpu")
    answer(tmp_path / "job", Simulated(load_truth(DatasetSettings(str(images))), 0.7), 8)
    with open_campaign(tmp_path / "job") as campaign:
        before, finished = campaign.job.model.proposals, campaign.annotations.finished
        learn(tmp_path / "job", "cpu")
    with open_campaign(tmp_path / "job") as campaign:
        after = campaign.job.model.proposals
    for pair, done in enumerate(finished):
        old, new = (own.take(np.array([pair])) for own in (before, after))
        assert np.array_equal(old.boxes, new.boxes) == done


@pytest.mark.parametrize("strategy", ["D", "IAD-Prob"])
def test_with_a_file_of_detections_no_model_library_is_loaded(truthful, tmp_path, strategy):
    arguments = *INIT, "--labels=truth", "--detections=found", f"campaign.strategy={strategy}"
    command = [sys.executable, "-X", "importtime", "-m", "iad_cli", *arguments]
    log = subprocess.run(command, capture_output=True, text=True, check=True, cwd=tmp_path).stderr
    loaded = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "pandas" in loaded
    assert not loaded & {"torch", "transformers", "sklearn", "scipy.stats"}


@pytest.mark.parametrize("classes", ["--classes=block", "--labels=labels.csv"])
def test_a_class_that_no_detector_can_start_on_is_learnt_from_its_boxes(
    detr, iad_ok, tmp_path, classes
):
    write_shapes(tmp_path / "images", 3)
    write(tmp_path / "labels.csv", "image,class\n000.png,block\n001.png,block\n002.png,block\n")
    assert "detector=fewshot learns from them" in iad_ok(*INIT, classes)
    with open_campaign(tmp_path / "job") as campaign:
        settings = campaign.spec.settings
    assert (settings.detector.kind, settings.campaign.retrain) == ("fewshot", True)


def test_the_few_shot_detector_proposes_for_pairs_after_a_batch(
    tiny_dinov2, iad_ok, status, tmp_path
):
    truth = load_truth(DatasetSettings(str(write_shapes(tmp_path / "images", 12))))
    detector = (
        "detector=fewshot",
        f"detector.model={tiny_dinov2}",
        "detector.query_model=null",
        "detector.precision=float32",
    )
    iad_ok(
        *INIT,
        "--classes=red",
        *detector,
        "detector.effort=3",
        "retrain.batches=[50,25,25]",
        "prob.classifier=logistic",
        "alpha=0.5",
    )
    for pairs in (6, 9):
        answer(tmp_path / "job", Simulated(truth, 0.5), pairs)
        learn(tmp_path / "job", "cpu")
    answer(tmp_path / "job", Simulated(truth, 0.5), 12)
    assert (status()["learnt_from_batches"], status()["boxes"]) == (2, sum(truth.pairs.label == 2))
    assert status()["verified"] > 0
