"""What a release has stored must open in every later one. The fixtures are never made again."""

import json
import re
import shutil
from pathlib import Path

import msgspec
import numpy as np
import pandas as pd
import pytest

import iad_cli
from iad_cli.campaign.campaign import open_campaign
from iad_cli.campaign.log.events import (
    Admit,
    Check,
    Checked,
    Close,
    Lease,
    Pause,
    Release,
    Revoke,
    Update,
)
from iad_cli.campaign.queue.dispatcher import Dispatcher
from iad_cli.campaign.queue.replies import Reply
from iad_cli.campaign.review import steps
from iad_cli.core.boxes import iou
from iad_cli.detectors.checkpoint import read_checkpoint
from iad_cli.detectors.hardware import has_fast_bfloat16, pick_device
from iad_cli.engine.annotations import Annotation, Change, Proposal
from iad_cli.engine.log import AuditPlan, CheckPlan, MaskAuditPlan, Step
from iad_cli.engine.question import Answer, Question
from iad_cli.simulation.proposal_table import read_table
from iad_cli.storage.versions import StoredFormat
from tests.generated import copy_sample, experiment
from tests.samples import boxes_of

FORMAT_1 = Path(__file__).parent / "fixtures" / "format-1"


def holds(new, old):
    """Tell whether JSON has all that an earlier release gave. It may have gained fields."""
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == (pytest.approx(old) if isinstance(old, float) else old)


@pytest.mark.parametrize(
    ("name", "faint"), [("network", []), ("forest", [0, 1, 2]), ("q-network", []), ("plus", [])]
)
def test_agents_of_format_1_still_plan_as_they_did(name, faint):
    boxes = [[10, 10, 60, 50], [30, 30, 90, 70], [0, 0, 9, 9]]
    agent = iad_cli.load_agent(FORMAT_1 / f"{name}.safetensors")
    assert agent.plan(boxes, [0.9, 0.01, 0.0], "cat", (100, 80)) == [0]
    assert agent.plan(boxes, [0.02, 0.01, 0.0], "dog", (100, 80)) == faint


def test_a_run_and_a_table_of_format_1_still_open(iad_ok):
    iad_ok("report", FORMAT_1, "--to", "out")
    assert Path("out/table1.csv").read_text() == (FORMAT_1 / "table1.csv").read_text()
    assert len(read_table(FORMAT_1 / "proposals.parquet").pairs.images.names) == 60


def test_a_propagation_and_a_pool_of_format_1_still_open(iad_ok):
    stored = FORMAT_1.with_name("format-1-masks")
    iad_ok("report", stored, "--to", "out")
    new, old = (pd.read_csv(folder / "propagation.csv") for folder in (Path("out"), stored))
    pd.testing.assert_frame_equal(new[old.columns], old)
    iad_ok("propagate", f"pool={stored / 'pool.parquet'}", "hydra.run.dir=again")
    assert set(pd.read_csv("again/results.csv").pool) == set(
        pd.read_csv(stored / "results.csv").pool
    )


def test_a_retraining_and_its_detector_of_format_1_still_open(iad_ok, voc2007, dinov2, tmp_path):
    stored = FORMAT_1.with_name("format-1-retraining")
    iad_ok("report", stored, "--to", "out")
    assert Path("out/retraining.csv").read_text() == (stored / "retraining.csv").read_text()
    copy_sample(voc2007, tmp_path / "data", 8)
    detector = "detector=light", f"detector.checkpoint={stored / 'detector.safetensors'}"
    table = experiment("dataset.path=data", *detector).detection.table
    assert "does not record its training images" in table.notes[0]
    accepted = table.first_accepted(0.3)
    assert accepted.sum() == pytest.approx(6, abs=1)  # of 13; processors round differently


@pytest.mark.parametrize(
    ("kind", "figures"),
    [
        ("boxes", {"finished": 50, "drawn": 36, "verified": 13, "learnt_from_batches": 1}),
        ("masks", {"answered": 43, "accepted": 20, "waiting": 10}),
    ],
)
def test_campaigns_of_format_1_still_open_and_go_on(iad_ok, tmp_path, kind, figures):
    stored = FORMAT_1.with_name("format-1-campaigns")
    folder = shutil.copytree(stored / kind, tmp_path / kind)
    assert json.loads(iad_ok("campaign", "status", kind, "--json")).items() >= figures.items()
    iad_ok("campaign", "export", kind, "--format=coco", "--to=out.json")
    new, old = (
        json.loads(file.read_text()) for file in (Path("out.json"), stored / f"{kind}.json")
    )
    # The sentence that says what is missing may have grown.
    assert new["info"]["description"].startswith(old["info"].pop("description").rstrip("."))
    assert holds(new, old)
    with open_campaign(folder) as campaign:
        dispatcher = Dispatcher(campaign)
        question = dispatcher.next(1)
        dispatcher.answer(1, question["id"], Reply("skip", None, 1))
        assert (
            question["preload"][0].removesuffix("/photo")
            == dispatcher.next(1)["picture"].split("?")[0]
        )


