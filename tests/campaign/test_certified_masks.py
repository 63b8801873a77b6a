"""Campaigns of masks with a certified precision, from a file and from boxes."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageDraw

from iad_cli.campaign.campaign import open_campaign
from iad_cli.campaign.review import steps
from iad_cli.core.masks import decode, encode, mask_iou, mask_rings
from iad_cli.datasets.export.masks import one_polygon
from iad_cli.datasets.load import DatasetSettings
from iad_cli.datasets.true_masks import load_true_masks
from iad_cli.jobs.masks.certified import CertifiedJob
from iad_cli.jobs.masks.propagation import PropagationJob
from scripts.trials.simulated_client import Client, Simulated
from tests.campaign.answering import give, work
from tests.campaign.tabs import Page, Tab, hosting
from tests.campaign.test_review_page import owners_link
from tests.generated import write_mask_case


def filled(rings, size):
    """Fill polygons by the even-odd rule, at the pixels' centres."""
    pixels = np.zeros((int(size[1]), int(size[0])), dtype=bool)
    for ring in rings:
        canvas = Image.new("1", (5 * pixels.shape[1], 5 * pixels.shape[0]))
        ImageDraw.Draw(canvas).polygon((5 * np.reshape(ring, (-1, 2))).ravel().tolist(), 1)
        pixels ^= np.asarray(canvas)[2::5, 2::5]
    return pixels


def judge_of(path, k_iou):
    """Return a simulated annotator who judges the outline that a question shows."""
    truth = load_true_masks(DatasetSettings(str(path)))
    names, classes = truth.dataset.images.names, truth.dataset.classes

    def fits(question):
        image, label = names.index(question["image"]), classes.index(question["class"])
        rows = np.flatnonzero((truth.masks.image == image) & (truth.masks.label == label))
        shown = [encode(filled(question["outline"], question["size"]))]
        true = [truth.masks.counts[row] for row in rows]
        return mask_iou(shown, true, question["size"], truth.valid.get(image)).max() >= k_iou

    def judge(question):
        reply = {"question": question["id"], "seconds": 2}
        if question["kind"] == "review":
            kept = [each if fits(each) else None for each in question["proposals"]]
            return reply | {"answer": "reviewed", "boxes": kept, "seconds": 0.8 * len(kept)}
        return reply | {"answer": "yes" if fits(question) else "no"}

    return judge


def test_a_mask_with_parts_and_holes_is_one_polygon_of_the_same_pixels():
    pixels = np.zeros((30, 40), dtype=bool)
    pixels[0:20, 0:20] = pixels[25:30, 30:40] = pixels[3, 30] = True
    pixels[5:10, 5:10] = False
    rings = mask_rings(encode(pixels), np.array([40, 30]))
    assert len(rings) == 4
    assert np.array_equal(filled(rings, (40, 30)), pixels)
    assert (filled([one_polygon(rings)], (40, 30)) ^ pixels).sum() <= 12  # a bridge may be drawn


@pytest.fixture
def certified(iad_ok, tmp_path):
    write_mask_case(tmp_path, images=150)
    files = "--images=images", "--labels=truth.json", "--detections=masks.json"
    iad_ok("campaign", "init", "job", "--masks", *files, "certify.precision=0.8", "k_iou=0.6")
    return tmp_path / "job", judge_of(tmp_path / "truth.json", 0.6)


