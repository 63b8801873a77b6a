"""A job lasts: its folder moves and changes, its server is stopped, and its disk fills."""

import json
import os
import resource
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from iad_cli.campaign.campaign import open_campaign
from iad_cli.campaign.log import schema
from iad_cli.campaign.queue.dispatcher import Dispatcher
from iad_cli.campaign.spec.files import fingerprint
from iad_cli.datasets.load import DatasetSettings, load_dataset
from scripts.trials.object_campaign import compare
from scripts.trials.simulated_client import Client, Simulated
from tests.campaign.answering import work
from tests.campaign.processes import learners_of, wait_for
from tests.campaign.tabs import hosting
from tests.generated import write, write_image

FIXTURES = Path(__file__).parents[1] / "fixtures"
IAD = sys.executable, "-m", "iad_cli", "campaign"


def test_a_half_done_job_moves_and_gains_photos_and_a_class(
    shapes, objects, dispatcher_of, iad, iad_ok, exported, status, tmp_path
):
    truth = shapes(40)
    Path("later").mkdir()
    for name in truth.images.names[20:]:
        Path("photos", name).rename(f"later/{name}")
    folder, exact = objects(classes="red"), Simulated(truth, 0.7)
    is_red = truth.objects.label == truth.classes.index("red")
    reds = Simulated(truth.with_objects(truth.objects.take(is_red)), 0.7)
    with open_campaign(folder) as campaign:
        campaign.store.enrol("first")
        work(Dispatcher(campaign), reds, lambda question: question["progress"]["done"] == 10)
    before = exported()

    Path("elsewhere").mkdir()
    for name in ("job", "photos"):
        shutil.copytree(name, f"elsewhere/{name}", copy_function=shutil.copyfile)
        shutil.rmtree(name)
    job = "elsewhere/job"
    assert "`iad campaign update --images FOLDER` finds them" in iad("campaign", "serve", job)[1]
    assert (
        "holds none of the campaign's images" in iad("campaign", "update", job, "--images=later")[1]
    )
    iad_ok("campaign", "update", job, "--images=elsewhere/photos")
    assert exported(job).equals(before)
    shutil.copytree("later", "elsewhere/photos", dirs_exist_ok=True)
    assert "New photos in the folder: 20 (020.png" in iad_ok("campaign", "status", job)
    assert "--objects lacks red" in iad("campaign", "update", job, "--objects=blue")[1]
    said = iad_ok("campaign", "update", job, "--objects=blue,red,never seen")
    assert ("New images: 20" in said, "asked about them: 10" in said) == (True, True)
    assert "Nothing has changed" in iad_ok("campaign", "update", job)
    assert (status(job)["finished"], status(job)["boxes"], list(status(job)["classes"])[:2]) == (
        0,
        len(before),
        ["red", "blue"],
    )

    asked = work(dispatcher_of(tmp_path / job), exact)
    assert sum(question["new_classes"] == ["blue", "never seen"] for question in asked) >= 10
    assert len(before.drop(columns="complete").merge(exported(job))) == len(before)
    iad_ok("campaign", "export", job, "--format=coco", "--to=out.json", "--no-detector")
    counts = compare(truth, load_dataset(DatasetSettings("out.json")), 0.99)
    assert counts == {"objects": 105, "boxes": 105, "matched": 105, "doubles": 0}


def test_a_campaign_of_version_1_moves_and_is_finished_with_a_backup_kept(
    truthful, iad_ok, dispatcher_of, exported, status, tmp_path
):
    stored = FIXTURES / "format-1-campaigns/boxes"
    folder = shutil.copytree(stored, tmp_path / "job")
    before = exported()
    assert (folder / "campaign.sqlite").read_bytes() == (stored / "campaign.sqlite").read_bytes()
    iad_ok("campaign", "update", "job", "--images=images")
    with (
        closing(sqlite3.connect(folder / "campaign.version-1.sqlite")) as backup,
        closing(sqlite3.connect(f"file:{stored}/campaign.sqlite?immutable=1", uri=True)) as old,
    ):
        assert list(backup.iterdump()) == list(old.iterdump())
    assert exported().equals(before)
    dispatcher = dispatcher_of(folder)
    for annotator in (*dispatcher.team.people, 1):
        work(dispatcher, truthful, annotator=annotator)
    assert (status()["done"], status()["folder"]["missing"]) == (True, [])
    assert len(before.drop(columns="complete").merge(exported())) == len(before)


