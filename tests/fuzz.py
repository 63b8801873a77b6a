"""Damage each reader's sample files in seeded ways. Only a result or a short error may follow."""

import random
import re
import warnings
from collections import Counter

import numpy as np

from iad_cli import IadError, load_dataset
from iad_cli.datasets.detections import Conventions, interpret, read_detections
from iad_cli.datasets.formats.csv_table import read_labels
from iad_cli.datasets.load import DatasetSettings
from iad_cli.datasets.load import load_dataset as load_truth
from iad_cli.detectors.file import match_detections
from tests.generated import write_image
from tests.samples import DETECTIONS, SAMPLES, as_text, write_files, write_sample

LONGEST_ERROR = 1500
VALUES = [
    *("", "0", "-1", "1e308", "-1e308", "1e999", "NaN", "9" * 30, "9" * 5000, "1,5", "1e-320", "²"),
    *("null", "true", "[]", "{}", "[[]]", '""', '"x"', "[1]", '{"a":1}', '"\\u0000"', "\0", "猫"),
    *(
        "../..",
        "/",
        ".",
        "\n",
        '"',
        "<",
        "*a",
        "&a [1]",
        "x" * 5000,
        " ",
        "1 2 3",
        "http://[",
        "all",
    ),
]
TOKENS = [rb"[\d.]+", rb'"[^"\n]*"', rb"[\w.-]+", rb"\[[^][]*\]|\{[^{}]*\}|(?<=>)[^<]+"]

_RICH = {
    "yolo-yaml": {
        "data.yaml": "path: .\ntrain: [train.txt]\nval: images\nnc: 2\nnames: {1: cat, 3: dog}\n",
        "train.txt": "data/images/a.jpg\n",
        "labels/a.txt": "1 0.25 0.5 0.3 0.5\n3 0.1 0.1 0.4 0.1 0.3 0.6\n",
    },
    "devkit": {
        **{f"Annotations/{name}": text for name, text in SAMPLES["voc"].items()},
        "ImageSets/Main/trainval.txt": "a\nb\n",
    },
    "cvat-shapes": {
        "t.xml": '<annotations><image name="a.jpg" width="100" height="80">'
        '<polygon label="c" points="1,2;30,4;5,60"/><mask label="c" left="1" top="2" width="3"'
        ' height="4"/><ellipse label="c" cx="9" cy="9" rx="4" ry="5" rotation="30"/>'
        "</image></annotations>"
    },
    "coco-shapes": {
        "t.json": {
            "images": [{"id": 1, "coco_url": "x/val/a.jpg", "not_exhaustive_category_ids": [1]}],
            "categories": [{"id": 0, "name": "p"}, {"id": 1, "name": "c", "supercategory": "p"}],
            "annotations": [
                {"image_id": 1, "category_id": 1} | shape
                for shape in (
                    {"bbox": [9, 9, 9, 5], "attributes": {"rotation": 30}},
                    {"segmentation": [[1, 2, 30, 4, 5, 60]]},
                    {"segmentation": {"size": [80, 100], "counts": [90, 5, 7905]}},
                    {"segmentation": {"size": [80, 100], "counts": "j25Qg7"}},
                )
            ],
        }
    },
}
_LONG_LINES = {"a.txt": "0 0.25 0.5 0.3 0.5 0.2 0.4 0.9 0.3 0.6 0.8 0.7 2\n" * 2}
TARGETS = {
    **{f"truth {kind}": files for kind, files in (SAMPLES | _RICH).items()},
    **{f"found {kind}": files for kind, files in (DETECTIONS | {"pose": _LONG_LINES}).items()},
    "labels csv": {"l.csv": 'image,class,confidence\na.jpg,"cat, dog",1\nb.jpg,cat,0\n'},
}


def damage(content, generator):
    for _ in range(generator.choice([1, 1, 2, 4])):
        tokens, way = list(re.finditer(generator.choice(TOKENS), content)), generator.random()
        start, end = sorted(generator.randrange(len(content) + 1) for _ in range(2))
        if way < 0.7 and tokens:
            start, end = generator.choice(tokens).span()
            new = generator.choice([*map(str.encode, VALUES), *(t[0] for t in tokens)])
            is_quoted = content[start] == ord('"') and generator.random() < 0.5
            new = b'"%b"' % new.strip(b'"') if is_quoted else new
        else:
            new = generator.choice([b"", content[start:end] * 2, generator.randbytes(2)])
        content = content[:start] + new + content[end:]
    return content


def fuzz(target, folder, rounds, seed=0):
    """Return how many damaged files were read and refused. Any other outcome is raised."""
    generator, outcomes, files = random.Random(f"{target} {seed}"), Counter(), TARGETS[target]
    home = write_files(folder / "fuzzed", files)
    for name in ("a.jpg", "b.jpg"):
        write_image(home / "images" / name)
    truth = load_truth(DatasetSettings(str(write_sample("yolo", folder / "truth"))))
    for _ in range(rounds):
        name = generator.choice(list(files))
        (home / name).write_bytes(damaged := damage(as_text(files[name]).encode(), generator))
        try:
            with warnings.catch_warnings(action="error", category=RuntimeWarning):
                assert np.isfinite(_read(target, home, truth)).all()
            outcomes["read"] += 1
        except IadError as error:
            outcomes["refused"] += 1
            assert len(str(error)) <= LONGEST_ERROR, str(error)[:300]  # noqa: PT017
        except BaseException as error:
            error.add_note(f"{target}, {name}: {damaged[:600]!r}")
            raise
        write_files(home, {name: files[name]})
    return outcomes


def _read(target, home, truth):
    if target.startswith("truth"):
        return load_dataset(home).to_frame()[["x0", "y0", "x1", "y1"]].to_numpy()
    if target.startswith("labels"):
        return read_labels(home / "l.csv").boxes
    listing = interpret(read_detections(home, None), truth.numbering, Conventions(), home)
    return match_detections(listing, truth.pairs, {}, home, True).proposals.boxes
