"""`iad every-object` from pixels. Most tests use generated blocks and a tiny random backbone."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from iad_cli import IadError, load_dataset
from iad_cli.campaign.campaign import open_campaign
from iad_cli.config import load_settings
from iad_cli.detectors.checkpoint import read_checkpoint
from iad_cli.engine.annotations import ACCEPTED, has_source
from iad_cli.experiments.every_object.methods import Methods
from iad_cli.experiments.settings import to_keys
from iad_cli.jobs.objects.learning_detector import LearningDetector
from iad_cli.jobs.objects.schedule import batch_sizes
from iad_cli.reporting.every_object import pool_image_runs, read_image_run
from iad_cli.reporting.store import find_stored
from iad_cli.storage.tensors import read_tensors
from tests.generated import copy_sample, experiment, write, write_shapes

IMAGES, OBJECTS = 21, 54
SHOWN = *ACCEPTED, "rejected"

BRIEF = "detector.effort=0.1"
"""One training step for each refit, where it does not matter what the detector finds."""


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    folder = tmp_path_factory.mktemp("every-object")
    write_shapes(folder / "shapes", IMAGES)
    write_shapes(folder / "others", 6, seed=1)
    return folder


@pytest.fixture
def tiny(root, tiny_dinov2):
    """The tests share a cache, and so the detectors that they train."""
    model = (
        f"detector.model={tiny_dinov2}",
        "detector.query_model=null",
        "detector.precision=float32",
        "detector.effort=2",
    )
    return [f"cache_dir={root / 'cache'}", *model]


@pytest.fixture
def shapes(root, tiny):
    return [f"dataset.path={root / 'shapes/truth.json'}", *tiny]


def methods_of(*overrides):
    return Methods(load_settings(overrides, "every_object"))


def test_a_run_writes_its_rows_boxes_detector_and_report(iad_ok, shapes, root):
    test = root / "others/truth.json"
    printed = iad_ok("every-object", *shapes, "auto_accept.precision=0.9", "hydra.run.dir=run")
    results = pd.read_csv("run/results.csv")
    assert ",".join(results) == (
        "dataset,method,seed,alpha,images,objects,seconds,seconds_per_object,verifications,"
        "relabelled,drawn,unasked,precision,recall,reviewed,clicks,unseen"
    )
    rows = results.set_index("method")
    methods = [
        "draw-all",
        "pre-label",
        "pre-label best",
        "editor",
        "IAD",
        "IAD-Auto",
        "lower bound",
    ]
    assert list(rows.index) == methods
    checks = rows.verifications + rows.relabelled + IMAGES
    assert np.allclose(
        rows.seconds, 1.8 * checks + 7 * rows.drawn + 0.7 * rows.reviewed + 1.75 * rows.clicks
    )
    assert (rows[["precision", "recall"]] == 1).all(axis=None)
    assert rows.drawn["draw-all"] == OBJECTS
    assert rows.seconds[["lower bound", "editor", "IAD"]].max() < 0.75 * rows.seconds["draw-all"]
    assert rows.verifications["editor"] == 0 < rows.reviewed[["editor", "IAD"]].min()
    lead = pd.read_csv("run/every_object.csv").set_index("method").loc["IAD"]
    assert lead.lead == pytest.approx(1 - rows.seconds["IAD"] / rows.seconds["editor"], abs=1e-4)
    assert lead.lead_low < lead.lead < lead.lead_high
    spent = pd.read_csv("run/seconds.csv").set_index("method").drop(columns="settings")
    assert np.allclose(spent.sum(axis=1), rows.seconds_per_object, atol=0.001)
    assert not spent.other.any()
    assert rows.seconds["pre-label best"] <= rows.seconds["pre-label"]
    assert rows.loc["IAD-Auto"].equals(rows.loc["IAD"].rename("IAD-Auto"))
    assert "No batch had enough confident boxes" in " ".join(printed.split())

    delivered = json.loads(Path("run/boxes/IAD.json").read_text())
    sources = pd.Series([box["source"] for box in delivered["annotations"]])
    assert (len(sources), (sources == "drawn").sum()) == (OBJECTS, rows.drawn["IAD"])
    assert len(delivered["images"]) == IMAGES  # the empty ones too
    assert "never seen" in [category["name"] for category in delivered["categories"]]
    batches = pd.read_csv("run/batches.csv").groupby("method").seconds.sum()
    assert np.allclose(batches[methods], rows.seconds)
    assert Path("run/progress.png").stat().st_size
    assert Path("run/examples.jpg").stat().st_size

    trained = "detector=fewshot", "detector.checkpoint=run/detector.safetensors"
    table = experiment(f"dataset.path={test}", *trained).detection.table
    assert table.first_accepted(0.5).mean() > 0.8
    warm = methods_of(f"dataset.path={test}", *shapes[1:], trained[1]).work("IAD")
    assert has_source(warm.all_rows, *ACCEPTED).sum() >= 14  # of 18
    again = methods_of(*shapes, trained[1])
    again.work("IAD")
    assert "was trained on 21 of these 21 images" in again.notes[0]
    iad_ok("campaign", "init", "job", f"--images={test.parent}", "--classes=red,blue", *trained)
    with open_campaign(Path("job")) as campaign:
        assert campaign.job.model.proposals.scores.max() > 0.5


def test_a_run_is_replayed_without_its_detector_and_a_sweep_plots_the_lead(iad_ok, shapes, root):
    methods, data = "methods=[editor,IAD]", shapes[0]
    iad_ok("every-object", *shapes, methods, "hydra.run.dir=run")
    replay = methods, "replay=run", "detector.model=none/such"
    iad_ok("every-object", "-m", data, *replay, "glance_seconds=0.7,1.8", "hydra.sweep.dir=all")
    same, slower = sorted(Path("all").glob("*/results.csv"))
    assert same.read_text() == Path("run/results.csv").read_text()
    assert pd.read_csv(slower).reviewed.astype(bool).tolist() == [True, False]
    assert Path("all/glance.png").exists()
    assert not Path("run/glance.png").exists()

    for keys, message in (
        ((f"dataset.path={root / 'others/truth.json'}", *replay), "same images and true boxes"),
        ((data, "replay=all"), "which has candidates.safetensors"),
    ):
        with pytest.raises(IadError, match=message):
            methods_of(*keys).work("IAD")


def test_the_truth_of_later_images_changes_no_earlier_question(tiny, root, tmp_path):
    truth, model = (
        root / "others/truth.json",
        (*tiny[1:], "detector.effort=4", "questions=[verify,draw]"),
    )
    first = methods_of(f"dataset.path={truth}", tiny[0], *model).work("IAD")
    seen, coco = np.concatenate(first.images[:3]), json.loads(truth.read_text())
    for box in coco["annotations"]:
        if box["image_id"] not in seen:
            box["bbox"], box["category_id"] = [1, 1, 3, 4], 2
    changed = write(tmp_path / "changed.json", json.dumps(coco))
    fresh = f"dataset.images={root / 'others'}", f"cache_dir={tmp_path / 'cache'}"
    second = methods_of(f"dataset.path={changed}", *model, *fresh).work("IAD")

    assert len(load_dataset(truth).to_frame()) == 18
    assert any(has_source(rows, *SHOWN).any() for rows in first.rows[:3])
    np.testing.assert_equal(second.images, first.images)
    assert [rows.tobytes() for rows in second.rows[:3]] == [r.tobytes() for r in first.rows[:3]]
    # The next batch opens with the same questions, and only then do the answers part.
    ours, theirs = (
        rows[np.unique(rows["item"], return_index=True)[1]]
        for rows in (first.rows[3], second.rows[3])
    )
    np.testing.assert_equal(*(rows["box"][has_source(rows, *SHOWN)] for rows in (ours, theirs)))
    assert has_source(ours, *ACCEPTED).any()
    assert not has_source(theirs, *ACCEPTED).any()


def test_a_job_of_three_images_with_one_unreadable(iad_ok, tiny, tmp_path):
    truth = write_shapes(tmp_path / "three", 3)
    (tmp_path / "three/001.png").write_bytes(b"not a picture")
    printed = iad_ok("every-object", f"dataset.path={truth}", *tiny, BRIEF, "hydra.run.dir=run")
    assert "which get no proposals: 1. 001.png" in " ".join(printed.split())
    results = pd.read_csv("run/results.csv")
    assert (results.recall == 1).all()
    assert (results.drawn + results.clicks >= 6).all()


def test_a_run_that_lacks_the_later_keys_is_told_apart_only_by_their_other_values():
    old = read_image_run(
        *find_stored([Path(__file__).parents[1] / "fixtures/format-1-every-object"])
    )

    def titles(*keys):
        now = to_keys(
            load_settings(["dataset.path=x", "questions=[verify,draw]", *keys], "every_object")
        )
        kept = {key: old.settings[key] for key in ("dataset", "detector", "test")}
        return [
            each.phrases[1:] for each in pool_image_runs([old, replace(old, settings=now | kept)])
        ]

    assert titles() == [[]]
    assert titles("size_seconds=1") == [["size_seconds=0.0"], ["size_seconds=1.0"]]
    assert "annotator.review_error=0.3" in titles("annotator=fallible")[1]


def test_an_editor_shows_no_box_where_none_helps(shapes, root):
    methods = methods_of(
        f"dataset.path={root / 'others/truth.json'}", *shapes[1:], BRIEF, "alpha=1"
    )
    assert methods.work("editor").seconds == pytest.approx(methods.work("draw-all").seconds)


def test_a_sweep_with_a_noisy_annotator_is_pooled(iad_ok, tiny, root):
    data = f"dataset.path={root / 'others/truth.json'}", "methods=[draw-all,IAD]"
    sweep = "annotator=noisy", "seed=0,1", "hydra.sweep.dir=all"
    iad_ok("every-object", "-m", *data, *tiny, BRIEF, *sweep)
    runs = pd.concat(map(pd.read_csv, Path("all").glob("*/results.csv")))
    summary = pd.read_csv("all/every_object.csv").set_index("method")
    means = runs.groupby("method").seconds_per_object.mean()
    assert np.allclose(summary.seconds_per_object, means[summary.index], atol=0.001)
    assert runs[runs.method == "draw-all"].seconds.nunique() == 2


def test_the_users_detections_are_asked_about_from_the_first_image(root, dinov2, detr, tmp_path):
    truth = write_shapes(tmp_path / "one", 1)
    boxes = json.loads(truth.read_text())["annotations"]
    found = write(tmp_path / "found.json", json.dumps([box | {"score": 0.9} for box in boxes]))
    methods = methods_of(f"dataset.path={truth}", "detector=file", f"detector.path={found}")
    assert methods.work("IAD").all_rows["seconds"].sum() == pytest.approx(3 * 0.7 + 1.8)


def test_small_objects_in_large_photos_are_found_in_tiles(tiny, tmp_path):
    truth = write_shapes(tmp_path / "large", 5, size=(1800, 300), side=(12, 16))
    work = methods_of(f"dataset.path={truth}", *tiny, "detector.effort=12").work("IAD")
    assert read_checkpoint(work.job.learner.detector.checkpoint, "fewshot").tensors["zoom"] > 1
    assert has_source(work.rows[-1], *ACCEPTED).mean() > 0.3


def test_shards_fill_the_cache_and_it_keeps_to_its_bound(iad_ok, tiny, root, tmp_path):
    data = f"dataset.path={root / 'others/truth.json'}", *tiny[1:], BRIEF
    for shard in (0, 1):
        iad_ok("every-object", *data, "shards=2", f"shard={shard}")
    stored = list((tmp_path / "cache/encodings").glob("*/*.safetensors"))
    assert len(stored) == 6

    limit = 2.5 * stored[0].stat().st_size / 1e9
    iad_ok("every-object", *data, "methods=[IAD]", "hydra.run.dir=whole")
    shutil.rmtree(tmp_path / "cache")
    printed = iad_ok(
        "every-object",
        *data,
        "methods=[IAD]",
        f"detector.cache_gb={limit}",
        "hydra.run.dir=bounded",
    )
    assert len(list((tmp_path / "cache/encodings").glob("*/*.safetensors"))) == 2
    assert "computed and not kept" in " ".join(printed.split())
    assert Path("bounded/results.csv").read_text() == Path("whole/results.csv").read_text()
    trained = (read_tensors(Path(run, "detector.safetensors"))[0] for run in ("bounded", "whole"))
    np.testing.assert_equal(*trained)


def test_a_test_set_scores_the_detector_of_each_set_of_boxes(iad_ok, tiny, root, tmp_path):
    data = f"dataset.path={root / 'others/truth.json'}", "methods=[IAD]"
    test = write_shapes(tmp_path / "test", 4, seed=2)
    iad_ok("every-object", *data, *tiny, f"test.path={test}", "hydra.run.dir=run")
    scores = pd.read_csv("run/map.csv").set_index("boxes")["map"]
    assert list(scores.index) == ["IAD", "true boxes"]
    assert scores.min() > 0.5


def test_a_plan_scales_the_pilots_second_half(iad_ok, shapes):
    printed = iad_ok(
        "plan", *shapes, "plan.images=3600", "plan.hourly_rate=10", "hydra.run.dir=plan"
    )
    assert "no further learning is assumed" in " ".join(printed.split())
    plan = json.loads(Path("plan/plan.json").read_text())
    rows = pd.DataFrame(plan["estimates"]).set_index("strategy")
    methods = methods_of(*shapes)
    first = np.concatenate(methods.work("IAD").images)[:5]
    late = np.setdiff1d(methods.order[IMAGES // 2 :], first)
    assert Path("plan/detector.safetensors").stat().st_size
    seconds = 1.8 + 7 * np.isin(methods.dataset.objects.image, late).sum() / len(late)
    assert rows.hours["draw-all"] == pytest.approx(seconds)
    assert ((rows.hours_low <= rows.hours) & (rows.hours <= rows.hours_high)).all()
    assert np.allclose(rows.cost, 10 * rows.hours)
    assert plan["recommendation"]["hours"] < 0.6 * seconds


def test_pretrained_boxes_serve_from_the_second_real_photo(voc2007, dinov2, detr, tmp_path):
    photos = copy_sample(voc2007, tmp_path / "data", 3)
    work = methods_of(
        f"dataset.path={photos}", "detector.effort=1", "questions=[verify,draw]"
    ).work("IAD")
    assert has_source(work.all_rows, *ACCEPTED).sum() >= 2


@pytest.mark.parametrize(("is_given", "version"), [(True, 1), (False, 2)])
def test_a_first_version_network_learns_on_if_given_and_is_replaced_if_the_jobs_own(
    voc2007, dinov2, detr, tmp_path, is_given, version
):
    stored = Path(__file__).parents[1] / "fixtures/format-1-every-object/detector.safetensors"
    data = f"dataset.path={copy_sample(voc2007, tmp_path / 'data', 1)}"
    keys = BRIEF, "detector.precision=float32", *[f"detector.checkpoint={stored}"] * is_given
    detector = LearningDetector(methods_of(data, *keys).detector, None, seed=0)
    detector.go_on_from(stored, boxes=0)
    detector.observe(0, np.array([[9.0, 9, 99, 99]]), np.zeros(1, int), np.ones((1, 4), bool))
    detector._min_images = 0
    assert read_checkpoint(detector.finish(), "fewshot").tensors["network.version"] == version
    assert len(detector.propose(0).boxes)


def test_images_that_the_network_was_pretrained_on_are_counted(shapes):
    detector = methods_of(*shapes).detector
    assert len(detector._pretrained.training_images) > 5000
    assert detector.note_training_images() == []
    detector._pretrained.training_images.extend(map(detector.image_digest, (0, 1)))
    assert "pretrained on 2 of these 21 images" in detector.note_training_images()[0]


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("dataset.path=null", "needs images and their true boxes"),
        ("methods=[IAD,guess]", "draw-all"),
        ("methods=[IAD-Auto]", "auto_accept.precision"),
        ("detector=weak", "starts from class names alone"),
        ("scan_seconds=-1", "scan_seconds"),
        ("glance_seconds=0", "glance_seconds"),
        ("annotator.review_error=30", "annotator.review_error"),
        ("questions=[review,click]", "a list with draw"),
    ],
)
def test_bad_settings_are_refused(override, message):
    with pytest.raises(IadError, match=message):
        load_settings(["dataset.path=x", override], "every_object")


def test_refits_are_frequent_at_first_and_do_not_depend_on_the_jobs_size():
    assert batch_sizes(12) == [1, 1, 1, 2, 3, 4]
    assert batch_sizes(100_000)[:12] == batch_sizes(1000)[:12]
    assert (sum(batch_sizes(100_000)), max(batch_sizes(100_000))) == (100_000, 1000)


def test_detections_that_seem_misread_are_told_of(root, dinov2, detr, tmp_path):
    truth = write_shapes(tmp_path / "one", 1)
    boxes = json.loads(truth.read_text())["annotations"]
    found = write(tmp_path / "found.json", json.dumps([box | {"score": 0.9} for box in boxes]))
    keys = "detector=file", f"detector.path={found}", "detector.boxes=cxcywh"
    methods = methods_of(f"dataset.path={truth}", *keys)
    methods.work("IAD")
    assert "Set detector.boxes=xywh." in " ".join(methods.notes)
