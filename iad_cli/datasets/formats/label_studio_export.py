"""Writer of Label Studio tasks and their labelling interface."""

import json
from pathlib import Path
from typing import Any
from urllib.parse import quote
from xml.etree.ElementTree import Element, SubElement

from iad_cli.core.records import Dataset
from iad_cli.datasets.formats.interface import Provenance
from iad_cli.datasets.formats.xml_files import xml_text
from iad_cli.storage.files import write_text

_BOX_KEYS = "x", "y", "width", "height"


def write_label_studio(dataset: Dataset, path: Path, provenance: Provenance | None = None) -> None:
    """Write a task for each image, and NAME.label_config.xml beside them. Crowds are left out.

    An image is linked as Label Studio serves local files. The columns of a `provenance` become
    each region's `meta`.
    """
    config = path.with_suffix(".label_config.xml")
    images, columns = dataset.images, provenance.columns if provenance else {}
    sizes = images.sizes.round().astype(int).tolist()
    results: list[list[dict[str, Any]]] = [[] for _ in sizes]
    for row, (image, label, (x0, y0, x1, y1), _, crowd) in enumerate(dataset.objects.rows()):
        if crowd:
            continue
        across, down = 100 / images.sizes[image]
        box_percent = x0 * across, y0 * down, (x1 - x0) * across, (y1 - y0) * down
        value = dict(zip(_BOX_KEYS, (round(each, 8) for each in box_percent), strict=True))
        meta = [f"{name}: {values[row]}" for name, values in columns.items()]
        result = {
            "id": f"box{len(results[image]) + 1}",
            "type": "rectanglelabels",
            "from_name": "label",
            "to_name": "image",
            "original_width": sizes[image][0],
            "original_height": sizes[image][1],
            "image_rotation": 0,
            "value": value | {"rotation": 0, "rectanglelabels": [dataset.classes[label]]},
            **({"meta": {"text": [", ".join(meta)]}} if meta else {}),
        }
        results[image].append(result)
    info = provenance.to_info() if provenance else {}
    tasks = [
        {
            "id": index + 1,
            "data": {"image": f"/data/local-files/?d={quote(name)}"},
            "meta": {"width": sizes[index][0], "height": sizes[index][1], **info},
            "annotations": [{"result": results[index]}],
        }
        for index, name in enumerate(images.names)
    ]
    write_text(config, _interface(dataset.ids.in_order(dataset.classes)))
    write_text(path, json.dumps(tasks))


def _interface(classes: list[str]) -> str:
    view = Element("View")
    SubElement(view, "Image", name="image", value="$image", zoom="true")
    tool = SubElement(view, "RectangleLabels", name="label", toName="image")
    for name in classes:
        SubElement(tool, "Label", value=name)
    return xml_text(view)
