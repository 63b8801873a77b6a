"""`iad retrain` on real sample images, at a small size."""

import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

from iad_cli import IadError, load_dataset
from iad_cli.config import load_settings
from tests.end_to_end.test_scale_out import entries
from tests.generated import copy_sample, experiment

QUICK = (
    "detector.grid=12 detector.steps=60 detector.refiner_steps=20 detector.width=8"
    " prob.classifier=logistic retrain.batches=[25,25,50] retrain.rounds=2"
)


@pytest.fixture(scope="module")
def sample(voc2007, dinov2, tmp_path_factory):
    """24 images to annotate, and 6 to test on."""
    root = tmp_path_factory.mktemp("retrain")
    copy_sample(voc2007, root / "data", 30)
    (root / "test").mkdir()
    for file in sorted((root / "data").iterdir())[-12:]:
        shutil.move(file, root / "test")
    return root


@pytest.fixture
def small(sample):
    return [f"dataset.path={sample / 'data'}", f"cache_dir={sample / 'cache'}", *QUICK.split()]


def test_a_run_writes_its_rows_boxes_scores_and_figure(iad_ok, small, sample):
    iad_ok("retrain", *small, f"test.path={sample / 'test'}", "hydra.run.dir=run")
    results = pd.read_csv("run/results.csv")
    assert ",".join(results) == (
        "method,seed,alpha,batch,episodes,annotated,seconds,seconds_per_box,drawn_fraction,"
        "mean_iou,X,V,VX,VV,other"
    )
    truth = load_dataset(sample / "data").to_frame()
    pairs = set(zip(truth.image, truth["class"], strict=True))
    totals = results.groupby("method", sort=False).annotated.sum().to_dict()
    assert totals == dict.fromkeys(["IAD-Prob", "V-hor", "X"], len(pairs))
    assert results.loc[0, ["seconds_per_box", "drawn_fraction", "X"]].tolist() == [7, 1, 1]
    assert results[results.annotated > 0].loc[:, "X":].sum(axis=1).tolist() == pytest.approx(
        [1] * (results.annotated > 0).sum(), abs=1e-5
    )

    coco, voc = (load_dataset(f"run/boxes/{name}").to_frame() for name in ("v-hor.json", "v-hor"))
    assert sorted(zip(coco.image, coco["class"], strict=True)) == sorted(pairs)
    assert np.allclose(coco.loc[:, "x0":"y1"], voc.loc[:, "x0":"y1"], atol=0.001)
    scores = pd.read_csv("run/map.csv").set_index("boxes")["map"]
    assert list(scores.index) == ["IAD-Prob", "one true box a pair", "all true boxes"]
    summary = pd.read_csv("run/retraining.csv").set_index("method")
    assert summary.map_over_all_true["IAD-Prob"] == pytest.approx(
        scores.iloc[0] / scores.iloc[2], abs=0.001
    )
    assert json.loads(Path("run/run.json").read_text())["kind"] == "retraining"
    assert Path("run/figure3.png").stat().st_size

    reuse = *small[:2], "detector=light", "detector.checkpoint=run/detector.safetensors"
    assert experiment(*reuse).detection.table.first_accepted(0.3).any()
    with pytest.raises(IadError, match="is for detector=light, not detector=fasterrcnn"):
        experiment(*reuse, "detector=fasterrcnn").detection  # noqa: B018


def test_a_sweep_pools_its_seeds_and_a_fixed_strategy_runs_vertically(iad_ok, small):
    printed = iad_ok(
        "retrain", "-m", *small, "retrain.methods=[V*D,X]", "seed=0,1", "hydra.sweep.dir=sweep"
    )
    assert "no test set" in printed
    rows = pd.concat(map(pd.read_csv, Path("sweep").glob("*/results.csv"))).query("method != 'X'")
    summary = pd.read_csv("sweep/retraining.csv")
    assert summary.method.tolist() == ["V*D", "X"]
    expected = rows.seconds.sum() / rows.annotated.sum()
    assert summary.seconds_per_box.tolist() == pytest.approx([expected, 7], abs=0.0001)