def test_a_labelled_job_gains_photos_with_their_labels(
    boxes, iad, iad_ok, dispatcher_of, status, truthful
):
    folder = boxes()
    pairs = status()["pairs"]
    write_image(Path("images/new.jpg"), colour=9)
    assert "Give their classes with --labels" in iad_ok("campaign", "update", "job")
    write(Path("more.csv"), "image,class\nnew.jpg,bird\n")
    assert "lacks: bird" in iad("campaign", "update", "job", "--labels=more.csv")[1]
    write(Path("more.csv"), "image,class\n000001.jpg,dog\nnew.jpg,Dog\nnew.jpg,cat\n")
    assert "so they are drawn" in iad_ok("campaign", "update", "job", "--labels=more.csv")
    drawing = {"answer": "box", "box": [1, 1, 9, 9], "seconds": 7}
    work(dispatcher := dispatcher_of(folder), truthful, lambda q: q["image"] == "new.jpg")
    assert status()["boxes"] == pairs
    assert [q["image"] for q in work(dispatcher, lambda _: drawing)] == ["new.jpg"] * 2
    assert status()["boxes"] == pairs + 2


@pytest.mark.parametrize("form", ["voc", "yolo", "coco"])
def test_missing_and_replaced_images_are_said(shapes, objects, dispatcher_of, iad_ok, status, form):
    truth = shapes(4)
    work(dispatcher_of(objects()), Simulated(truth, 0.7))
    Path("photos/000.png").unlink()
    write_image(Path("photos/001.png"), (160, 120))
    said = iad_ok("campaign", "export", "job", f"--format={form}", "--to=out", "--no-detector")
    for part in ("1 (000.png). If they have moved", "replaced: 1 (001.png)", "Wrote 9 boxes"):
        assert part in said
    assert "taken out" in iad_ok("campaign", "update", "job")
    assert (status()["finished"], status()["folder"]["replaced"]) == (3, [])


def test_a_change_anywhere_in_a_small_file_and_at_the_ends_of_a_large_one_shows(tmp_path):
    for size, places in ((100_001, range(0, 100_001, 5000)), (3_000_000, (0, 2_999_999))):
        found = set()
        for place in places:
            (tmp_path / "file").write_bytes(bytes(place) + b"1" + bytes(size - place - 1))
            found.add(fingerprint(tmp_path / "file"))
        assert len(found) == len(places)


def finish(client, simulated):
    """Work as a page does, which skips what it cannot show."""
    question = client.post("question")
    while question["kind"] not in ("wait", "done", "stopped"):
        is_shown = "picture" not in question or client.request(question["picture"])[0] == 200
        client.request("answer", simulated(question) | ({} if is_shown else {"answer": "skip"}))
        question = client.post("question")
    return question


def test_pictures_that_cannot_be_read_wait_and_fail_nobody(boxes, truthful, status, iad_ok):
    folder = boxes("--controls=truth", "campaign.task_size=16", "retrain.batches=[100]")
    files = sorted(Path("images").iterdir())
    whole = files[0].read_bytes()
    with hosting(folder) as port:
        client = Client.join(port, "good")
        Path("images").rename("away")
        assert client.post("question").items() >= {"kind": "wait", "lacks_pictures": True}.items()
        Path("away").rename("images")
        files[0].unlink()
        files[1].write_bytes(whole[:300])
        assert finish(client, truthful)["kind"] == "wait"
        found = status()
        assert (found["skipped"], found["done"], found["annotators"][0]["tasks_failed"]) == (
            [],
            False,
            0,
        )
        assert (found["folder"]["missing"], found["folder"]["replaced"]) == (
            ["000000.jpg"],
            ["000001.jpg"],
        )
        for file in files[:2]:
            file.write_bytes(whole)
        wait_for(lambda: finish(client, truthful)["kind"] == "done")
    assert status()["boxes"] == status()["pairs"]


