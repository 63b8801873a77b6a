"""Writing a dataset in another format."""

from collections.abc import Callable
from pathlib import Path

from iad_cli.core.errors import IadError, require_choice
from iad_cli.core.records import Dataset
from iad_cli.datasets.coco import write_coco
from iad_cli.datasets.csv_table import write_csv
from iad_cli.datasets.voc import write_voc
from iad_cli.datasets.yolo import write_yolo

WRITERS: dict[str, Callable[[Dataset, Path], None]] = {
    "coco": write_coco,
    "voc": write_voc,
    "yolo": write_yolo,
    "csv": write_csv,
}


def export_dataset(dataset: Dataset, form: str, path: Path) -> None:
    require_choice("format", form, WRITERS)
    require_new(path)
    WRITERS[form](dataset, path)


def require_new(path: Path) -> None:
    if path.exists():
        raise IadError(f"{path} exists, and an export replaces nothing. Name a new path.")
