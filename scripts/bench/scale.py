"""Time `iad run strategies=fixed` on generated COCO files of growing size, reading included.

    .venv/bin/python -m scripts.bench.scale

The data is generated, and says nothing about annotation. The smallest size is the baseline.
"""

import json
import multiprocessing
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import TextIO

import numpy as np

from scripts.bench.measure import machine, time_iad

VOC_PAIRS = 7913
SIZES = [(VOC_PAIRS, 20), (10 * VOC_PAIRS, 20), (100 * VOC_PAIRS, 20), (1_000_000, 500)]
"""Pairs and classes."""
PROPOSALS = 10
PAIRS_PER_IMAGE = 2


def generate(folder: Path, pairs: int, classes: int) -> None:
    generator = np.random.default_rng(0)
    image = np.arange(pairs) // PAIRS_PER_IMAGE
    label = (generator.integers(classes, size=pairs)[image] + np.arange(pairs)) % classes
    truth = generator.uniform([0, 0, 50, 50], [300, 200, 300, 250], (pairs, 4)).round(1)
    places = [f'"image_id": {i}, "category_id": {c}' for i, c in zip(image, label, strict=True)]

    images = [
        {"id": i, "file_name": f"{i:012d}.jpg", "width": 640, "height": 480}
        for i in range(image[-1] + 1)
    ]
    categories = [{"id": c, "name": f"class {c}"} for c in range(classes)]
    with (folder / "truth.json").open("w") as file:
        file.write(json.dumps({"images": images, "categories": categories})[:-1])
        file.write(', "annotations": ')
        write_list(
            file, (f'{{{p}, "bbox": {b.tolist()}}}' for p, b in zip(places, truth, strict=True))
        )
        file.write("}")

    scores = generator.random((pairs, PROPOSALS)).round(5)
    noise = generator.normal(size=(pairs, PROPOSALS, 4)) * 80 * (1.1 - scores[..., None])
    boxes = abs(truth[:, None] + noise).round(2)
    with (folder / "detections.json").open("w") as file:
        rows = (
            f'{{{place}, "bbox": {box}, "score": {score}}}'
            for place, own_boxes, own_scores in zip(places, boxes, scores, strict=True)
            for box, score in zip(own_boxes.tolist(), own_scores.tolist(), strict=True)
        )
        write_list(file, rows)


def write_list(file: TextIO, items: Iterable[str]) -> None:
    file.writelines(("," if number else "[") + item for number, item in enumerate(items))
    file.write("]")


def main() -> None:
    print(f"{machine()}; generated data")
    print("pairs, classes, proposals, seconds, GB, and the last three against the smallest size")
    rows = []
    for pairs, classes in SIZES:
        with tempfile.TemporaryDirectory() as name:
            # In a process of its own, as a child's peak memory starts from its parent's.
            with multiprocessing.Pool(1) as pool:
                pool.apply(generate, (Path(name), pairs, classes))
            seconds, memory = time_iad(
                *("run", "strategies=fixed", "detector=file", f"dataset.path={name}/truth.json"),
                *(f"detector.path={name}/detections.json", f"cache_dir={name}/cache"),
                f"hydra.run.dir={name}/run",
            )
        rows.append(np.array([pairs * PROPOSALS, seconds, memory]))
        growth = ", ".join(f"{factor:.1f}x" for factor in rows[-1] / rows[0])
        sizes = f"{pairs}, {classes}, {pairs * PROPOSALS}"
        print(f"{sizes}, {seconds:.1f}, {memory:.2f}, {growth}", flush=True)


if __name__ == "__main__":
    main()
