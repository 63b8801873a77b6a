"""Measure the server's memory while eight clients look at images of 169 million pixels.

    .venv/bin/python -m scripts.bench.pictures [jpg|progressive|png]

The images are generated. Each client annotates two, and asks for each whole, for a window of all
of it, and for a window at full resolution. The baseline is the server before the first request.
"""

import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO
from pathlib import Path

import numpy as np
import psutil
from PIL import ExifTags, Image

from scripts.bench.measure import machine
from scripts.trials.simulated_client import Client, serving

CLIENTS, EACH, SIDE = 8, 2, 13_000
WINDOWS = [0, 0, SIDE, SIDE], [6000, 6000, 7500, 7000]


def generate(folder: Path, kind: str) -> None:
    """A progressive JPEG that lies on its side takes the most memory to show."""
    patches = np.random.default_rng(0).integers(0, 256, (200, 200, 3), np.uint8)
    image, exif = Image.fromarray(patches).resize((SIDE, SIDE)), Image.Exif()
    exif[ExifTags.Base.Orientation] = 6 if kind == "progressive" else 1
    first = folder / f"first.{'png' if kind == 'png' else 'jpg'}"
    is_hard = kind == "progressive"
    image.save(
        first, exif=exif, compress_level=1, progressive=is_hard, subsampling=0 if is_hard else 2
    )
    (folder / "photos").mkdir()
    for number in range(CLIENTS * EACH):
        (folder / "photos" / f"{number}{first.suffix}").symlink_to(first)


def annotate(client: Client) -> list[float]:
    """Return the seconds that each picture took."""
    seconds, question = [], client.post("question")
    client.connection.timeout = 600
    while question["kind"] == "complete":
        queries = ["", *("?" + "&".join(f"window={side}" for side in box) for box in WINDOWS)]
        for query in queries:
            client.connection.close()
            began, (code, content) = time.monotonic(), client.request(question["picture"] + query)
            assert code == 200, content
            Image.open(BytesIO(content)).load()
            seconds.append(time.monotonic() - began)
        question = client.post(
            "answer", {"question": question["id"], "answer": "done", "seconds": 1}
        )
    return seconds


def peak_gigabytes(process: psutil.Process) -> float:
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) * 1024 / 1e9


def main(kind: str = "jpg") -> None:
    with tempfile.TemporaryDirectory() as name:
        generate(folder := Path(name), kind)
        given = f"--images={folder}/photos", "--objects=thing", "campaign.check_share=0"
        init = sys.executable, "-m", "iad_cli", "campaign", "init", folder / "job"
        subprocess.run([*init, *given, f"cache_dir={folder}/cache"], check=True)
        with serving(folder / "job") as port, ThreadPoolExecutor(CLIENTS) as threads:
            (server,) = psutil.Process().children()
            idle = peak_gigabytes(server)
            clients = [Client.join(port, str(number)) for number in range(CLIENTS)]
            seconds = [each for own in threads.map(annotate, clients) for each in own]
            learner = sum(map(peak_gigabytes, server.children()))
            print(
                f"{kind}, on {machine()}: {len(seconds)} of {CLIENTS * EACH * 3} pictures, in"
                f" {np.median(seconds):.1f} s at the median and {max(seconds):.1f} s at most. The"
                f" server peaked at {peak_gigabytes(server):.2f} GB, from {idle:.2f} GB idle, and"
                f" the learner at {learner:.2f} GB."
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
