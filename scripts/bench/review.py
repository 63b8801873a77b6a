"""Time the start, the status and the review with a million boxes, beside a release of format 3.

    .venv/bin/python -m scripts.bench.review e400504

The data is generated: five annotators have drawn 20 boxes of 10 classes in each of 50,000 images.
The release makes the campaign, and this checkout then upgrades it. Before each request somebody
gives another answer. The baseline of the routes is a static file.
"""

import json
import os
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np
from PIL import Image

from iad_cli.campaign.log.store import open_store
from scripts.bench.measure import machine
from scripts.bench.release import install
from scripts.trials.simulated_client import Client, serving

IMAGES, EACH, CLASSES, PEOPLE, REPEATS = 50_000, 20, 10, 5, 20
ROUTES = (
    "static/style.css",
    "status",
    "gallery",
    "gallery?whole=true",
    "gallery?label=3&annotator=2&source=drawn",
    "gallery?page=5000",
    "images/777",
)


def campaign(python: str, *arguments: object) -> float:
    """Run a command of `iad campaign`, and return its seconds."""
    began = time.perf_counter()
    command = [python, "-m", "iad_cli", "campaign", *map(str, arguments)]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - began


def generate(python: str) -> None:
    """Make the campaign `job` with a release, and fill its log."""
    Path("images").mkdir()
    generator = np.random.default_rng(0)
    for number in range(IMAGES + 100):
        pixels = generator.integers(0, 256, (12, 16), np.uint8)
        Image.fromarray(pixels).resize((640, 480), Image.Resampling.NEAREST).save(
            f"images/{number}.jpg"
        )
    given = "--images=images", f"--objects={','.join('abcdefghij'[:CLASSES])}"
    campaign(python, "init", "job", *given, "detector.model=./none")
    campaign(python, "add", "job", *range(PEOPLE))
    events: list[dict[str, object]] = []
    for image in range(IMAGES):
        position, person = divmod(image, PEOPLE)
        place = {"annotator": person + 1, "item": image, "position": position, "kind": "complete"}
        corners, answer = generator.uniform(0, 400, (EACH, 2)), {"event": "answer", **place}
        boxes = np.c_[corners, corners + generator.uniform(20, 80, (EACH, 2))].round(1).tolist()
        events.append(
            {"event": "lease", "annotator": person + 1, "purpose": "open", "items": [image]}
        )
        for box, label in zip(boxes, generator.integers(CLASSES, size=EACH).tolist(), strict=True):
            events.append(
                answer | {"answer": "box", "box": box, "seconds": 7, "ends": False, "label": label}
            )
        events.append(answer | {"answer": "done", "box": None, "seconds": 2, "ends": True})
    with closing(sqlite3.connect("job/campaign.sqlite")) as database, database:
        database.executemany(
            "INSERT INTO log (event) VALUES (?)", ([json.dumps(e)] for e in events)
        )


def time_opening(name: str, python: str) -> None:
    starts = []
    for _ in range(3):
        began = time.perf_counter()
        with serving(Path("job"), python=python) as port:
            Client(port).request("static/style.css")
            starts.append(time.perf_counter() - began)
    statuses = [campaign(python, "status", "job") for _ in range(3)]
    print(f"{name}, {np.median(starts):.2f}, {np.median(statuses):.2f}", flush=True)


def main(release: str) -> None:
    generate(old := install(release, Path.cwd() / "release"))
    print(f"{machine()}\nversion, median seconds until the server answers, and for `status`")
    time_opening(release, old)
    upgrade, first = (
        campaign(sys.executable, *c) for c in (["add", "job", "newest"], ["status", "job"])
    )
    time_opening("this checkout", sys.executable)
    print(f"Once: the upgrade took {upgrade:.0f} s, and the first `status` {first:.0f} s.")
    time_routes()


def time_routes() -> None:
    with open_store(Path("job")) as store:
        link = f"/o/{store.owner_token()}/"
    with serving(Path("job")) as port:
        owner, annotator = Client(port, link), Client.join(port, "newcomer")
        print("route, median ms, slowest")
        for route in ROUTES:
            times = []
            for _ in range(REPEATS):
                reply = {"answer": "box", "box": [1, 1, 50, 50], "class": "a", "seconds": 7}
                annotator.post("answer", reply | {"question": annotator.post("question")["id"]})
                began = time.perf_counter()
                assert owner.request(route)[0] == 200
                times.append(1000 * (time.perf_counter() - began))
            print(f"{route}, {np.median(times):.1f}, {max(times):.1f}", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        os.chdir(temporary)
        main(sys.argv[1])