def test_masks_go_unasked_only_under_a_bound_and_the_exports_say_what_they_lack(
    certified, dispatcher_of, status, iad_ok
):
    folder, judge = certified
    dispatcher = dispatcher_of(folder)
    work(dispatcher, judge, lambda _: dispatcher.campaign.job.state.summary.mask_audits)
    assert (status()["unseen"], status()["certified_precision"]) == (0, None)
    assert "the campaign is unfinished" in iad_ok(
        "campaign", "export", "job", "--format=coco", "--to=early.json"
    )
    work(dispatcher := dispatcher_of(folder), judge)
    found = status()
    assert found["certified_precision"] >= 0.8
    assert (found["done"], found["answered"] + found["unseen"], len(found["audits"])) == (
        True,
        found["masks"],
        1,
    )
    assert len(found["without_mask"]) == 300 - found["accepted"]

    said = iad_ok("campaign", "export", "job", "--format=coco", "--to=out.json")
    assert (f"Nobody has seen {found['unseen']} of the masks" in said, "unfinished" in said) == (
        True,
        False,
    )
    content = json.loads(Path("out.json").read_text())
    assert len(content["info"]["without_mask"]) == 300 - len(content["annotations"])
    files = {image["id"]: Path(image["file_name"]).stem for image in content["images"]}
    iad_ok("campaign", "export", "job", "--format=yolo", "--to=yolo", "--split=80,20")
    iad_ok("campaign", "export", "job", "--format=png", "--to=png")
    assert len(pd.read_csv("png/without_mask.csv")) == len(found["without_mask"])
    for image, name in list(files.items())[:20]:
        masks = [
            decode(a["segmentation"]["counts"], (100, 80))
            for a in content["annotations"]
            if a["image_id"] == image
        ]
        (labels,) = Path("yolo/labels").glob(f"*/{name}.txt")
        polygons = [
            np.array(line.split()[1:], float).reshape(-1, 2) * [100, 80]
            for line in labels.read_text().splitlines()
        ]
        assert np.array_equal([filled([polygon], (100, 80)) for polygon in polygons], masks)
        instances = np.asarray(Image.open(f"png/masks/{name}.png"))
        smallest = np.argmin([m.sum() for m in masks])
        assert np.array_equal(instances > 0, np.any(masks, axis=0))
        assert np.array_equal(instances == smallest + 1, masks[smallest])

    campaign = dispatcher.campaign
    first = campaign.job.offers.item[campaign.job.state.summary.mask_audits[0].masks[0]]
    campaign.record(steps.send_back(campaign.job, [int(first)]))
    now = status()
    assert (now["unseen"], now["certified_precision"], now["done"]) == (0, None, False)
    work(dispatcher, judge)  # the audit goes on where it was, and takes no further risk
    now = status()
    assert (now["audits"], now["unseen"]) == (found["audits"], found["unseen"])


def test_propagation_says_that_it_is_not_certified_and_its_tree_explains_itself(
    browser, masks, dispatcher_of, right_answers, status, iad_ok
):
    folder = masks("controls.test_size=0", "search.k_pa=0.5")
    dispatcher = dispatcher_of(folder)
    while dispatcher.next(1)["kind"] != "done":
        for yes in [*right_answers(folder), True]:
            give(dispatcher, "yes" if yes else "no")
    said, found = iad_ok("campaign", "status", "job"), status()
    assert "their precision is not certified" in said
    assert f"Image-class pairs with none: {400 - found['accepted']}" in said
    with hosting(folder) as port:
        tree = Page(browser.new_context(), f"http://127.0.0.1:{port}{owners_link(folder)}tree")
        assert (
            f"{found['accepted']} of {found['masks']} masks are accepted"
            in tree.page.inner_text("#rule")
        )
        assert f"In the result: {found['classes']['cat']}." in tree.page.inner_text("#about")
        data = json.loads(tree.page.text_content("#data"))["nodes"]
        assert all(
            str(child) in data
            for node in data.values()
            if node["verdict"] == "split"
            for child in node["children"]
        )
        tree.page.click("text=see them in the gallery")
        tree.page.wait_for_selector(".card .mask", state="attached")
        assert tree.faults == []


def test_masks_whose_image_is_missing_stay_open(masks, status):
    folder = masks("controls.test_size=0", "controls.per_task=0", "search.k_pa=0")
    with hosting(folder) as port:
        client = Client.join(port, "a")
        question = client.post("question")
        for file in Path("images").iterdir():
            file.unlink()
        client.request("answer", {"question": question["id"], "answer": "skip", "seconds": 1})
        while (question := client.post("question"))["kind"] == "submit":
            client.post("answer", {"question": question["id"], "answer": "yes", "seconds": 1})
        assert question["kind"] == "wait"
    assert (status()["answered"], status()["done"], status()["waiting"] > 0) == (0, False, True)


