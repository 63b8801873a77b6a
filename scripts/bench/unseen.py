"""The memory of a campaign with a target, and the time of an answer, by its number of images.

    .venv/bin/python -m scripts.bench.unseen [IMAGES...]

The images are generated, with three red blocks each, which a plug-in detector finds. So no network
takes memory. One process makes the campaign, learns, and takes a simulated annotator's answers,
until the certificate is there. The baseline is the first size.
"""

import resource
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from scipy import ndimage

from iad_cli import extend
from iad_cli.api.campaign_options import CampaignOptions, init_campaign
from iad_cli.campaign.campaign import open_campaign
from iad_cli.campaign.queue.dispatcher import Dispatcher
from iad_cli.core.records import Dataset, Images, Objects
from scripts.bench.measure import machine
from scripts.trials.simulated_client import Simulated
from scripts.trials.simulated_people import to_reply

SIZE, BLOCKS, SIDES = (96, 64), 3, (12, 28)
KEYS = "alpha=0.5", "auto_accept.precision=0.9", "auto_accept.recall=0.9", "detector=blocks"


class Blocks(extend.TrainableImageDetector):
    """Finds red blocks, apart from those that touch the top edge."""

    def train(self, images: Any, generator: Any) -> dict[str, Any]:
        return {"red": np.array([200])}

    def detect(self, image: Image.Image, classes: Any, model: Any) -> Iterator[Any]:
        for y, x in ndimage.find_objects(
            ndimage.label(np.asarray(image)[..., 0] > model["red"])[0]
        ):
            if y.start:
                yield "block", (x.start, y.start, x.stop, y.stop), 0.9


def generate(folder: Path, count: int) -> Dataset:
    folder.mkdir()
    generator, image = np.random.default_rng(0), np.arange(count).repeat(BLOCKS)
    sides = generator.integers(*SIDES, (len(image), 2))
    corner = generator.integers([SIZE[0] // BLOCKS, SIZE[1]] - sides)
    corner[:, 0] += np.arange(len(image)) % BLOCKS * SIZE[0] // BLOCKS
    boxes, names = np.c_[corner, corner + sides], [f"{each:06d}.png" for each in range(count)]
    for name, own in zip(names, boxes.reshape(count, BLOCKS, 4), strict=True):
        picture = Image.new("RGB", SIZE, "gray")
        for box in own.tolist():
            picture.paste("red", tuple(box))
        picture.save(folder / name)
    no = np.zeros(len(image), dtype=bool)
    objects = Objects(image, 0 * image, 1.0 * boxes, no, no)
    return Dataset("generated", Images(names, np.tile(SIZE, (count, 1)) * 1.0), ["block"], objects)


def install_blocks(folder: Path) -> None:
    (package := folder / "blocks-0.dist-info").mkdir()
    (package / "METADATA").write_text("Name: blocks\nVersion: 0\n")
    (package / "entry_points.txt").write_text(
        "[iad.detectors]\nblocks = scripts.bench.unseen:Blocks"
    )
    sys.path.append(str(folder))


def measure(count: int) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        install_blocks(folder := Path(scratch))
        person, times = Simulated(generate(folder / "photos", count), 0.5), []
        options, start = CampaignOptions(folder / "photos", objects=["block"]), time.perf_counter()
        init_campaign(folder / "job", options, [*KEYS, f"cache_dir={folder}/cache"])
        with open_campaign(folder / "job") as campaign:
            dispatcher = Dispatcher(campaign)
            campaign.store.enrol("simulated")
            while (question := dispatcher.next(1))["kind"] != "done":
                if question["kind"] != "wait":
                    reply, began = to_reply(person(question)), time.perf_counter()
                    dispatcher.answer(1, question["id"], reply)
                    dispatcher.next(1)
                    times.append(1000 * (time.perf_counter() - began))
                campaign.job.learn()
            unseen = int(campaign.annotations.unseen.sum())
        seconds = time.perf_counter() - start
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    median, high, most = np.quantile(times, [0.5, 0.95, 1])
    return (
        f"{count:,} images, {unseen:,} unseen: {memory:.2f} GB, {seconds:.0f} s. {len(times):,}"
        f" answers: median {median:.1f} ms, 95th percentile {high:.1f}, slowest {most:.0f}."
    )


def main(*counts: str) -> None:
    print(machine())
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for line in pool.map(measure, map(int, counts or (10_000, 100_000))):
            print(line, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