def test_a_killed_run_resumes_at_its_last_batch(iad_ok, small, sample):
    iad_ok("retrain", *small, "retrain.methods=[IAD-Prob]", "hydra.run.dir=whole")
    shutil.copytree(sample / "cache", "killed", ignore=shutil.ignore_patterns("train-*", "boxes"))
    arguments = ["retrain", *small, "retrain.methods=[IAD-Prob]", "cache_dir=killed"]
    with subprocess.Popen([sys.executable, "-m", "iad_cli", *arguments]) as process:
        while not entries("killed", "train-detector") and process.poll() is None:
            time.sleep(0.005)
        process.kill()
    before = entries("killed", "train-detector")
    iad_ok(*arguments, "hydra.run.dir=resumed")
    assert before.items() < entries("killed", "train-detector").items()
    assert len(before) == 1
    for name in ("results.csv", "boxes/iad-prob.json"):
        assert Path("resumed", name).read_bytes() == Path("whole", name).read_bytes()


def test_a_cached_detector_keeps_its_encoder_where_a_new_one_differs(
    iad_ok, small, sample, monkeypatch
):
    arguments = "retrain", *small, "retrain.methods=[V1D]"
    iad_ok(*arguments, "hydra.run.dir=here")
    shutil.copytree(sample / "cache", "moved", ignore=shutil.ignore_patterns("views", "boxes"))
    eigh = torch.linalg.eigh  # the signs of its vectors are arbitrary
    monkeypatch.setattr(torch.linalg, "eigh", lambda matrix: (eigh(matrix)[0], -eigh(matrix)[1]))
    iad_ok(*arguments, "cache_dir=moved", "hydra.run.dir=there")
    assert Path("there/boxes/v1d.json").read_bytes() == Path("here/boxes/v1d.json").read_bytes()


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("retrain.switch_to=light", "trained afresh"),
        ("scenario=strong_fast", "weak_fast or weak_slow"),
        ("retrain.methods=[best]", "Choose from: V-hor, X, D, V1D"),
        ("retrain.methods=[lower bound]", "a bound holds for one detector"),
        ("retrain.batches=[0.5,0.5]", "sum to 100"),
        ("retrain.round=3", "Did you mean retrain.rounds?"),
        ("folds=3", "There is no key 'folds'"),
        ("seed=1", "Set dataset.path"),
    ],
)
def test_a_slip_gets_a_short_message(iad, override, message):
    code, output = iad("retrain", override)
    assert code == 1
    assert message in output


def test_a_test_set_with_training_images_is_refused(iad, small, sample):
    assert "shares images" in iad("retrain", *small, f"test.path={sample / 'data'}")[1]


def test_iad_plus_retrains_with_a_noisy_annotator(iad_ok, small):
    keys = "annotator=noisy", "retrain.methods=[IAD-Plus]", "plus.steps=60", "device=cpu"
    iad_ok("retrain", *small, *keys, "hydra.run.dir=run")
    results = pd.read_csv("run/results.csv")
    assert (results.method.tolist(), results.drawn_fraction[0]) == (["IAD-Plus"] * 3, 1)
    assert results.mean_iou[0] == pytest.approx(0.88, abs=0.05)
    assert results.seconds_per_box[0] != 7


def test_a_trained_detector_can_take_over_from_a_file(iad_ok, small, sample, monkeypatch):
    truth = load_dataset(sample / "data").to_frame()
    truth.assign(score=1).drop(columns=["width", "height"]).to_csv("found.csv", index=False)
    monkeypatch.setattr(  # it has no keys, and would take minutes at its defaults
        "iad_cli.experiments.retraining.settings.detector_settings",
        lambda *_, **__: load_settings(small, "retrain").detector,
    )
    others = [key for key in small if not key.startswith("detector.")]
    keys = *others, "detector=file", "detector.path=found.csv", "retrain.methods=[V1D]"
    iad_ok("retrain", *keys, "hydra.run.dir=kept")
    iad_ok("retrain", *keys, "retrain.switch_to=light", "hydra.run.dir=switched")
    assert pd.read_csv("kept/results.csv").drawn_fraction.tolist() == [0, 0, 0]
    assert pd.read_csv("switched/results.csv").drawn_fraction.min() > 0
    assert [Path(run, "detector.safetensors").exists() for run in ("kept", "switched")] == [0, 1]
