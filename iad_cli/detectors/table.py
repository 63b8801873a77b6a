"""The detectors, by the value of the key `detector`."""

from collections.abc import Mapping
from typing import Any

from iad_cli.core.registry import Registry
from iad_cli.core.settings import check_declared, validate
from iad_cli.detectors.base import Detector, DetectorSettings, Request
from iad_cli.detectors.faster_rcnn.detector import FasterRcnnDetector
from iad_cli.detectors.fewshot.detector import FewShotDetector
from iad_cli.detectors.file import FileDetector
from iad_cli.detectors.light.detector import LightDetector
from iad_cli.detectors.strong.detector import StrongDetector
from iad_cli.detectors.weak.detector import WeakDetector


def _adopt(plugin: Any) -> type[Detector]:
    if not (isinstance(plugin, type) and issubclass(plugin, Detector)):
        raise TypeError("it must be a subclass of iad_cli.extend.ImageDetector.")
    if not issubclass(plugin.Settings, DetectorSettings):
        raise TypeError("its Settings must extend iad_cli.extend.DetectorSettings.")
    check_declared(plugin.Settings)
    return plugin


DETECTORS: Registry[type[Detector]] = Registry(
    "iad.detectors",
    {
        "fasterrcnn": FasterRcnnDetector,
        "fewshot": FewShotDetector,
        "file": FileDetector,
        "light": LightDetector,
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
    return DETECTORS[settings.kind](settings, request)
