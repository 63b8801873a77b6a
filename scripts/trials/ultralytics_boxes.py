"""Whether `detector=onnx` gives Ultralytics' own boxes, for several ways to export a model.

    .venv/bin/python -m scripts.trials.ultralytics_boxes WEIGHTS.pt IMAGES

It needs Ultralytics, which is none of our dependencies. Each of its boxes from a score of 0.25 on
is compared with our nearest of that class, on the first 50 images.
"""

import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from iad_cli.datasets.images.files import list_images
from iad_cli.datasets.images.reading import read_image, read_size
from iad_cli.detectors.ultralytics_onnx.detector import OnnxSettings
from iad_cli.detectors.ultralytics_onnx.model import Yolo

SCORE, IMAGES = 0.25, 50
EXPORTS: list[dict[str, Any]] = [{}, {"imgsz": (160, 224)}, {"dynamic": True}, {"nms": True}]


def main(weights: Path, folder: Path, scratch: Path) -> None:
    from ultralytics import YOLO

    for keys in EXPORTS:
        model = YOLO(shutil.copy(weights, scratch))
        side = keys.get("imgsz", model.overrides["imgsz"])  # or a dynamic export would run at 640
        exported = model.export(format="onnx", simplify=False, verbose=False, **keys)
        theirs, ours, distances = YOLO(exported, task="detect"), Yolo(Path(exported)), []
        for file in (folder / name for name in list_images(folder)[:IMAGES]):
            size, s = np.array(read_size(file)), OnnxSettings()
            boxes, _, labels = ours(read_image(file, size), s.min_score, s.nms, s.proposals)
            boxes = boxes.clip(0, 1) * np.tile(size, 2)
            found = theirs.predict(file, conf=SCORE, imgsz=side, verbose=False)[0].boxes
            for box, label in zip(found.xyxy.numpy(), found.cls.numpy(), strict=True):
                distances.append(abs(boxes[labels == label] - box).max(axis=1).min(initial=np.inf))
        within = np.count_nonzero(np.array(distances) <= 1)
        print(f"Export {keys}: {within} of {len(distances)} boxes are within a pixel.", end=" ")
        print(f"Median {np.median(distances):.3f}, at most {max(distances):.2f}.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(sys.argv[1]), Path(sys.argv[2]), Path(temporary))