def test_real_photos_go_from_boxes_to_masks_with_a_restart_in_the_audit(
    browser, voc2007, sam2, iad_ok, status, tmp_path
):
    """A box campaign gives the boxes. A low precision lets so small a job have an audit."""
    names = (voc2007 / "ImageSets/Main/sample.txt").read_text().split()[:45]
    for folder, suffix in (
        ("Annotations", "xml"),
        ("JPEGImages", "jpg"),
        ("SegmentationObject", "png"),
    ):
        (tmp_path / "voc" / folder).mkdir(parents=True)
        for name in names:
            shutil.copy(voc2007 / folder / f"{name}.{suffix}", tmp_path / "voc" / folder)
    truth = load_true_masks(DatasetSettings("voc")).dataset
    iad_ok(
        "campaign",
        "init",
        "boxes",
        "--images=voc/JPEGImages",
        f"--objects={','.join(truth.classes)}",
    )
    with hosting(Path("boxes")) as port:
        client, exact = Client.join(port, "simulated"), Simulated(truth, 0.7)
        question = client.post("question")
        while question["kind"] != "done":
            question = client.post("answer", exact(question))
    rules = "certify.precision=0.6", "k_iou=0.6", "segmenter.size=256", "segmenter.small_side=12"
    iad_ok(
        "campaign",
        "init",
        "job",
        "--images=voc/JPEGImages",
        "--masks",
        "--boxes=boxes",
        *rules,
        "questions=[verify,draw]",
    )
    folder, judge = Path("job"), judge_of(tmp_path / "voc", 0.6)

    def answer(until):
        """Give three answers by key, and the others over the route, which is quicker."""
        for _ in range(3):
            tab.press("1" if judge(tab.question())["answer"] == "yes" else "0")
        while not until(question := tab.question()):
            assert tab.page.request.post(f"{tab.page.url}answer", data=judge(question)).ok
        tab.page.reload()
        tab.ready()

    with hosting(folder) as port:
        tab = Tab.join(browser, port)
        first, close = tab.question(), tab.picture()[2]
        tab.page.keyboard.press("f")
        assert tab.page.eval_on_selector(".asked", "e => getComputedStyle(e).fillOpacity") == "0"
        tab.page.keyboard.press("z")
        assert tab.picture()[2] <= close
        tab.page.keyboard.press("Enter")
        inside = np.argwhere(filled(first["outline"], first["size"]))
        y, x = inside[len(inside) // 3] + 0.5
        before = tab.page.get_attribute(".asked", "d")
        tab.page.mouse.click(*tab.at(x, y), button="right")
        tab.page.wait_for_selector(".click", state="attached", timeout=90_000)
        assert tab.page.get_attribute(".asked", "d") != before
        tab.press("Enter")
        tab.press("n")
        answer(lambda _: any(audit["audited"] >= 3 for audit in status()["audits"]))
    assert status()["audits"][0]["passed"] is None
    with hosting(folder, port):
        answer(lambda question: question["kind"] == "done")
    assert [fault for fault in tab.faults if "net::ERR_" not in str(fault)] == []  # the restart
    iad_ok("campaign", "export", "job", "--format=coco", "--to=out.json")
    content, found = json.loads(Path("out.json").read_text()), status()
    sources = pd.DataFrame(content["annotations"]).source.value_counts()
    assert (sources["mended"], sources["unasked"]) == (1, found["unseen"])
    assert (
        sources.sum() + len(content["info"]["without_mask"])
        == found["objects"]
        == len(truth.objects.image)
    )
    assert found["coverage"] > 0.8
    assert found["certified_precision"] >= 0.6


def test_the_certified_method_is_the_default_and_the_papers_has_a_name(iad_ok, status, tmp_path):
    write_mask_case(tmp_path, images=40)
    given = "--masks", "--images=images", "--labels=truth.json", "--detections=masks.json"
    keys = {"a": "search.n_s=5", "b": "campaign.method=propagation", "c": "certify.precision=null"}
    said = [iad_ok("campaign", "init", name, *given, key) for name, key in keys.items()]
    assert "search.n_s=5 has no effect without campaign.method=propagation" in said[0]
    for name, kind in zip(keys, (CertifiedJob, PropagationJob, PropagationJob), strict=True):
        with open_campaign(Path(name)) as campaign:
            assert type(campaign.job) is kind


def test_a_failed_audit_is_tried_again_with_less_of_the_risk(certified, dispatcher_of, status):
    folder, judge = certified
    dispatcher = dispatcher_of(folder)
    job = dispatcher.campaign.job
    job.certifier.patience = 0.01
    work(dispatcher, judge, lambda _: job.state.summary.mask_audits)
    job.certifier.patience = 3
    work(dispatcher, judge)
    found = status()
    first, second = found["audits"]
    assert [1 - first["confidence"], 1 - second["confidence"]] == pytest.approx([0.035, 0.0075])
    assert (first["passed"], second["passed"], found["confidence"]) == (False, True, 0.95)
    assert found["unseen"] == second["selected"] - second["audited"] > 0
    assert found["certified_precision"] >= 0.8
