import os
import subprocess
import sys
import time

import psutil
import pytest

from iad_cli.core.parallel import map_beside

SCRIPT = """
import os, sys, time
from pathlib import Path
from joblib.externals import loky
from iad_cli.core.parallel import map_beside

def work(item):
    if item == "worker":
        print("noise", flush=True)
        Path("pid.partial").write_text(str(os.getpid()))
        Path("pid.partial").rename("pid")
    time.sleep(float(sys.argv[1]))
    return item

loky.cpu_count = lambda: 2
print("start", flush=True)
print(*map_beside(work, ["worker", "parent"], wanted=True))
"""


@pytest.fixture(autouse=True)
def two_cores(monkeypatch):
    monkeypatch.setattr("joblib.externals.loky.cpu_count", lambda: 2)


def start_script(folder, seconds):
    (folder / "script.py").write_text(SCRIPT)
    command, pipe = [sys.executable, "script.py", str(seconds)], subprocess.PIPE
    env = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    return subprocess.Popen(command, cwd=folder, env=env, stdout=pipe, stderr=pipe, text=True)


def test_every_other_item_goes_to_a_second_process_that_then_ends():
    first, second, third = map_beside(lambda _: os.getpid(), range(3), wanted=True)
    assert first == third != second == os.getpid()
    assert not psutil.pid_exists(first)


def test_the_items_of_a_process_that_dies_are_done_here():
    here = os.getpid()
    doubled = map_beside(lambda n: 2 * n if os.getpid() == here else os._exit(1), [1, 2, 3], True)
    assert doubled == [2, 4, 6]


def test_a_script_without_a_main_guard_runs_once_and_the_worker_is_silent(tmp_path):
    assert start_script(tmp_path, 0).communicate(timeout=60) == ("start\nworker parent\n", "")


def test_a_killed_script_leaves_no_process_that_holds_its_pipes(tmp_path):
    script = start_script(tmp_path, 120)
    while not (tmp_path / "pid").exists() and script.poll() is None:
        time.sleep(0.05)
    script.kill()
    assert script.communicate(timeout=30)[0] == "start\n"


def test_results_keep_their_order_and_an_error_there_is_raised_here():
    assert map_beside(int, ["1", "2", "3"], wanted=True) == [1, 2, 3]
    with pytest.raises(ValueError, match="'one'"):
        map_beside(int, ["one", "2"], wanted=True)
