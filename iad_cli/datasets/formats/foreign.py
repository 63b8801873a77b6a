"""Detection of unsupported formats, so that an error can name them."""

import re
from pathlib import Path

from msgspec import Raw

from iad_cli.core.errors import some_of
from iad_cli.datasets.formats.json_source import json_keys, read_json
from iad_cli.datasets.formats.xml_files import xml_root_tag
from iad_cli.datasets.source import read_head

_JSON_KEYS = {
    "Supervisely's JSON": {"classTitle"},
    "BDD100K's JSON": {"box2d"},
    "Cityscapes' polygons": {"imgHeight", "objects"},
    "Darwin's JSON": {"schema_ref"},
    "Datumaro's JSON": {"items", "label_id"},
    "Labelbox's JSON": {"data_row"},
    "SuperAnnotate's JSON": {"metadata", "instances"},
    "VoTT's JSON": {"asset", "regions"},
    "a project of VIA 3": {"vid_list"},
    "COCO's captions": {"caption", "image_id"},
    "COCO's panoptic segments": {"segments_info"},
}
_NUMBER = r"-?[\d.]+(e[+-]?\d+)?"
_LINES = {
    "DOTA's labels": rf"({_NUMBER} ){{8}}[A-Za-z][\w-]*( \d)?",
    "VisDrone's labels, or MOT's outside a gt.txt": rf"({_NUMBER}, ?){{7,9}}{_NUMBER},?",
    "a list for YOLO in Keras": r"\S+\.\w+( (\d+,){4}\d+)+",
    "WIDER FACE's list": r"(\d+ ){9}\d+",
}
_XML_ROOTS = {"dataset": "dlib's XML", "HRSC_Image": "HRSC's XML", "sequence": "UA-DETRAC's XML"}
_SUFFIXES = {
    "a TFRecord": (".tfrecord", ".tfrecords", ".record"),
    "a Parquet or Arrow table": (".parquet", ".arrow"),
    "JSON lines, other than an ImageFolder's with objects": (".jsonl", ".ndjson", ".manifest"),
    "CrowdHuman's ODGT": (".odgt",),
    "a MATLAB file": (".mat",),
    "GeoJSON or a shapefile": (".geojson", ".shp"),
    "a workbook that has to be saved as CSV": (".xlsx", ".xls", ".ods"),
    "an archive that has to be unpacked": (".zip", ".tar", ".gz", ".tgz", ".xz", ".7z", ".rar"),
}
_MASK_FOLDER = re.compile(r"masks?|seg\w*|labels?|annotations?", re.IGNORECASE)


def foreign_json(keys: set[str]) -> str | None:
    """Return the name of the unsupported format that has these JSON `keys`, if any."""
    if {"bbox", "category_id"} <= keys and "segments_info" not in keys:
        return None  # COCO boxes, whatever else the file has.
    return next((name for name, typical in _JSON_KEYS.items() if typical <= keys), None)


def name_by_path(file: Path, root: Path) -> str | None:
    """Name the unsupported format of a file from its suffix and its folders under `root`."""
    suffix, folders = file.suffix.lower(), file.relative_to(root).parts[:-1]
    if suffix in (".png", ".tif", ".tiff") and any(map(_MASK_FOLDER.fullmatch, folders)):
        return "a mask saved as an image"
    return next((name for name, suffixes in _SUFFIXES.items() if suffix in suffixes), None)


def describe_content(file: Path) -> str:
    """Quote the keys or the first line of a text file in no known format."""
    if file.suffix.lower() == ".json":
        return f" It has the keys {some_of(sorted(json_keys(file)), 8) or 'none'}."
    line = read_head(file).strip().partition("\n")[0][:80]
    return f" It starts with {line!r}." * bool(line)


def name_foreign_format(file: Path) -> str | None:
    """Name the unsupported format of a file from its contents. A broken file raises an error."""
    match file.suffix.lower():
        case ".json":
            if name := foreign_json(keys := json_keys(file)):
                return name
            if {"image_id", "category_id"} <= keys:
                return "a list of COCO results"
            read_json(file, Raw, "JSON")
        case ".xml":
            tag = xml_root_tag(file)[:80]
            return f"{_XML_ROOTS.get(tag, 'XML')} that starts with <{tag}>"
        case ".txt" | ".csv":
            lines = [line.strip()[:1000] for line in read_head(file).split("\n")[:5]]
            for name, pattern in _LINES.items():
                if any(re.fullmatch(pattern, line) for line in lines):
                    return name
    return None
