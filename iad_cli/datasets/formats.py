"""Telling a path's format, where that is unambiguous."""

import re
from collections.abc import Collection
from itertools import islice
from pathlib import Path

from iad_cli.core.errors import IadError, some_of
from iad_cli.datasets import voc
from iad_cli.datasets.json_source import is_json_list
from iad_cli.datasets.source import files_under, read_lines, xml_root_tag
from iad_cli.datasets.yolo_layout import DESCRIPTIONS, label_files

TRUTH_FORMATS = ("voc", "coco", "yolo", "cvat", "label-studio", "csv", "openimages")
DETECTION_FORMATS = ("voc", "coco", "yolo", "yolo-score-second", "csv", "openimages")

_ONE_FILE = {"coco": ".json", "label-studio": ".json", "cvat": ".xml", "csv": ".csv"}
_ONE_FILE["openimages"] = ".csv"


def tell_truth_format(path: Path, stated: str | None) -> tuple[str, Path]:
    """Return the format of ground truth, and the file or folder to read."""
    if stated:
        return stated, _narrow(path, stated, "dataset")
    if path.is_dir():
        if voc.find_devkit(path):
            return "voc", path
        if any(file.suffix.lower() in DESCRIPTIONS for file in path.iterdir()):
            return "yolo", path
        if (path / "labels").is_dir() and label_files(path / "labels"):
            return "yolo", path
    files = _files_of_one_kind(path, "dataset", TRUTH_FORMATS)
    match files[0].suffix.lower():
        case ".xml":
            form = "cvat" if xml_root_tag(files[0]) == "annotations" else "voc"
        case ".json":
            form = "label-studio" if is_json_list(files[0]) else "coco"
        case ".csv" | ".tsv":
            form = "csv"
        case suffix if suffix in DESCRIPTIONS or path.is_dir():
            form = "yolo"
        case _:
            raise _cannot_tell(path, "dataset", TRUTH_FORMATS)
    return form, _narrow(path, form, "dataset")


def tell_detection_format(path: Path, stated: str | None) -> tuple[str | None, Path]:
    """Like `tell_truth_format`. None is YOLO text, of which only the values can tell more."""
    if stated:
        return stated, _narrow(path, stated, "detector")
    files = _files_of_one_kind(path, "detector", DETECTION_FORMATS)
    match files[0].suffix.lower():
        case ".json":
            return "coco", _narrow(path, "coco", "detector")
        case ".csv" | ".tsv":
            return "csv", _narrow(path, "csv", "detector")
        case ".txt":
            return "voc" if _are_voc_results(files) else None, path
    raise _cannot_tell(path, "detector", DETECTION_FORMATS)


def _are_voc_results(files: list[Path]) -> bool:
    """In YOLO's lines, of either order, the middle three columns are fractions."""
    if any(voc.RESULT_PREFIX.match(file.name) for file in files):
        return True
    lines = islice((line for file in files for _, line in read_lines(file)), 20)
    cells = (cell for line in lines for cell in line.split()[-4:-1])
    return any(re.fullmatch(r"([2-9]|[1-9]\d+)(\.\d*)?", cell) for cell in cells)


def _files_of_one_kind(path: Path, group: str, formats: Collection[str]) -> list[Path]:
    if path.is_file():
        return [path]
    kinds = {suffix: files_under(path, suffix) for suffix in (".xml", ".json", ".csv")}
    kinds[".txt"] = list(label_files(path).values())
    found = {suffix: files for suffix, files in kinds.items() if files}
    if not found:
        raise IadError(f"{group}.path={path} holds no .xml, .json, .csv or .txt file.")
    if len(found) > 1:
        raise _cannot_tell(path, group, formats, f", which holds {' and '.join(found)} files")
    return next(iter(found.values()))


def _narrow(path: Path, form: str, group: str) -> Path:
    """Return the one file of a single-file format that a folder holds."""
    if path.is_file() or form not in _ONE_FILE:
        return path
    files = files_under(path, _ONE_FILE[form])
    if len(files) != 1:
        held = some_of(file.relative_to(path) for file in files) or f"no {_ONE_FILE[form]} file"
        raise IadError(f"{path} holds {held}. Set {group}.path to the one file to read.")
    return files[0]


def _cannot_tell(path: Path, group: str, formats: Collection[str], why: str = "") -> IadError:
    return IadError(
        f"Cannot tell the format of {path}{why}."
        f" Set {group}.format to one of: {', '.join(formats)}."
    )
