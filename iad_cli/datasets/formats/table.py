"""Registry of formats. A new format needs one module and one row here."""

from contextlib import suppress
from typing import Literal

from iad_cli.core.errors import IadError, require_choice
from iad_cli.core.registry import Registry
from iad_cli.datasets.formats import (
    coco,
    corner_text,
    createml,
    csv_table,
    cvat,
    imagefolder,
    kitti,
    label_studio,
    labelme,
    mot,
    via,
    voc,
    yolo,
)
from iad_cli.datasets.formats.interface import Format
from iad_cli.datasets.formats.table_format import adopt_table_format

FORMATS: Registry[Format] = Registry(
    "iad.formats",
    {
        "voc": voc.VOC,
        "coco": coco.COCO,
        "yolo": yolo.YOLO,
        "yolo-score-second": yolo.YOLO_SCORE_SECOND,
        "csv": csv_table.CSV,
        "openimages": csv_table.OPEN_IMAGES,
        "cvat": cvat.CVAT,
        "label-studio": label_studio.LABEL_STUDIO,
        "roboflow": coco.ROBOFLOW,
        "labelme": labelme.LABELME,
        "via": via.VIA,
        "imagefolder": imagefolder.IMAGE_FOLDER,
        "createml": createml.CREATEML,
        "kitti": kitti.KITTI,
        "mot": mot.MOT,
        "corner-text": corner_text.CORNER_TEXT,
    },
    adopt_table_format,
)

Use = Literal["truth", "detections", "write"]
"""Name of a field of `Format`."""


def find_format(key: str, name: str, use: Use) -> Format:
    """Return the format that the setting `key` names, if it supports this `use`.

    No plug-in is imported for a built-in name, so none can break or replace a built-in format.
    """
    form = FORMATS.built_in.get(name) or FORMATS.get(name)
    if form is None or getattr(form, use) is None:
        require_choice(key, name, format_names(use))
    assert form
    return form


def check_detection_format(name: str | None) -> None:
    """Refuse a `detector.format` that cannot be read as detections. It may be unset."""
    if name is not None:
        find_format("detector.format", name, "detections")


def format_names(use: Use) -> list[str]:
    """Return the names of the formats that support this `use`, without broken plug-ins."""
    formats = dict(FORMATS.built_in)
    for name in plug_in_names():
        with suppress(IadError):
            formats[name] = FORMATS[name]
    return [name for name, form in formats.items() if getattr(form, use)]


def plug_in_names() -> list[str]:
    """Return the names of other packages' formats, without importing them."""
    return [name for name in FORMATS if name not in FORMATS.built_in]