def test_an_image_that_never_could_be_read_is_told_and_can_be_given_up(
    shapes, objects, status, iad_ok
):
    exact = Simulated(shapes(3), 0.7)
    Path("photos/001.png").write_bytes(Path("photos/001.png").read_bytes()[:2000])
    with hosting(objects()) as port:
        assert finish(Client.join(port, "good"), exact)["kind"] == "wait"
        wait_for(lambda: status()["folder"]["unreadable"] == ["001.png"])
    assert "--skip-lost" in iad_ok("campaign", "status", "job")
    iad_ok("campaign", "update", "job", "--skip-lost")
    assert (status()["done"], status()["skipped"]) == (True, [{"image": "001.png"}])


@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
def test_a_signal_stops_the_server_cleanly(shapes, objects, iad, name):
    shapes(2)
    folder = objects()
    reset = lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL)  # noqa: E731
    with subprocess.Popen(
        [*IAD, "serve", folder, "--port=0"], stdout=subprocess.PIPE, preexec_fn=reset
    ) as server:
        client = Client.join(int(server.stdout.readline().rpartition(b":")[2]), "a")
        client.post(
            "answer", {"question": client.post("question")["id"], "answer": "done", "seconds": 1}
        )
        wait_for(lambda: learners_of(folder))
        server.send_signal(getattr(signal, name))
        assert server.wait() == 0
    assert learners_of(folder) == []
    assert [file.name for file in folder.glob("campaign*")] == ["campaign.sqlite"]


def test_the_learner_ends_quietly_if_no_server_reads_its_output(shapes, objects):
    shapes(2)
    command = sys.executable, "-m", "iad_cli.campaign.learning.process", objects(), "cpu"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*command, str(os.getpid())], **pipes) as learner:
        learner.stdout.close()
        assert (learner.stderr.read(), learner.wait()) == (b"", 0)


def test_a_full_disk_is_told_and_the_campaign_can_still_be_read(boxes, truthful, status):
    folder = boxes("campaign.strategy=D")
    with subprocess.Popen([*IAD, "serve", folder, "--port=0"], stdout=subprocess.PIPE) as server:
        client = Client.join(int(server.stdout.readline().rpartition(b":")[2]), "a")
        question = client.post("answer", truthful(client.post("question")))
        room = resource.prlimit(server.pid, resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
        code, content = client.request("answer", truthful(question))
        assert (code, "its disk is full" in json.loads(content)["detail"], status()["boxes"]) == (
            503,
            True,
            1,
        )
        resource.prlimit(server.pid, resource.RLIMIT_FSIZE, room)
        client.post("answer", truthful(question))
        server.kill()
    (folder / "campaign.sqlite-shm").unlink()

    def fill():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))

    found = subprocess.check_output([*IAD, "status", "job", "--json"], preexec_fn=fill)
    subprocess.run(
        [*IAD, "export", "job", "--format=csv", "--to=a.csv"],
        preexec_fn=fill,
        check=True,
        capture_output=True,
    )
    assert json.loads(found)["boxes"] == len(Path("a.csv").read_text().splitlines()) - 1 == 2


def test_a_file_that_is_cut_short_is_called_damaged(boxes, iad):
    file = boxes() / "campaign.sqlite"
    whole = file.read_bytes()
    for length in (0, 10, 100, 4096, 5000, len(whole) // 2, len(whole) - 4096, len(whole) - 1):
        file.write_bytes(whole[:length])
        for command in ("status", "serve"):
            code, output = iad("campaign", command, "job")
            assert (code, "is damaged" in output, "restore a backup" in output) == (1, True, True)
        assert file.read_bytes() == whole[:length]


def test_no_value_in_the_database_is_larger_than_a_part(boxes, monkeypatch, dispatcher_of):
    expected = dispatcher_of(boxes()).job.model.proposals.boxes
    Path("job").rename("whole")
    monkeypatch.setattr(schema, "PART_BYTES", 500)
    assert np.array_equal(dispatcher_of(boxes()).job.model.proposals.boxes, expected)
    with closing(sqlite3.connect("job/campaign.sqlite")) as database:
        assert database.execute("SELECT max(length(content)) FROM parts").fetchone() == (500,)


def test_kills_at_random_moments_lose_and_double_nothing(tmp_path):
    command = sys.executable, "-m", "scripts.trials.kills", "16"
    said = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert said.returncode == 0, said.stderr
    totals = json.loads(said.stdout.splitlines()[-1])
    assert (totals["kills"], totals["lost"], totals["doubled"], totals["acknowledged"] > 0) == (
        16,
        0,
        0,
        True,
    )
