"""Time the owner's status and review with a million boxes.

    .venv/bin/python -m scripts.bench.review

The data is generated: five annotators have drawn 20 boxes of 10 classes in each of 50,000 images.
Before each request somebody gives another answer. The baseline is a static file.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

from iad_cli.campaign.log.events import Answer, Event, Lease
from iad_cli.campaign.log.store import open_store
from scripts.bench.measure import machine
from scripts.trials.simulated_client import Client, serving

IMAGES, EACH, CLASSES, PEOPLE, REPEATS = 50_000, 20, 10, 5, 20
IAD = sys.executable, "-m", "iad_cli", "campaign"
ROUTES = (
    "static/style.css",
    "status",
    "gallery",
    "gallery?whole=true",
    "gallery?label=3&annotator=2&source=drawn",
    "gallery?page=5000",
    "images/777",
)


def generate(scratch: Path) -> str:
    """Make the campaign `job`, and return the owner's link."""
    (scratch / "images").mkdir()
    Image.new("RGB", (640, 480)).save(scratch / "one.jpg")
    for number in range(IMAGES + 100):
        (scratch / "images" / f"{number}.jpg").symlink_to(scratch / "one.jpg")
    given = f"--images={scratch}/images", f"--objects={','.join('abcdefghij'[:CLASSES])}"
    subprocess.run(
        [*IAD, "init", scratch / "job", *given, f"detector.model={scratch}/none"], check=True
    )

    generator, events = np.random.default_rng(0), list[Event]()
    for image in range(IMAGES):
        position, person = divmod(image, PEOPLE)
        place, corners = (person + 1, image, position), generator.uniform(0, 400, (EACH, 2))
        boxes = np.c_[corners, corners + generator.uniform(20, 80, (EACH, 2))].round(1).tolist()
        events.append(Lease(person + 1, "open", [image]))
        for box, label in zip(boxes, generator.integers(CLASSES, size=EACH).tolist(), strict=True):
            events.append(Answer(*place, "complete", "box", tuple(box), 7, False, label))
        events.append(Answer(*place, "complete", "done", None, 2, True))
    with open_store(scratch / "job") as store:
        for person in range(PEOPLE):
            store.enrol(str(person))
        store.append(events, 0, None)
        return f"/o/{store.owner_token()}/"


def main(scratch: Path) -> None:
    link = generate(scratch)
    print(machine())
    began = time.perf_counter()
    with serving(scratch / "job") as port:
        print(f"the server starts in {time.perf_counter() - began:.1f} s")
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
    began = time.perf_counter()
    subprocess.run([*IAD, "status", scratch / "job"], check=True, capture_output=True)
    print(f"`iad campaign status`, which reads the whole log: {time.perf_counter() - began:.1f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
