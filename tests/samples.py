"""One small dataset in each format that is read, as its tool lays it out. All are generated.

Each has a cat at 10, 20, 40, 60 in a.jpg and a dog at 50, 10, 90, 30 in b.jpg, both 100 x 80.
"""

import csv
import io
import json

from tests.generated import voc_object, voc_xml, write, write_image

BOXES = [["a.jpg", "cat", 10, 20, 40, 60], ["b.jpg", "dog", 50, 10, 90, 30]]
SIZE = {"width": 100, "height": 80}


def _each(line):
    return [line(name, label, x0, y0, x1 - x0, y1 - y0) for name, label, x0, y0, x1, y1 in BOXES]


def _table(rows):
    csv.writer(stream := io.StringIO()).writerows(rows)
    return stream.getvalue()


def _percent(label, x, y, w, h):
    return {"x": x, "y": y * 1.25, "width": w, "height": h * 1.25, "rectanglelabels": [label]}


def _via_region(label, x, y, w, h):
    shape = {"name": "rect", "x": x, "y": y, "width": w, "height": h}
    return {"shape_attributes": shape, "region_attributes": {"animal": label}}


_ORIGINAL = {"original_width": 100, "original_height": 80}
_VIA = dict(_each(lambda n, *r: (f"{n}123", {"filename": n, "regions": [_via_region(*r)]})))
_VIA_HEADINGS = ["#filename", "file_size", "region_shape_attributes", "region_attributes"]

SAMPLES = {
    "voc": {
        f"{n[0]}.xml": voc_xml(f"<filename>{n}</filename>", voc_object(c, [x + 1, y + 1, *far]))
        for n, c, x, y, *far in BOXES
    },
    "coco": {
        "_annotations.coco.json": {
            "categories": [{"id": c, "name": c} for _, c, *_ in BOXES],
            "images": [{"id": i, "file_name": row[0], **SIZE} for i, row in enumerate(BOXES)],
            "annotations": _each(
                lambda n, c, *box: {"image_id": "ab".index(n[0]), "category_id": c, "bbox": box}
            ),
        }
    },
    "yolo": {
        "_darknet.labels": "cat\ndog\n",
        "a.txt": "0 0.25 0.5 0.3 0.5\n",
        "b.txt": "1 0.7 0.25 0.4 0.25\n",
    },
    "csv": {"_annotations.csv": _table([["filename", "class", "x0", "y0", "x1", "y1"], *BOXES])},
    "retinanet": {"_annotations.csv": _table([[name, *box, c] for name, c, *box in BOXES])},
    "cvat": {
        "annotations.xml": "<annotations>"
        + "".join(
            f'<image name="{n}" width="100" height="80">'
            f'<box label="{c}" xtl="{x0}" ytl="{y0}" xbr="{x1}" ybr="{y1}"/></image>'
            for n, c, x0, y0, x1, y1 in BOXES
        )
        + "</annotations>"
    },
    "label-studio": {
        "project.json": _each(
            lambda n, *r: {
                "data": {"image": f"/data/upload/1/0a1b2c3d-{n}"},
                "annotations": [{"result": [{"value": _percent(*r), **_ORIGINAL}]}],
            }
        )
    },
    "json-min": {
        "project.json": _each(lambda n, *r: {"image": n, "tag": [_percent(*r) | _ORIGINAL]})
    },
    "labelme": {
        f"{name[0]}.json": {
            "shapes": [{"label": c, "points": [box[2:], box[:2]], "shape_type": "rectangle"}],
            "imagePath": f"..\\photos\\{name}",
        }
        for name, c, *box in BOXES
    },
    "via": {"via_region_data.json": _VIA},
    "via-project": {"via.json": {"_via_settings": {}, "_via_img_metadata": _VIA}},
    "via-csv": {
        "via.csv": _table(
            [
                _VIA_HEADINGS,
                *_each(lambda n, *r: [n, 1, *map(json.dumps, _via_region(*r).values())]),
            ]
        )
    },
    "createml": {
        "_annotations.createml.json": _each(
            lambda n, c, x, y, w, h: {
                "image": n,
                "annotations": [
                    {
                        "label": c,
                        "coordinates": {"x": x + w / 2, "y": y + h / 2, "width": w, "height": h},
                    }
                ],
            }
        )
    },
    "corner-text": {f"{row[0][0]}.txt": " ".join(map(str, row[1:])) for row in BOXES},
}

DETECTIONS = {
    "coco": {
        "found.json": _each(
            lambda n, c, *box: {"image_id": n, "category_id": c, "bbox": box, "score": 0.9}
        )
    },
    "voc": {f"{c}.txt": f"{n[0]} 0.9 {x + 1} {y + 1} {x1} {y1}\n" for n, c, x, y, x1, y1 in BOXES},
    "yolo": {name: f"{SAMPLES['yolo'][name].strip()} 0.95\n" for name in ("a.txt", "b.txt")},
    "csv": {
        "found.csv": _table(
            [["image", "class", "x0", "y0", "x1", "y1", "score"], *([*r, 0.9] for r in BOXES)]
        )
    },
    "cvat": {
        "found.xml": SAMPLES["cvat"]["annotations.xml"].replace(
            '"/>', '"><attribute name="confidence">0.9</attribute></box>'
        )
    },
}


def as_text(content):
    return content if isinstance(content, str) else json.dumps(content, indent=1)


def write_files(folder, files):
    for name, content in files.items():
        write(folder / name, as_text(content))
    return folder


def write_sample(kind, annotations, images=None):
    for name, *_ in BOXES:
        write_image((images or annotations) / name)
    return write_files(annotations, SAMPLES[kind])


def boxes_of(dataset):
    frame = dataset.to_frame().round(3)
    return frame[["image", "class", "x0", "y0", "x1", "y1"]].to_numpy().tolist()
