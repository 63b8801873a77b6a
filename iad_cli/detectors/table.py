"""The detectors, by the value of the key `detector`."""

from collections.abc import Mapping
from typing import Any

from iad_cli.core.errors import IadError
from iad_cli.core.registry import Registry
from iad_cli.core.settings import check_declared, validate
from iad_cli.detectors.base import Detector, DetectorSettings, Request
from iad_cli.detectors.faster_rcnn.detector import FasterRcnnDetector
from iad_cli.detectors.fewshot.detector import FewShotDetector
from iad_cli.detectors.file import FileDetector
from iad_cli.detectors.image_detector import TrainableDetectorSettings
from iad_cli.detectors.incremental import IncrementalDetector
from iad_cli.detectors.light.detector import LightDetector
from iad_cli.detectors.strong.detector import StrongDetector
from iad_cli.detectors.trainable import TrainableDetector
from iad_cli.detectors.ultralytics_onnx.detector import OnnxDetector
from iad_cli.detectors.weak.detector import WeakDetector


def _adopt(plugin: Any) -> type[Detector]:
    if not (isinstance(plugin, type) and issubclass(plugin, Detector)):
        raise TypeError(
            "it must be a subclass of iad_cli.extend.ImageDetector or TrainableImageDetector."
        )
    base = TrainableDetectorSettings if issubclass(plugin, TrainableDetector) else DetectorSettings
    if not issubclass(plugin.Settings, base):
        raise TypeError(f"its Settings must extend iad_cli.extend.{base.__name__}.")
    if missing := sorted(plugin.__abstractmethods__):
        raise TypeError(f"it must define {' and '.join(missing)}.")
    check_declared(plugin.Settings)
    return plugin


DETECTORS: Registry[type[Detector]] = Registry(
    "iad.detectors",
    {
        "fasterrcnn": FasterRcnnDetector,
        "fewshot": FewShotDetector,
        "file": FileDetector,
        "light": LightDetector,
        "onnx": OnnxDetector,
        "strong": StrongDetector,
        "weak": WeakDetector,
    },
    _adopt,
)


def detector_settings(
    kind: str, values: Mapping[str, Any] | None = None, key: str = "detector"
) -> Any:
    """Return the checked settings of a detector: its defaults, changed by `values`."""
    schema = DETECTORS.find(key, kind).Settings
    return validate(schema, {**(values or {}), "kind": kind}, "detector")


def open_detector(settings: DetectorSettings, request: Request) -> Detector:
    require_installed(settings)
    return DETECTORS[settings.kind](settings, request)


def require_installed(settings: DetectorSettings) -> None:
    if settings.kind not in DETECTORS:
        raise IadError(f"This needs the plug-in detector={settings.kind}, which is not installed.")


def is_incremental(settings: DetectorSettings) -> bool:
    """Tell whether the detector can learn during an every-object job."""
    return issubclass(DETECTORS.get(settings.kind, IncrementalDetector), IncrementalDetector)


def open_incremental(settings: DetectorSettings, request: Request) -> IncrementalDetector:
    detector = open_detector(settings, request)
    assert isinstance(detector, IncrementalDetector)
    return detector
