"""Have a simulated annotator go from photos and a class name to masks, over HTTP.

    .venv/bin/python -m scripts.trials.photos_to_masks TRUE_MASKS IMAGES FOLDER

It takes the first 20 images. Where no offered mask fits, it clicks the worst part a few times, and
then paints. It prints how many objects have a mask, and how well the exported masks fit.
"""

import json
import subprocess
import sys
import time
from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.path import Path as Polygon
from scipy.ndimage import distance_transform_edt

from iad_cli.core.arrays import Bools
from iad_cli.core.boxes import iou
from iad_cli.core.masks import decode, mask_box, mask_iou
from iad_cli.datasets.load import DatasetSettings
from iad_cli.datasets.true_masks import TrueMasks, load_true_masks
from scripts.trials.object_campaign import IAD
from scripts.trials.simulated_client import (
    Client,
    Json,
    Simulated,
    documented,
    link_photos,
    serving,
)

IMAGES, K_IOU, CLICKS = 20, 0.75, 3


def filled(outline: list[list[list[float]]], size: list[float]) -> Bools:
    pixels = np.zeros((int(size[1]), int(size[0])), dtype=bool)
    for ring in map(np.array, outline):
        (x0, y0), (x1, y1) = ring.min(axis=0).astype(int), np.ceil(ring.max(axis=0)).astype(int)
        centres = np.mgrid[y0:y1, x0:x1][::-1].reshape(2, -1).T + 0.5
        pixels[y0:y1, x0:x1] ^= Polygon(ring).contains_points(centres).reshape(y1 - y0, x1 - x0)
    return pixels


def fits(shown: Bools, true: Bools) -> bool:
    return bool((shown & true).sum() >= K_IOU * (shown | true).sum())


class MaskAnnotator:
    def __init__(self, truth: TrueMasks, client: Client) -> None:
        self.truth, self.client, self.counts = truth, client, Counter[str]()
        self.click_seconds: list[float] = []

    def __call__(self, question: Json) -> Json:
        reply = {"question": question["id"], "seconds": 2}
        if question["kind"] == "review":
            shown = question["proposals"]
            kept = [
                p if fits(filled(p["outline"], p["size"]), self._meant(p, p["object"])) else None
                for p in shown
            ]
            boxes = [each and {"box": each["box"], "class": each["class"]} for each in kept]
            return reply | {"answer": "reviewed", "boxes": boxes, "seconds": 0.8 * len(shown)}
        true = self._meant(question, question["box"])
        if (is_right := fits(filled(question["outline"], question["size"]), true)) or not question[
            "is_last"
        ]:
            return reply | {"answer": "yes" if is_right else "no"}
        return reply | {"answer": "mend", "clicks": self._edit(question, true)}

    def _meant(self, shown: Json, box: list[float]) -> Bools:
        masks, size = self.truth.masks, np.array(shown["size"])
        rows = np.flatnonzero(masks.image == self.truth.dataset.images.names.index(shown["image"]))
        counts = [masks.counts[row] for row in rows.tolist()]
        boxes = np.array([mask_box(each, size) for each in counts])
        return decode(counts[int(iou(np.array(box), boxes).argmax())], size)

    def _edit(self, question: Json, true: Bools) -> list[object]:
        """Work on the deepest point of what is wrong, until the mask fits."""
        shown, edits = filled(question["outline"], question["size"]), list[object]()
        while not fits(shown, true):
            depths = [
                distance_transform_edt(np.pad(p, 1))[1:-1, 1:-1]
                for p in (shown & ~true, true & ~shown)
            ]
            adds = bool(depths[1].max() >= depths[0].max())
            y, x = np.add(np.unravel_index(depths[adds].argmax(), true.shape), 0.5).tolist()
            stroke = {"points": [[x, y]], "radius": float(depths[adds].max()), "adds": adds}
            is_click = len(edits) < CLICKS
            edits.append([x, y, adds] if is_click else stroke)
            self.counts["clicks" if is_click else "strokes"] += 1
            began = time.perf_counter()
            code, found = self.client.request(
                "preview", {"question": question["id"], "clicks": edits}
            )
            self.click_seconds += [time.perf_counter() - began] * (len(edits) == 1)
            if code == 200:
                shown = filled(json.loads(found)["outline"], question["size"])
            else:  # nothing would be left
                edits[-1] = stroke
        return edits


def main(path: str, images: str, to: str) -> None:
    truth, folder = load_true_masks(DatasetSettings(path, images=images)), Path(to)
    dataset, job, export = truth.dataset, folder / "job", folder / "masks.json"
    names = (first := dataset.images.take(np.arange(IMAGES))).names
    given = (
        f"--images={link_photos(first, folder / 'photos')}",
        f"--objects={','.join(dataset.classes)}",
        "--masks",
    )
    subprocess.run([*IAD, "init", job, *given], check=True)
    with serving(job) as port:
        client, of_boxes = Client.join(port, "simulated"), Simulated(dataset, 0.7)
        of_boxes.preview, of_masks = partial(client.post, "preview"), MaskAnnotator(truth, client)
        while (question := client.post("question"))["kind"] != "done":
            if question["kind"] == "wait":
                time.sleep(1)
                continue
            reply = of_boxes(documented(question)) if "classes" in question else of_masks(question)
            time.sleep(reply["seconds"] / 20)
            client.post("answer", reply)
    subprocess.run([*IAD, "export", job, "--format=coco", f"--to={export}"], check=True)
    found, best = load_true_masks(DatasetSettings(str(export))), list[float]()
    for image, name in enumerate(names):
        ours = np.flatnonzero(found.masks.image == found.dataset.images.names.index(name))
        true = [truth.masks.counts[int(row)] for row in np.flatnonzero(truth.masks.image == image)]
        own = [found.masks.counts[int(row)] for row in ours]
        best += mask_iou(true, own, dataset.images.sizes[image]).max(axis=1).tolist()
    sources = Counter(each["source"] for each in json.loads(export.read_text())["annotations"])
    print(f"Objects: {len(best)}. Masks: {sources.total()}, {dict(sources)}.", of_masks.counts)
    print(f"Objects with a mask at IoU {K_IOU}: {np.count_nonzero(np.array(best) >= K_IOU)}.")
    print("Seconds for the first click on each mask:", np.round(of_masks.click_seconds[:10], 2))


if __name__ == "__main__":
    main(*sys.argv[1:])