def test_each_migration_runs_once_from_the_files_version_on(tmp_path):
    kind = StoredFormat((lambda h: h | {"steps": [2]}, lambda h: h | {"steps": [*h["steps"], 3]}))
    upgraded = [kind.upgrade(tmp_path, {"format_version": n, "steps": []}) for n in (1, 2, 3)]
    assert [header["steps"] for header in upgraded] == [[2, 3], [3], []]
    for version in (0, 4, "1", None):
        with pytest.raises(iad_cli.IadError, match=f"has format version {version},"):
            kind.upgrade(tmp_path, {"format_version": version})


def test_the_log_is_written_with_the_names_of_format_5():
    box = (1.0, 2.0, 3.0, 4.0)
    shown = Proposal(box, 0, 0, "1", 2)
    annotation = Annotation(1, 2, "drawn", box, 0, 0, 1, 1, 1, True, 1, "1")
    question, answer = (
        Question("verify", 2, (shown,), True, 1),
        Answer("yes", 1, box, 0, "1", 1, (None,), (True,)),
    )
    change = Change(annotation, annotation)
    entries = [
        Lease(1, "open", [2], (2,), ("IAD",)),
        Checked(1, [check := Check("draw", 0, shown, True, 0.5, 1)]),
        Pause(1, "erred", 1),
        Update(),
        Step(
            "verify",
            1,
            (change,),
            2,
            1,
            question,
            answer,
            0,
            {"clicks": 1},
            "IAD",
            1,
            1,
            (1,),
            (1,),
        ),
        AuditPlan(1, [2], [shown], [1], 0.95, 0.9),
        MaskAuditPlan(1, [2], 1, 0.5, 0.01),
        CheckPlan(1, [2], [2], [shown], [0.5], [1], [0.5]),
        Close(1, "expired", 1, 1),
        Release(1, 0),
        Revoke(1),
        Admit(1),
    ]
    stored = [json.loads(msgspec.json.encode(entry)) for entry in entries]
    assert {fields.pop("event"): " ".join(fields) for fields in stored} == {
        "lease": "annotator purpose items checks methods",
        "checks": "annotator checks",
        "pause": "annotator reason since",
        "update": "",
        "step": "action annotator changes next_id seconds question answer position actions method"
        " undoes delivers withdrawn reinstated",
        "audit plan": "batch items proposals looks confidence precision",
        "mask audit plan": "batch masks longest stake risk",
        "check plan": "batch items whole proposals wrong kinds scores",
        "close": "annotator outcome right controls",
        "release": "annotator position",
        "revoke": "annotator",
        "admit": "annotator",
    }
    parts = change, annotation, question, shown, answer, check
    assert [" ".join(msgspec.to_builtins(each)) for each in parts] == [
        "before after",
        "id item source box label candidate annotator seconds layer approved placed mask",
        "kind item proposals is_last data",
        "box label candidate mask item",
        "value seconds box label mask data boxes placed",
        "kind position original failed overlap drawn",
    ]


def test_a_campaign_and_an_agent_of_format_2_still_open_and_go_on(iad_ok, tmp_path):
    stored = FORMAT_1.with_name("format-2-campaigns")
    folder = shutil.copytree(stored / "audited", tmp_path / "audited")
    status = json.loads(iad_ok("campaign", "status", "audited", "--json"))
    assert holds(status, json.loads((stored / "audited-status.json").read_text()))
    (audit,) = status["audits"]
    agent = iad_cli.load_agent(folder / "agent.safetensors")
    assert agent.plan([[20, 20, 70, 60]], [0.99], "cat", (100, 80)) == [0]
    with open_campaign(folder) as campaign:  # its audit lacks three answers
        dispatcher = Dispatcher(campaign)
        while (question := dispatcher.next(1))["kind"] != "done":
            answer = "yes" if question["kind"] == "verify" else "skip"
            dispatcher.answer(1, question["id"], Reply(answer, None, 1))
        assert len(campaign.annotations.rows("unasked")) == audit["selected"] - audit["audited"] - 3


@pytest.mark.parametrize("name", ["edited", "audited", "checked"])
def test_edits_and_reviews_of_format_3_are_migrated_and_can_be_undone(iad_ok, tmp_path, name):
    """The release made these with random answers, edits, changes and steps of the owner's."""
    stored = FORMAT_1.with_name("format-3-reviewed")
    folder = shutil.copytree(stored / name, tmp_path / name)

    def exported():
        Path("out.json").unlink(missing_ok=True)
        iad_ok("campaign", "export", name, "--format=coco", "--to=out.json", "--no-detector")
        return annotations_in(Path("out.json"))

    def annotations_in(file):  # an id is a place in the list, whose order in an image is free
        found = (a | {"id": 0} for a in json.loads(file.read_text())["annotations"])
        return sorted(found, key=lambda a: (a["image_id"], a["bbox"], a["category_id"]))

    assert exported() == annotations_in(stored / f"{name}.json")
    before = exported()
    with open_campaign(folder) as campaign:
        standing = [number for number, undone in campaign.team.owner_steps.items() if not undone]
        number = next(n for n in reversed(standing) if campaign.store.step(n).action == "send back")
        rows = campaign.annotations.rows().tobytes()
        campaign.record(steps.undo(campaign, number))
        assert campaign.annotations.rows().tobytes() != rows
        campaign.record(steps.undo(campaign, max(campaign.team.owner_steps)))
    assert exported() == before


