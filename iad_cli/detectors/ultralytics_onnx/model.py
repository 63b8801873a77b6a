"""Running an exported YOLO model as Ultralytics' `predict` does, with ONNX Runtime on the CPU."""

from ast import literal_eval
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from iad_cli.core.arrays import Floats, Ints
from iad_cli.core.boxes import xyxy_from_cxcywh
from iad_cli.core.errors import IadError
from iad_cli.core.suppression import suppress_in_one_image

TASKS = "detect", "segment", "pose"
PADDING = 114
MOST_BEFORE_NMS = 3000


class Yolo:
    """The file's metadata gives the `classes` and the size of the input."""

    def __init__(self, path: Path) -> None:
        from iad_cli.detectors.quantised import open_session

        try:
            self._session = open_session(path)
        except Exception as error:  # ONNX Runtime's errors have no common base
            advice = " Make one with `yolo export format=onnx`." * (path.suffix == ".pt")
            reason = str(error).strip().rpartition(":")[2].strip().rstrip(".")
            raise IadError(f"{path} cannot be read as an ONNX model: {reason}.{advice}") from None
        stated = self._session.get_modelmeta().custom_metadata_map
        try:
            names, self._stride = literal_eval(stated["names"]), int(stated["stride"])
            self.classes = [str(names[index]) for index in range(len(names))]
            self._size = np.array(literal_eval(stated["imgsz"]))[::-1]
            has_nms = literal_eval(stated.get("args", "{}")).get("nms")
        except (KeyError, ValueError, SyntaxError, TypeError):
            raise IadError(
                f"{path} lacks the `names`, `imgsz` and `stride` that Ultralytics writes into its"
                " exports. Export it again, or bring its boxes with detector=file."
            ) from None
        if (task := stated.get("task", "detect")) not in TASKS:
            raise IadError(f"{path} is a model for the task {task}, which gives no upright boxes.")
        if "RTDETR" in stated.get("head", "") or "detr" in stated.get("description", "").lower():
            raise IadError(f"{path} is an RT-DETR. Bring its boxes with detector=file.")
        self._is_suppressed = bool(has_nms) or stated.get("end2end") == "True"

    def __call__(
        self, image: Image.Image, min_score: float, nms: float, most: int
    ) -> tuple[Floats, Floats, Ints]:
        """Return (K, 4) boxes in fractions of the image, their scores and their classes."""
        given = self._session.get_inputs()[0]
        batch, _, *sides = given.shape
        pixels, corner, size = self._letterbox(image, not all(isinstance(s, int) for s in sides))
        pixels = pixels.repeat(batch if isinstance(batch, int) else 1, axis=0)
        kind: Any = np.float16 if "float16" in given.type else np.float32
        rows = self._session.run(None, {given.name: pixels.astype(kind)})[0][0].astype(float)
        if self._is_suppressed:
            boxes, scores, labels = rows[:, :4], rows[:, 4], rows[:, 5].astype(int)
        else:
            by_class = rows[4 : 4 + len(self.classes)]
            boxes, scores, labels = (
                xyxy_from_cxcywh(rows[:4].T),
                by_class.max(0),
                by_class.argmax(0),
            )
        kept = np.argsort(-scores, kind="stable")[:MOST_BEFORE_NMS]
        kept = kept[scores[kept] > min_score]
        if not self._is_suppressed:  # classes are moved apart, so that none suppresses another
            apart = boxes[kept] + labels[kept, None] * 3 * self._size.max()
            kept = kept[suppress_in_one_image(apart, nms)]
        kept = kept[:most]
        return (boxes[kept] - np.tile(corner, 2)) / np.tile(size, 2), scores[kept], labels[kept]

    def _letterbox(self, image: Image.Image, is_dynamic: bool) -> tuple[Floats, Ints, Ints]:
        """Return the (1, 3, H, W) input, and the corner and the size of the image in it."""
        size = (np.array(image.size) * (self._size / image.size).min()).round().clip(1).astype(int)
        spare = (self._size - size) % self._stride if is_dynamic else self._size - size
        (left, top), (right, bottom) = spare // 2, spare - spare // 2
        margins = (top, bottom), (left, right), (0, 0)
        pixels = np.pad(_resize(np.asarray(image), size), margins, constant_values=PADDING)
        return pixels.transpose(2, 0, 1)[None] / 255, spare // 2, size


def _resize(pixels: Ints, size: Ints) -> Ints:
    """Scale (H, W, 3) pixels bilinearly, in OpenCV's fixed-point arithmetic.

    A difference of one grey level can change which of two boxes is suppressed.
    """

    def taps(old: int, new: int) -> list[tuple[Ints, Ints]]:
        place = ((np.arange(new) + 0.5) * old / new - 0.5).astype(np.float32)
        first = np.floor(place).astype(int)
        weight = ((place - first) * 2048).round().astype(int)
        return [(first.clip(0, old - 1), 2048 - weight), ((first + 1).clip(0, old - 1), weight)]

    across, down = taps(pixels.shape[1], size[0]), taps(pixels.shape[0], size[1])
    total = np.full((size[1], size[0], 3), 2)
    for rows, vertical in down:
        line = sum(pixels[rows][:, columns] * weight[:, None] for columns, weight in across)
        total += ((line >> 4) * vertical[:, None, None]) >> 16
    return total >> 2
