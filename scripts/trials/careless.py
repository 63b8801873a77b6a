"""How soon the status flags the one of three simulated annotators who draws carelessly.

    .venv/bin/python -m scripts.trials.careless TRUTH IMAGES [SEEDS]

All three take the same time for a step, and no detector helps. An edge is off by a deviation of 5%
of its side for the careful ones, and 25% for the careless one. With controls, ten random images'
true boxes are given. All are watched until each has drawn 300 boxes, or the job ends.
"""

import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

from iad_cli.campaign.campaign import open_campaign
from iad_cli.campaign.queue.dispatcher import Dispatcher
from iad_cli.campaign.queue.replies import Reply
from iad_cli.campaign.setup.create import Brief, create_campaign
from iad_cli.campaign.spec.sources import ImageFolder
from iad_cli.config import load_settings
from iad_cli.core.records import Dataset
from iad_cli.datasets.formats.coco import write_coco
from iad_cli.datasets.load import DatasetSettings, load_dataset
from scripts.trials.simulated_client import Json, Simulated, Unsteady

CAREFUL, CARELESS = 0.05, 0.25
WITHIN, WATCHED, CONTROL_IMAGES = 50, 300, 10


def race(dispatcher: Dispatcher, team: dict[int, Callable[[Json], Json]]) -> dict[int, int]:
    """Let them work side by side. Return who was flagged, after how many of their boxes."""
    clock, boxes, caught = dict.fromkeys(team, 0.0), dict.fromkeys(team, 0), dict[int, int]()
    while clock and min(boxes[each] for each in clock) < WATCHED:
        annotator = min(clock, key=lambda each: clock[each])
        question = dispatcher.next(annotator)
        if question["kind"] in ("wait", "done", "stopped"):
            del clock[annotator]
            continue
        sent = team[annotator](question)
        reply = Reply(sent["answer"], sent.get("box"), sent["seconds"], sent.get("class"))
        dispatcher.answer(annotator, question["id"], reply)
        clock[annotator] += reply.seconds
        boxes[annotator] += reply.answer == "box"
        caught = {each: boxes[each] for each in dispatcher.campaign.agreement.flagged()} | caught
    return caught


def trial(
    truth: Dataset, path: str, kind: str, has_controls: bool, seed: int, folder: Path
) -> tuple[int | None, int]:
    """Return after how many boxes the careless one was caught, and how many others were flagged."""
    assert truth.images.folder
    keys, is_pairs = [f"seed={seed}"], kind == "pairs"
    if has_controls:
        chosen = np.random.default_rng(seed).permutation(len(truth.images.names))[:CONTROL_IMAGES]
        write_coco(truth.take_images(np.sort(chosen)), folder / "controls.json")
        keys.append(f"controls.path={folder / 'controls.json'}")
    keys += [f"dataset.path={path}", "campaign.strategy=D", "retrain.batches=[100]"] * is_pairs
    brief = Brief(ImageFolder(truth.images.folder), None if is_pairs else truth.classes)
    create_campaign(
        folder / "job", brief, load_settings(keys, "campaign" if is_pairs else "object_campaign")
    )
    exact = Simulated(truth, 0.7)
    careless = 1 + seed % 3
    with open_campaign(folder / "job") as campaign:
        team: dict[int, Callable[[Json], Json]] = {}
        for number in (1, 2, 3):
            campaign.store.enrol(f"simulated {number}")
            team[number] = Unsteady(
                exact, CARELESS if number == careless else CAREFUL, 3 * seed + number
            )
        caught = race(Dispatcher(campaign), team)
    return caught.pop(careless, None), len(caught)


def main(path: str, images: str, seeds: str = "20") -> None:
    truth = load_dataset(DatasetSettings(path, images=images))
    print(
        f"kind, controls, caught within {WITHIN} boxes, median, most, seeds with a careful one"
        " flagged"
    )
    for kind in ("objects", "pairs"):
        for has_controls in (False, True):
            results = []
            for seed in range(int(seeds)):
                with tempfile.TemporaryDirectory() as folder:
                    results.append(trial(truth, path, kind, has_controls, seed, Path(folder)))
            boxes = np.array([np.inf if count is None else count for count, _ in results])
            counts = (boxes <= WITHIN).sum(), np.median(boxes), boxes.max()
            print(
                kind,
                has_controls,
                *counts,
                sum(others > 0 for _, others in results),
                sep=", ",
                flush=True,
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