def test_pairs_with_every_object_become_an_every_object_job(iad_ok, tmp_path):
    stored = FORMAT_1.with_name("format-3-reviewed")
    folder = shutil.copytree(stored / "every", tmp_path / "job")
    old = json.loads((stored / "every.json").read_text())
    with iad_cli.Campaign.open(folder, learn=False) as campaign:
        assert (campaign.status()["kind"], campaign.status()["boxes"]) == (
            "objects",
            len(old["annotations"]),
        )
        assert 0 < campaign.status()["finished"] < 12
    with open_campaign(folder) as campaign:
        dispatcher = Dispatcher(campaign)
        while (question := dispatcher.next(1))["kind"] != "done":
            dispatcher.answer(
                1, question["id"], Reply("done" if "done" in question["answers"] else "no")
            )
    iad_ok("campaign", "export", "job", "--format=coco", "--to=out.json", "--no-detector")
    new = json.loads(Path("out.json").read_text())
    keys = "image_id", "category_id", "bbox", "source", "annotator"
    ours, theirs = (sorted([a[key] for key in keys] for a in f["annotations"]) for f in (new, old))
    assert (ours, new["info"]["complete"]) == (theirs, True)


def test_a_checkpoint_of_format_2_still_opens():
    stored = FORMAT_1.with_name("format-2-retraining") / "detector.safetensors"
    assert len(read_checkpoint(stored, "light").training_images) == 8


def test_an_every_object_run_and_its_detector_still_open(iad_ok, voc2007, dinov2, detr, tmp_path):
    stored = FORMAT_1.with_name("format-1-every-object")
    iad_ok("report", stored, "--to", "out")
    before = pd.read_csv(stored / "every_object.csv")
    pd.testing.assert_frame_equal(pd.read_csv("out/every_object.csv")[before.columns], before)
    copy_sample(voc2007, tmp_path / "data", 8)
    detector = "detector=fewshot", f"detector.checkpoint={stored / 'detector.safetensors'}"
    table = experiment("dataset.path=data", *detector).detection.table
    assert "was trained on 8 of these 8 images" in table.notes[0]
    first = table.proposals.boxes[table.proposals.offsets[:-1]]
    then = np.array(json.loads((stored / "first-boxes.json").read_text()))
    if has_fast_bfloat16(pick_device("auto")):  # they were computed in float32
        assert np.median(iou(first, then)) > 0.95
    else:
        np.testing.assert_allclose(first, then, atol=0.5)


def test_a_pool_of_format_2_still_opens(iad_ok):
    pool = FORMAT_1.with_name("format-2-masks") / "pool.parquet"
    iad_ok("propagate", f"pool={pool}", "search.k_pa=0", "hydra.run.dir=run")
    assert len(json.loads(Path("run/accepted.json").read_text())["images"]) == 12


@pytest.mark.parametrize(("version", "kind"), [(3, "objects"), (3, "masks"), (4, "masks")])
def test_campaigns_of_formats_3_and_4_still_open_and_go_on(iad_ok, tmp_path, version, kind):
    stored = FORMAT_1.with_name(f"format-{version}-campaigns")
    folder = shutil.copytree(stored / kind, tmp_path / kind)
    iad_ok("campaign", "export", kind, "--format=coco", "--to=out.json", "--no-detector")
    new, old = (
        json.loads(file.read_text()) for file in (Path("out.json"), stored / f"{kind}.json")
    )
    figures = [re.findall(r"[\d.]*\d", each["info"].pop("certified")) for each in (new, old)]
    assert (holds(new, old), figures[0]) == (True, figures[1])
    assert "unasked" in {each["source"] for each in new["annotations"]}
    with open_campaign(folder) as campaign:
        dispatcher, kinds = Dispatcher(campaign), set()
        while (question := dispatcher.next(1))["kind"] != "done":
            kinds.add(question["kind"])
            dispatcher.answer(
                1, question["id"], Reply("done" if "done" in question["answers"] else "no")
            )
    assert kinds == ({"verify", "complete"} if kind == "objects" else {"mask"})


@pytest.mark.parametrize(("form", "name"), [("cvat", "out.xml"), ("label-studio", "out.json")])
def test_a_stored_campaign_goes_to_the_annotation_tools(iad_ok, tmp_path, form, name):
    shutil.copytree(FORMAT_1.with_name("format-1-campaigns") / "boxes", tmp_path / "job")
    for written, to in (("csv", "out.csv"), (form, name)):
        iad_ok("campaign", "export", "job", f"--format={written}", f"--to={to}")
    iad_ok("campaign", "export", "job", f"--format={form}", "--to=split", "--split=50,50")
    expected = boxes_of(iad_cli.load_dataset("out.csv"))
    assert boxes_of(iad_cli.load_dataset(name)) == expected
    parts = boxes_of(iad_cli.load_dataset("split"))
    assert sorted([image.partition("/")[2], *rest] for image, *rest in parts) == sorted(expected)
