"""How soon an every-object campaign starts, how quickly it answers, and how smooth its page is.

    .venv/bin/python -m scripts.bench.objects TRUTH IMAGES

The job has 10,000 images, which are links to the given ones, and an empty cache. A simulated
annotator thinks for 20 ms, so the learner never rests. The baselines are `iad --help`, a static
file from the same server, and the same page with no box. It needs Chromium.
"""

import json
import shutil
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright

from iad_cli.campaign.review.learner_report import REPORT
from iad_cli.core.records import Dataset
from iad_cli.datasets.load import DatasetSettings, load_dataset
from scripts.bench.measure import machine
from scripts.trials.simulated_client import Client, Simulated, serving

IMAGES, SECONDS, THOUGHT, BOXES = 10_000, 90, 0.02, 500
IAD = sys.executable, "-m", "iad_cli"
FRAMES = """async () => {
    const stage = document.querySelector("#stage"), times = [];
    for (let frame = 0; frame < 240; frame++) {
        const deltaY = frame % 80 < 40 ? -30 : 30, at = {clientX: 300 + frame, clientY: 400};
        stage.dispatchEvent(new WheelEvent("wheel", {deltaY, ...at, bubbles: true}));
        times.push(await new Promise(requestAnimationFrame));
    }
    return times;
}"""


def link_images(truth: Dataset, folder: Path) -> None:
    assert truth.images.folder
    for number in range(IMAGES):
        copy, image = divmod(number, len(truth.images.names))
        (folder / str(copy)).mkdir(parents=True, exist_ok=True)
        name = truth.images.names[image]
        (folder / str(copy) / name).symlink_to((truth.images.folder / name).resolve())


def time_answers(client: Client, annotator: Simulated, job: Path) -> None:
    times, question, end = defaultdict(list), client.post("question"), time.monotonic() + SECONDS
    while time.monotonic() < end:
        time.sleep(THOUGHT)
        reply, activity = annotator(question), json.loads((job / REPORT).read_text())["activity"]
        began = time.perf_counter()
        question = client.post("answer", reply)
        middle = time.perf_counter()
        client.request("static/style.css")
        times["baseline"].append(time.perf_counter() - middle)
        times[f"next question, while the learner is {activity.split()[0]}"].append(middle - began)
    print("requests, count, median ms, 95th percentile")
    for name, seconds in sorted(times.items()):
        print(name, len(seconds), *(1000 * np.percentile(seconds, [50, 95])).round(1), sep=", ")


def time_frames(port: int, name: str) -> None:
    """Zoom to and fro with the wheel, before and after the boxes are drawn."""
    client, generator = Client.join(port, "drawer"), np.random.default_rng(0)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        for count in (0, BOXES):
            question = client.post("question")
            for corner in generator.uniform(0, 0.95, (count, 2)):
                box = (np.r_[corner, corner + 0.05] * np.tile(question["size"], 2)).tolist()
                reply = {"answer": "box", "box": box, "class": name, "seconds": 1}
                question = client.post("answer", reply | {"question": question["id"]})
            page.goto(f"http://127.0.0.1:{port}{client.link}")
            page.wait_for_selector("[data-question]")
            page.keyboard.press("Escape")
            frames = np.percentile(np.diff(page.evaluate(FRAMES)), [50, 95]).round(1)
            print(f"a frame with {count} boxes, median and 95th percentile ms", *frames, sep=", ")


def main(path: str, images: str, scratch: Path) -> None:
    truth, job = load_dataset(DatasetSettings(path, images=images)), scratch / "job"
    link_images(truth, scratch / "images")
    print(machine())
    began = time.perf_counter()
    subprocess.run([*IAD, "--help"], check=True, capture_output=True)
    print(f"iad --help: {time.perf_counter() - began:.2f} s")

    init, classes = (*IAD, "campaign", "init"), f"--objects={','.join(truth.classes)}"
    began = time.perf_counter()
    subprocess.run(
        [*init, job, f"--images={scratch}/images", classes, f"cache_dir={scratch}/cache"],
        check=True,
    )
    with serving(job) as port:
        client = Client.join(port, "simulated")
        assert client.request(client.post("question")["picture"])[0] == 200
        print(f"from init to the first picture: {time.perf_counter() - began:.2f} s")
        time_answers(client, Simulated(truth, 0.7), job)

    no_model = f"detector.model={scratch}/none"  # so that the browser has the cores
    subprocess.run([*init, scratch / "page", f"--images={images}", classes, no_model], check=True)
    with serving(scratch / "page") as port:
        time_frames(port, truth.classes[0])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(sys.argv[1], sys.argv[2], Path(temporary))
