import errno
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from iad_cli import IadError
from iad_cli.storage.cache import Cache
from tests.generated import experiment, write


@pytest.fixture
def fetch(tmp_path):
    def run(build=None):
        def default(folder):
            run.builds += 1
            time.sleep(0.05)
            write(folder / "result", "whole")

        return Cache(tmp_path / "cache").fetch(
            "detect", ["inputs"], "a [red] test", build or default
        )

    run.builds = 0
    return run


def test_jobs_that_want_one_entry_build_it_once(fetch):
    with ThreadPoolExecutor(6) as pool:
        entries = set(pool.map(lambda _: fetch(), range(6)))
    assert (len(entries), fetch.builds) == (1, 1)


@pytest.mark.parametrize("name", ["result", "manifest.json"])
@pytest.mark.parametrize("damage", [Path.unlink, lambda file: file.write_text("wh0le")])
def test_a_damaged_entry_is_built_again(fetch, name, damage):
    damage(fetch() / name)
    assert (fetch() / "result").read_text() == "whole"
    assert fetch.builds == 2


def test_a_failed_build_leaves_nothing(fetch, tmp_path):
    def fill_the_disk(folder):
        write(folder / "result", "wh")
        raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.raises(IadError, match="No space left"):
        fetch(fill_the_disk)
    assert not list((tmp_path / "cache/detect").glob("*/"))


@pytest.mark.parametrize(
    "change",
    ["alpha=0.5", "seed=1", "folds=4", "series.nms=0.3", "draw_seconds=9", "verify_seconds=1",
     "prob.steps=1", "prob.classifier=logistic", "rl.epsilon=0.9", "detector.classes.cat=dog"],
)  # fmt: skip
def test_a_changed_setting_is_never_served_from_the_cache(case, tmp_path, change):
    before = experiment(*case).results
    after = experiment(*case, change).results
    assert after.equals(experiment(*case, change, f"cache_dir={tmp_path / 'empty'}").results)
    assert not after.seconds_per_box.equals(before.seconds_per_box)


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [("truth/000003.xml", "<xmax>", "<xmax>1"), ("found/comp4_det_test_cat.txt", " 0.9", " 0.0")],
)
def test_a_changed_file_is_never_served_from_the_cache(case, tmp_path, name, old, new):
    file, before = tmp_path / name, experiment(*case).detection.table.iou
    stamp = file.stat().st_mtime_ns
    file.write_text(file.read_text().replace(old, new))
    os.utime(file, ns=(stamp, stamp))
    assert experiment(*case).detection.table.iou.tolist() != before.tolist()


def test_entries_are_listed_and_cleared_but_not_a_users_files(iad, iad_ok, case, fetch, tmp_path):
    key = fetch().name[:8]
    iad_ok("featurize", *case)
    own = write(tmp_path / "cache/detect/notes/keep.txt", "mine")
    listed = iad_ok("cache")
    assert all(part in listed for part in (key, "a [red] test", "featurize", "3 entries"))
    assert "Cleared 1 entries" in iad_ok("cache", "clear", key)
    assert "none of: boxes" in iad("cache", "clear", "everything")[1]
    assert "Cleared 0 entries" in iad_ok("cache", "clear", "cache_dir=elsewhere")
    assert "Cleared 1 entries" in iad_ok("cache", "clear", "featurize")
    assert "Cleared 1 entries" in iad_ok("cache", "clear")
    assert own.exists()


def test_an_entry_that_is_being_built_is_not_cleared(iad_ok, fetch):
    started, cleared = threading.Event(), threading.Event()

    def build(folder):
        started.set()
        cleared.wait(30)
        write(folder / "result", "whole")

    with ThreadPoolExecutor(1) as pool:
        entry = pool.submit(fetch, build)
        started.wait(30)
        assert "Left 1" in iad_ok("cache", "clear")
        cleared.set()
    assert (entry.result() / "result").exists()


def test_changed_code_is_never_served_from_the_cache(fetch, monkeypatch):
    before = fetch()
    monkeypatch.setattr("iad_cli.storage.cache.digest_source", lambda module: "edited")
    assert (fetch() != before, fetch.builds) == (True, 2)
