"""Shards, launchers and faults, with real processes."""

import resource
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from tests.generated import copy_sample, experiment

IAD = [sys.executable, "-m", "iad_cli"]


def entries(cache, stage):
    """Return when each whole entry was made."""
    files = Path(cache, stage).glob("?" * 32 + "/manifest.json")
    return {file.parent.name: file.stat().st_mtime_ns for file in files}


@pytest.fixture
def pixels(request, voc2007, detr, dinov2, tmp_path):
    sample = copy_sample(voc2007, tmp_path / "sample", getattr(request, "param", 4))
    quick = {
        "strong": ["detector.short_side=160"],
        "weak": ["detector.grid=8", "detector.steps=20"],
    }
    return lambda name: [f"dataset.path={sample}", f"detector={name}", *quick[name]]


@pytest.mark.parametrize(("detector", "stage"), [("strong", "boxes"), ("weak", "features")])
def test_sharded_detection_equals_unsharded(iad_ok, pixels, detector, stage):
    iad_ok("detect", *pixels(detector), "cache_dir=whole", "hydra.run.dir=a")
    iad_ok("detect", "-m", *pixels(detector), "shards=3", "shard=range(3)", "cache_dir=parts")
    made = entries("parts", stage)
    iad_ok("detect", *pixels(detector), "cache_dir=parts", "hydra.run.dir=b")
    assert (len(made), entries("parts", stage)) == (4, made)
    assert Path("a/proposals.parquet").read_bytes() == Path("b/proposals.parquet").read_bytes()


@pytest.mark.parametrize("pixels", [8], indirect=True)
def test_detection_resumes_after_a_kill(iad_ok, pixels):
    arguments = ["detect", *pixels("strong"), "cache_dir=killed", "hydra.run.dir=a"]
    with subprocess.Popen([*IAD, *arguments]) as process:
        while len(entries("killed", "boxes")) < 3 and process.poll() is None:
            time.sleep(0.005)
        process.kill()
    before = entries("killed", "boxes")
    assert 3 <= len(before) < 8

    iad_ok(*arguments)
    assert before.items() <= entries("killed", "boxes").items()
    iad_ok("detect", *pixels("strong"), "cache_dir=whole", "hydra.run.dir=b")
    assert Path("a/proposals.parquet").read_bytes() == Path("b/proposals.parquet").read_bytes()


@pytest.mark.parametrize(("detector", "stage"), [("strong", "boxes"), ("weak", "features")])
def test_an_unreadable_image_is_reported_and_costs_no_other_work(pixels, tmp_path, detector, stage):
    file = tmp_path / "sample" / "000032.jpg"
    photo = file.read_bytes()
    file.write_bytes(photo[:2000])
    table = experiment(*pixels(detector)).detection.table
    assert "000032.jpg cannot be read" in table.notes[0]
    assert ((np.diff(table.proposals.offsets) > 0) == (table.pairs.image > 0)).all()

    before = entries(tmp_path / "cache", stage)
    file.write_bytes(photo)
    assert experiment(*pixels(detector)).detection.table.notes == ()
    assert len(entries(tmp_path / "cache", stage).items() - before.items()) == 1


def test_the_strong_detector_serves_other_class_names(pixels, tmp_path):
    plain = experiment(*pixels("strong")).detection.table
    for file in (tmp_path / "sample").glob("*.xml"):
        file.write_text(file.read_text().replace(">aeroplane<", ">aeronef<"))
    mapped = experiment(*pixels("strong"), "detector.classes.aeronef=airplane").detection.table
    assert (mapped.pairs.classes[0], mapped.iou.tolist()) == ("aeronef", plain.iou.tolist())


@pytest.mark.parametrize(
    "launcher",
    [["hydra/launcher=joblib", "hydra.launcher.n_jobs=2"], ["hydra/launcher=submitit_local"]],
)
def test_a_launchers_sweep_equals_the_serial_one(iad_ok, case, launcher):
    sweep = ["simulate-dialogs", "-m", *case, "alpha=0.5,0.7"]
    iad_ok(*sweep, "cache_dir=serial", "hydra.sweep.dir=a")
    subprocess.run([*IAD, *sweep, *launcher, "cache_dir=shared", "hydra.sweep.dir=b"], check=True)
    for job in "01":
        assert (
            Path("a", job, "results.csv").read_bytes() == Path("b", job, "results.csv").read_bytes()
        )


@pytest.mark.parametrize("cached", [False, True])
def test_a_full_disk_leaves_no_half_written_result(iad_ok, case, tmp_path, cached):
    """A limit on file size makes a write fail half way, as a full disk does."""
    arguments = ["simulate-dialogs", *case, "strategies=fixed", "folds=30", "hydra.run.dir=out"]
    iad_ok(*arguments, "seed=1", "cache_dir=earlier")
    if cached:
        experiment(*arguments[1:-1]).results  # noqa: B018
    earlier = {file: file.read_bytes() for file in Path("out").glob("*.*") if file.is_file()}

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (6000, 6000))

    ended = subprocess.run([*IAD, *arguments], preexec_fn=limit, capture_output=True, text=True)
    assert ended.returncode == 1
    assert ended.stderr.splitlines()[-1].startswith("Error: Cannot write")
    assert {f: f.read_bytes() for f in Path("out").glob("*.*") if f.is_file()} == earlier
    assert not list(tmp_path.rglob("*.partial"))
    iad_ok(*arguments)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "shards=2", "shard=0"], "shard is for `iad detect`"),
        (["detect", "shard=1"], "below shards, which is 1"),
        (["detect", "shard=0"], "shard needs images"),
    ],
)
def test_a_misplaced_shard_is_refused(iad, arguments, message):
    code, output = iad(*arguments)
    assert (code, message in output) == (1, True)
