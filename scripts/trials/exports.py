"""Read each export back with other people's libraries, and compare the boxes with our table's.

    PYTHON scripts/trials/exports.py FOLDER [OVERRIDES]

PYTHON is of a throwaway environment with datumaro, label-studio-sdk, pycocotools, supervision and
ultralytics. The overrides name a dataset with its images, which is exported into the new FOLDER.
"""

import csv
import json
import shutil
import subprocess
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np

FILES = {"csv": "t.csv", "coco": "annotations/instances_all.json", "cvat": "cvat.xml"}
FILES |= {"label-studio": "tasks.json", "voc": "voc", "yolo": "yolo"}

Boxes = Iterator[tuple[str, str, Any]]
"""Each box has its image's path, its class and its corners."""


def datumaro(path: Path, form: str) -> Boxes:
    library = import_module("datumaro")
    dataset = library.Dataset.import_from(str(path), form)
    labels = dataset.categories()[library.AnnotationType.label]
    for item in dataset:
        for box in item.annotations:
            if box.type == library.AnnotationType.bbox:
                yield f"{item.id}.", labels[box.label].name, box.points


def supervision(reader: str, *paths: Path) -> Boxes:
    dataset = getattr(import_module("supervision").DetectionDataset, reader)(*map(str, paths))
    for image, found in dataset.annotations.items():
        for label, box in zip(found.class_id, found.xyxy, strict=True):
            yield image, dataset.classes[label], box


def ultralytics(description: Path) -> Boxes:
    data = import_module("ultralytics.data.utils").check_det_dataset(str(description))
    for split in {data.get(key) for key in ("train", "val", "test")} - {None}:
        for image in import_module("ultralytics.data").YOLODataset(split, data=data).labels:
            for (label,), box in zip(image["cls"], image["bboxes"], strict=True):
                corners = np.r_[box[:2] - box[2:] / 2, box[:2] + box[2:] / 2]
                yield image["im_file"], data["names"][label], corners * (image["shape"][::-1] * 2)


def pycocotools(path: Path) -> Boxes:
    coco = import_module("pycocotools.coco").COCO(path)
    for item in coco.anns.values():
        x, y, width, height = item["bbox"]
        names = coco.imgs[item["image_id"]]["file_name"], coco.cats[item["category_id"]]["name"]
        yield *names, [x, y, x + width, y + height]


def label_studio(path: Path) -> Boxes:
    """Check each task against the interface, and then have the SDK convert them all to COCO."""
    config = path.with_suffix(".label_config.xml").read_text()
    interface = import_module("label_studio_sdk.label_interface").LabelInterface(config)
    for task in json.loads(path.read_bytes()):
        if not (
            interface.validate_task({"data": task["data"]})
            and interface.validate_annotation(*task["annotations"])
        ):
            sys.exit(f"Label Studio refuses task {task['id']}.")
    to = path.with_name("converted")
    converter = import_module("label_studio_sdk.converter").Converter
    converter(config, str(path.parent), download_resources=False).convert(
        str(path), str(to), "COCO", is_dir=False
    )
    for image, label, box in pycocotools(to / "result.json"):
        yield unquote(image).rpartition("?d=")[2], label, box


def readers(folder: Path) -> Iterator[tuple[str, str, Callable[[], Boxes]]]:
    paths = {form: folder / name for form, name in FILES.items()}
    coco, voc, yolo = paths["coco"], paths["voc"], paths["yolo"]
    splits = [f.name for f in (yolo / "images").iterdir() if f.is_dir()] or [""]

    def by_split() -> Boxes:
        for split in splits:
            homes = yolo / "images" / split, yolo / "labels" / split
            yield from supervision("from_yolo", *homes, yolo / "data.yaml")

    def by_folder() -> Boxes:
        for folder in {f.parent.relative_to(voc / "Annotations") for f in voc.rglob("*.xml")}:
            homes = voc / "JPEGImages" / folder, voc / "Annotations" / folder
            yield from supervision("from_pascal_voc", *homes)

    yield "pycocotools", "coco", lambda: pycocotools(coco)
    yield "datumaro", "coco", lambda: datumaro(coco, "coco_instances")
    yield "datumaro", "cvat", lambda: datumaro(paths["cvat"], "cvat")
    yield "datumaro", "voc", lambda: datumaro(voc, "voc_detection")
    yield "supervision", "coco", lambda: supervision("from_coco", voc / "JPEGImages", coco)
    yield "supervision", "voc", by_folder
    yield "supervision", "yolo", by_split
    yield "ultralytics", "yolo", lambda: ultralytics(yolo / "data.yaml")
    yield "label-studio-sdk", "label-studio", lambda: label_studio(paths["label-studio"])


def compare(expected: Boxes, found: Boxes) -> str:
    """Count the boxes that are missing or too many, and give the largest error of the others."""

    def listed(boxes: Boxes) -> list[tuple[tuple[str, str], list[float]]]:
        keyed = (((Path(n).name.rpartition(".")[0], c), [*map(float, b)]) for n, c, b in boxes)
        return sorted(keyed, key=lambda row: (row[0], np.round(row[1], 1).tolist()))

    ours, theirs = listed(expected), listed(found)
    wanted, given = (Counter(key for key, _ in rows) for rows in (ours, theirs))
    if wanted != given:
        return f"{(wanted - given).total()} missing, {(given - wanted).total()} too many"
    error = abs(np.array([box for _, box in ours]) - [box for _, box in theirs]).max()
    return f"all {len(ours):,} boxes, within {error:.4f} pixels"


def main(name: str, *overrides: str) -> None:
    folder, iad = Path(name).resolve(), Path(__file__).parents[1] / "iad"
    for form, file in FILES.items():
        to = f"--to={folder / file}"
        subprocess.run([iad, "export", f"--format={form}", to, *overrides], check=True)
    with (folder / FILES["csv"]).open(encoding="utf-8") as stream:
        rows = [row for row in csv.DictReader(stream) if row["class"]]
    for images in ("images", "images/all"):  # Datumaro insists on them, for CVAT and for COCO.
        shutil.copytree(folder / "voc/JPEGImages", folder / images)
    results = []
    for library, form, read in readers(folder):
        ours = ((r["image"], r["class"], [r[k] for k in ("x0", "y0", "x1", "y1")]) for r in rows)
        results.append(f"{library} {version(library)}, {form}: {compare(ours, read())}")
    print(*results, sep="\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
