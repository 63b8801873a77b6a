"""Data in the package: two detectors' proposals on VOC 2007, and a pool of masks."""

from pathlib import Path

from iad_cli.core.errors import IadError
from iad_cli.datasets.load import DatasetSettings
from iad_cli.detectors.base import DetectorSettings

FOLDER = Path(__file__).parents[1] / "shipped"
POOL = FOLDER / "pool.parquet"
TABLES = {kind: FOLDER / f"voc2007-{kind}.parquet" for kind in ("weak", "strong")}


def find_shipped(dataset: DatasetSettings, detector: DetectorSettings) -> Path:
    """Return the table for these settings, or raise an error that names those that do not fit."""
    if (kind := detector.kind) not in TABLES:
        raise IadError(f"detector={kind} needs dataset.path: the ground truth to judge it by.")
    default = type(detector)().recipe()
    changed = [f"detector.{k}" for k, value in detector.recipe().items() if value != default[k]]
    if dataset.split not in (None, "trainval"):
        changed.append("dataset.split")
    if changed:
        raise IadError(
            "The shipped proposals are of VOC 2007 trainval, with the detectors' default settings."
            f" To change {' and '.join(changed)}, set dataset.path or dataset.download=true."
        )
    return TABLES[kind]
