"""An exported YOLO model on a dataset."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import ClassVar

import numpy as np
from PIL import Image

from iad_cli.core.arrays import Floats, Ints
from iad_cli.core.records import Detected
from iad_cli.core.settings import Count, Share
from iad_cli.datasets.source import existing
from iad_cli.detectors.base import ClassMapSettings
from iad_cli.detectors.class_names import match_model
from iad_cli.detectors.pixels import OneStepDetector
from iad_cli.detectors.ultralytics_onnx.model import Yolo
from iad_cli.storage.files import digest_path


@dataclass
class OnnxSettings(ClassMapSettings):
    FILES: ClassVar = ("path",)

    name: str | None = "onnx"
    path: str = ""
    """The file from `yolo export format=onnx`."""
    min_score: Share = 0.01
    nms: Share = 0.7
    """Of two boxes of a class that overlap more than this, only the better is kept."""
    proposals: Count = 300
    """The maximum number of boxes in an image."""


class OnnxDetector(OneStepDetector):
    Settings = OnnxSettings

    @cached_property
    def model(self) -> Yolo:
        return Yolo(self._file)

    @cached_property
    def weights_key(self) -> str:
        return digest_path(self._file)

    @property
    def origin(self) -> str:
        return f"made from the images with {self.settings.path}"

    def propose(self) -> Detected:
        self.notes = self._matches[1]
        return super().propose()

    def look(self, image: Image.Image, labels: Ints) -> tuple[Floats, Floats]:
        s = self.settings
        boxes, scores, found = self.model(image, s.min_score, s.nms, s.proposals)
        is_own = np.array([np.isin(found, self._matches[0][label]) for label in labels])
        return boxes * is_own[..., None], scores * is_own

    @cached_property
    def _matches(self) -> tuple[list[list[int]], list[str]]:
        asked = self.pairs.classes, self.pairs.label, self.settings.classes, self.request.labelled
        return match_model(self._file.name, self.model.classes, *asked)

    @property
    def _file(self) -> Path:
        return existing("detector.path", self.settings.path, "a model in an .onnx file")
