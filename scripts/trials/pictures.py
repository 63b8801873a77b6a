"""Read a campaign's exports with other people's libraries, and compare the pixels with the page's.

    PYTHON scripts/trials/pictures.py SCRATCH PHOTOS...

PYTHON is of a throwaway environment with any of datumaro, rfdetr, torchvision and ultralytics. The
folders of PHOTOS get a campaign in the new folder SCRATCH, where a simulated annotator draws one
box an image. For each library and format, this prints how many images it finds, and how far the
pixels in its box lie from those in the annotator's, in levels of 255.
"""

import json
import re
import subprocess
import sys
from collections.abc import Callable, Iterator
from importlib import import_module
from importlib.metadata import version
from importlib.util import find_spec
from io import BytesIO
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from urllib.request import Request, urlopen

import numpy as np
from PIL import Image

IAD = Path(__file__).parents[1] / "iad", "campaign"
BOX = np.array([0.7, 1 / 6, 0.9, 0.5])
"""The simulated annotator draws this box, in fractions of the image."""

Crops = Iterator[tuple[str, Any]]
"""The name of each image that has a box, and the RGB pixels in that box."""


def crop(pixels: Any, box: Any) -> Any:
    x0, y0, x1, y1 = np.round(np.array(box, float)).astype(int)
    return np.asarray(pixels, float)[y0:y1, x0:x1]


def annotate(job: Path) -> dict[str, Any]:
    """Draw a box in every image, and return what the page has shown in each."""
    shown = {}
    with subprocess.Popen([*IAD, "serve", job, "--port=0"], stdout=subprocess.PIPE) as server:
        assert server.stdout
        link = re.findall(r"http\S+", server.stdout.readline().decode())[0]

        def post(route: str, **body: object) -> Any:
            headers = {"Content-Type": "application/json"}
            return json.load(urlopen(Request(link + route, json.dumps(body).encode(), headers)))

        link += post("/join", name="simulated")["link"]
        while (question := post("question"))["kind"] != "done":
            box = (BOX * np.tile(question["size"], 2)).round().tolist()
            picture = Image.open(BytesIO(urlopen(link + question["picture"]).read()))
            shown[question["image"]] = crop(picture, box)
            reply = {"answer": "done" if question["boxed"] else "box", "box": box, "seconds": 1}
            post("answer", question=question["id"], **reply)
        server.terminate()
    return shown


def ultralytics(root: Path) -> Crops:
    data = import_module("ultralytics.data.utils").check_det_dataset(str(root / "data.yaml"))
    for split in {data["train"], data["val"]}:
        dataset = import_module("ultralytics.data").YOLODataset(split, data=data, augment=False)
        for label in dataset.labels:
            pixels = import_module("ultralytics.utils.patches").imread(label["im_file"])[..., ::-1]
            (box,) = label["bboxes"]
            corners = np.r_[box[:2] - box[2:] / 2, box[:2] + box[2:] / 2]
            yield label["im_file"], crop(pixels, corners * (label["shape"][::-1] * 2))


def torchvision(root: Path) -> Crops:
    for file in root.glob("annotations/*.json"):
        folder = root / "images" / file.stem.removeprefix("instances_")
        dataset = import_module("torchvision.datasets").CocoDetection(folder, file)
        for image, (found,) in dataset:
            x, y, width, height = found["bbox"]
            name = dataset.coco.imgs[found["image_id"]]["file_name"]
            yield name, crop(image, [x, y, x + width, y + height])


def datumaro(root: Path, form: str) -> Crops:
    for item in import_module("datumaro").Dataset.import_from(str(root), form):
        (box,) = (each for each in item.annotations if each.type.name == "bbox")
        corners = np.subtract(box.points, [1, 1, 0, 0] if "voc" in form else 0)
        pixels = item.media.data
        yield f"{item.id}.", crop(pixels[..., 2::-1] if pixels.ndim == 3 else pixels, corners)


def rfdetr(root: Path) -> Crops:
    """Build its datasets as its training does, less the augmentations."""
    keys = "square_resize_div_64", "multi_scale", "expanded_scales", "segmentation_head"
    rules = dict.fromkeys((*keys, "do_random_resize_via_padding"), False)
    given = SimpleNamespace(dataset_dir=root, patch_size=16, num_windows=2, **rules)
    for split in ("train", "val"):
        dataset = import_module("rfdetr.datasets").build_roboflow(split, given, 384)
        dataset._transforms = None
        for image, found in dataset:
            name = dataset.coco.imgs[int(found["image_id"])]["file_name"]
            yield name, crop(image, found["boxes"][0])


READERS: list[tuple[str, str, Callable[[Path], Crops]]] = [
    ("ultralytics", "yolo", ultralytics),
    ("torchvision", "coco", torchvision),
    ("datumaro", "coco", lambda root: datumaro(root, "coco_instances")),
    ("datumaro", "voc", lambda root: datumaro(root, "voc_detection")),
    ("rfdetr", "roboflow", rfdetr),
]


def compare(shown: dict[str, Any], found: Crops) -> str:
    def stem(name: str) -> str:
        return "/".join(Path(name).parts[-2:]).rpartition(".")[0]

    seen = {stem(name): np.atleast_3d(pixels) for name, pixels in found}
    errors = [abs(seen[stem(n)] - p).mean() for n, p in shown.items() if stem(n) in seen]
    return f"{len(errors)} of {len(shown)} images, mean error at most {max(errors):.1f}"


def main(scratch: str, *folders: str) -> None:
    results, job = [], Path(scratch).resolve() / "job"
    photos = job.with_name("photos")
    photos.mkdir(parents=True)
    for number, folder in enumerate(folders):
        (photos / str(number)).symlink_to(Path(folder).resolve())
    keys = "--objects=thing", f"detector.model={job}/none"
    subprocess.run([*IAD, "init", job, f"--images={photos}", *keys], check=True)
    shown = annotate(job)
    for library, form, read in READERS:
        if not (to := job.with_name(form)).exists():
            flags = f"--format={form}", f"--to={to}", "--split=70,30", "--no-detector"
            subprocess.run([*IAD, "export", job, *flags], check=True)
        if find_spec(library):
            results.append(f"{library} {version(library)}, {form}: {compare(shown, read(to))}")
    print(*results, sep="\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
