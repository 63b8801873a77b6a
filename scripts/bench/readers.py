"""How each reader's time grows with its input, and how soon input past a limit is refused.

    .venv/bin/python -m scripts.bench.readers [IMAGES]

The data is generated: N images with 8 boxes each, and then 10 N. Ten readings
of the smaller input, which is the baseline, take turns with one of the larger. Times are medians.
"""

import json
import os
import struct
import sys
import time
import warnings
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import mean, median
from tempfile import TemporaryDirectory
from typing import Any

from PIL import Image

from iad_cli import IadError, load_dataset, run_experiment
from iad_cli.core import limits
from iad_cli.datasets.images.reading import read_size
from scripts.bench.measure import machine
from tests.generated import coco_text, write, write_image
from tests.samples import write_files

BOXES = [(f"class{k}", 5 * k, 4 * k, 30, 20) for k in range(8)]


def inputs(folder: Path, count: int) -> Iterator[tuple[str, Path]]:
    """Write the dataset in every format. Its images are links to one file."""
    names, photo = [f"{n:07d}.png" for n in range(count)], write_image(folder / "photo.png")
    (folder / "images").mkdir()
    for number, name in enumerate(names):
        photo = photo if number % 50_000 else write_image(folder / f"photo{number}.png")
        (folder / "images" / name).hardlink_to(photo)
    rows = (f"{n},{x},{y},{x + w},{y + h},{c}\n" for n in names for c, x, y, w, h in BOXES)
    yield "retinanet", (table := write(folder / "t.csv", "".join(rows)))
    dataset = load_dataset(table)
    files = {"coco": "c.json", "csv": "c.csv", "cvat": "c.xml", "label-studio": "l.json"}
    for form, name in (files | {"voc": "voc", "yolo": "yolo"}).items():
        dataset.export(folder / name, form)
        yield form, folder / name
    for form, (content, file) in _others(names).items():
        yield form, write_files(folder / form, content) / file


def _others(names: list[str]) -> dict[str, tuple[dict[str, Any], str]]:
    sized = [(c, {"x": x, "y": y, "width": w, "height": h}) for c, x, y, w, h in BOXES]
    regions = [
        {"shape_attributes": {"name": "rect", **box}, "region_attributes": {"class": c}}
        for c, box in sized
    ]
    boxes = [{"label": c, "coordinates": box} for c, box in sized]
    shapes = [{"label": c, "points": [[x, y], [x + w, y + h]]} for c, x, y, w, h in BOXES]
    lines = "".join(f"{c} {x} {y} {x + w} {y + h}\n" for c, x, y, w, h in BOXES)
    return {
        "via": ({"v.json": {n: {"filename": n, "regions": regions} for n in names}}, "v.json"),
        "createml": ({"c.json": [{"image": n, "annotations": boxes} for n in names]}, "c.json"),
        "labelme": ({f"{n[:-4]}.json": {"shapes": shapes, "imagePath": n} for n in names}, ""),
        "corner-text": ({f"{n[:-4]}.txt": lines for n in names}, ""),
    }


def time_reading(path: Path) -> float:
    began = time.perf_counter()
    load_dataset(path, images=next(up / "images" for up in path.parents if (up / "t.csv").exists()))
    return time.perf_counter() - began


def refusals(folder: Path) -> dict[str, Callable[[], object]]:
    def sparse(name: str, size: int) -> Path:
        os.truncate(file := write(folder / name, "{"), size + 1)
        return file

    Image.new("L", (1, 1)).save(huge := folder / "huge.png")
    png, header = huge.read_bytes(), b"IHDR" + struct.pack(">II", 14_000, 14_000)
    header += png[24:29]
    huge.write_bytes(png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:])
    result = {"image_id": 1, "category_id": 1, "bbox": [1, 1, 9, 9], "score": 1}
    many = write(folder / "many.json", json.dumps([result] * (limits.MAX_PROPOSALS_PER_PAIR + 1)))
    keys = f"dataset.path={write(folder / 't.json', coco_text())}", f"cache_dir={folder / 'cache'}"
    files = {
        **{
            f"4 GB of {s}": sparse(f"big.{s}", limits.MAX_FILE_BYTES)
            for s in ("json", "xml", "csv")
        },
        "10 MB of YAML": sparse("big.yaml", limits.MAX_YAML_BYTES),
        "nested XML": write(folder / "deep.xml", "<annotation>" * 1_000_000),
        "nested JSON": write(
            folder / "deep.json", '{"categories":[],"images":[],"x":' + "[" * 1_000_000
        ),
        "nested YAML": write(folder / "deep.yaml", "names: " + "[" * 1_000_000),
        "a coordinate": write(folder / "far.json", coco_text(bbox=[1, 1, 1e10, 9])),
        "a class index": write(folder / "index/a.txt", "100001 0.5 0.5 0.1 0.1").parent,
    }
    return {what: partial(load_dataset, file) for what, file in files.items()} | {
        "pixels": partial(read_size, huge),
        "proposals": partial(run_experiment, *keys, "detector=file", f"detector.path={many}"),
    }


def main(images: str = "2000") -> None:
    print(machine())
    print("format, seconds, seconds at ten times the size, ratio")
    with TemporaryDirectory() as few, TemporaryDirectory() as many:
        warnings.simplefilter("ignore")
        sets = inputs(Path(few), int(images)), inputs(Path(many), 10 * int(images))
        for (form, small), (_, large) in zip(*sets, strict=True):
            turns = [
                (mean(time_reading(small) for _ in range(10)), time_reading(large))
                for _ in range(3)
            ]
            usual, tenfold = map(median, zip(*turns, strict=True))
            print(f"{form}, {usual:.2f}, {tenfold:.2f}, {tenfold / usual:.1f}", flush=True)
    print("past the limit, seconds, error")
    with TemporaryDirectory() as name:
        for what, work in refusals(Path(name)).items():
            began = time.perf_counter()
            try:
                work()
            except IadError as error:
                print(f"{what}, {time.perf_counter() - began:.2f}, {str(error)[-70:]}")
            else:
                sys.exit(f"{what} was not refused.")


if __name__ == "__main__":
    main(*sys.argv[1:])
