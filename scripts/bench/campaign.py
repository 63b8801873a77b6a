"""Time from an answer to the next question, on loopback, with 100,000 pairs and 20 clients.

    .venv/bin/python -m scripts.bench.campaign

The data is generated. The clients share the machine with the server, and fetch their pictures.
The baseline is a request for a static file. The run ends when the agent has learnt twice.
"""

import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from iad_cli.jobs.pairs.model_store import MODEL
from iad_cli.storage.tensors import read_header
from scripts.bench.measure import machine
from scripts.trials.kills import NOBODY_PAUSED
from scripts.trials.simulated_client import Client, serving

IMAGES, CLASSES, PROPOSALS, CLIENTS = 5000, 20, 10, 20
PAUSES = 0.2, 0
"""A client's mean seconds of thought: a ninth of a person's, and none."""
IAD = sys.executable, "-m", "iad_cli", "campaign"


def generate(folder: Path) -> None:
    generator = np.random.default_rng(0)
    (folder / "images").mkdir()
    noise = Image.fromarray(generator.integers(255, size=(75, 100, 3), dtype=np.uint8))
    noise.resize((500, 375)).save(folder / "one.jpg")
    for number in range(IMAGES):
        (folder / "images" / f"{number}.jpg").symlink_to(folder / "one.jpg")
    image, label, _ = np.indices((IMAGES, CLASSES, PROPOSALS)).reshape(3, -1)
    found = pd.DataFrame(generator.integers(10, 180, (len(image), 4)), columns=list("xywh"))
    found = found.assign(image=image, label=label, score=generator.random(len(image)))
    found.to_csv(folder / "found.csv", index=False)
    found[["image", "label"]].drop_duplicates().to_csv(folder / "labels.csv", index=False)


def stage(folder: Path) -> int:
    return read_header(folder / MODEL)["stage"] if (folder / MODEL).exists() else 0


def annotate(port: int, number: int, pause: float, folder: Path) -> dict[str, list[float]]:
    client, generator = Client.join(port, str(number)), np.random.default_rng(number)
    question, times, loaded = client.post("question"), defaultdict(list), set[str]()
    while question["kind"] not in ("wait", "done") and (learnt := stage(folder)) < 2:
        for address in set(question["preload"]) - loaded if pause else ():
            loaded.add(address)
            client.request(address)
        time.sleep(generator.exponential(pause))
        answer = "box" if question["kind"] == "draw" else generator.choice(["yes", "no"])
        reply = {"question": question["id"], "answer": answer, "box": [9, 9, 99, 99], "seconds": 2}
        start = time.perf_counter()
        question = client.post("answer", reply)
        seconds = time.perf_counter() - start
        learning = question["progress"]["done"] >= (learnt + 1) * IMAGES * CLASSES / 32
        times["while learning" if learning else "otherwise"].append(seconds)
        if generator.random() < 0.1:
            start = time.perf_counter()
            client.request("static/style.css")
            times["baseline"].append(time.perf_counter() - start)
    return times


def main(scratch: Path) -> None:
    generate(scratch)
    files = {"images": "images", "labels": "labels.csv", "detections": "found.csv"}
    flags = [f"--{flag}={scratch / name}" for flag, name in files.items()]
    flags.append(NOBODY_PAUSED)  # as the answers are random
    print(machine())
    print("pause, requests, count, median ms, 95th percentile")
    for pause in PAUSES:
        folder = scratch / str(pause)
        subprocess.run([*IAD, "init", folder, *flags], check=True, stdout=subprocess.DEVNULL)
        with serving(folder) as port, ThreadPoolExecutor(CLIENTS) as pool:
            jobs = [pool.submit(annotate, port, n, pause, folder) for n in range(CLIENTS)]
            results = [job.result() for job in jobs]
        for name in ("otherwise", "while learning", "baseline"):
            times = 1000 * np.concatenate([result[name] for result in results])
            print(pause, name, len(times), *np.percentile(times, [50, 95]).round(1), sep=", ")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
