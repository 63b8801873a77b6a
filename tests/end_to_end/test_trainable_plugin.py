"""A plug-in detector that learns, in every command that trains or runs a detector."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy import ndimage

from iad_cli import IadError, extend
from iad_cli.config import load_settings
from iad_cli.core import registry
from iad_cli.detectors.checkpoint import read_checkpoint
from iad_cli.experiments.every_object.methods import Methods
from iad_cli.jobs.objects.learning_detector import LearningDetector
from iad_cli.storage.files import digest_path
from tests.generated import experiment, write, write_shapes


class Colours(extend.TrainableImageDetector):
    """Learn each class's colour and area, and find regions of that colour."""

    @dataclass
    class Settings(extend.TrainableDetectorSettings):
        tolerance: float = 40  # the key detector.tolerance

    def train(self, images, generator):
        samples = {}
        for each in images:
            image = each.open()
            for box, name in zip(each.boxes, each.classes, strict=True):
                pixels = np.asarray(image.crop(tuple(box))).reshape(-1, 3)
                samples.setdefault(name, []).append([*pixels.mean(axis=0), len(pixels)])
        return {name: np.median(rows, axis=0) for name, rows in samples.items()}

    def detect(self, image, classes, model):
        for name in classes:
            colour, usual_area = model[name][:3], model[name][3]
            distance = np.linalg.norm(np.asarray(image) - colour, axis=2)
            regions, _ = ndimage.label(distance < self.settings.tolerance)
            for y, x in ndimage.find_objects(regions):
                ratio = (x.stop - x.start) * (y.stop - y.start) / usual_area
                yield name, (x.start, y.start, x.stop, y.stop), min(ratio, 1 / ratio)


@pytest.fixture
def shapes(tmp_path, monkeypatch):
    """Register `Colours` as the entry point `colours`, and return the keys to use it on blocks."""
    point = registry.EntryPoint("colours", f"{__name__}:Colours", "iad.detectors")
    monkeypatch.setattr(
        registry, "_installed", lambda g: {"colours": [point]} if g == point.group else {}
    )
    return f"dataset.path={write_shapes(tmp_path / 'shapes')}", "detector=colours"


@pytest.fixture
def checkpoint(iad_ok, shapes):
    iad_ok("train-detector", *shapes, "hydra.run.dir=trained")
    return "detector.checkpoint=trained/detector.safetensors"


def methods_of(*keys):
    return Methods(load_settings(keys, "every_object"))


def other_shapes(*names):
    """Write new images whose classes have these names: that of blue, that of red, then others."""
    file = write_shapes(Path("others"), 6, seed=1)
    content = json.loads(file.read_text())
    content["categories"] = [{"id": n, "name": name} for n, name in enumerate(names)]
    for box in content["annotations"]:
        box["category_id"] = 1 - box["category_id"]
    return f"dataset.path={write(file, json.dumps(content))}", "detector=colours"


def test_its_checkpoint_holds_its_arrays_and_serves_a_run(iad_ok, shapes, checkpoint):
    stored = read_checkpoint(Path("trained/detector.safetensors"), "colours")
    assert stored.tensors["model.red"][:3].tolist() == [230, 30, 30]
    assert "trained on 18 of these" in iad_ok("detect", *shapes, checkpoint)
    iad_ok("run", *shapes, checkpoint, "strategies=[D,V1D]", "folds=2", "hydra.run.dir=run")
    seconds = pd.read_csv("run/results.csv").groupby("strategy").seconds_per_box.mean()
    assert seconds["V1D"] == pytest.approx(1.8)


@pytest.mark.parametrize(
    ("names", "mapping"), [(("blue", "red"), []), (("sea", "red"), ["detector.classes.sea=blue"])]
)
def test_its_checkpoint_serves_classes_in_another_order(checkpoint, names, mapping):
    table = experiment(*other_shapes(*names), checkpoint, *mapping).detection.table
    assert table.first_accepted(0.99).all()


def test_it_learns_in_a_job_of_pairs(iad_ok, shapes):
    useless = write(Path("d.csv"), "image,class,score,x0,y0,x1,y1\n000,red,1,0,0,2,2")
    first = "detector=file", f"detector.path={useless}", "retrain.switch_to=colours"
    schedule = "retrain.methods=[V1D]", "retrain.batches=[25,75]"
    iad_ok("retrain", shapes[0], *first, *schedule, "hydra.run.dir=run")
    assert pd.read_csv("run/retraining.csv").drawn_fraction[0] == pytest.approx(0.25, abs=0.03)


def test_it_learns_in_an_every_object_job(iad_ok, shapes):
    Path("shapes/003.png").write_text("not an image")
    Image.open("shapes/004.png").resize((320, 240), Image.Resampling.NEAREST).save("shapes/004.png")
    printed = iad_ok("every-object", *shapes, "methods=[draw-all,IAD]", "hydra.run.dir=run")
    assert "Unreadable images, which get no proposals: 1." in " ".join(printed.split())
    rows = pd.read_csv("run/results.csv").set_index("method")
    assert (rows[["precision", "recall"]] == 1).all(axis=None)
    assert rows.drawn["IAD"] < rows.drawn["draw-all"] / 3
    seen = read_checkpoint(Path("run/detector.safetensors"), "colours").training_images
    assert [digest_path(Path(f"shapes/00{n}.png")) in seen for n in (3, 4)] == [False, True]


@pytest.mark.parametrize("is_start", [True, False])
def test_a_job_goes_on_from_a_checkpoint_that_lacks_a_class(checkpoint, is_start):
    methods = methods_of(*other_shapes("blue", "red", "added"), *[checkpoint] * is_start)
    learning = LearningDetector(methods.detector, None, 0)
    if not is_start:
        learning.go_on_from(Path("trained/detector.safetensors"), 54)
    found, truth = learning.propose(0), methods.dataset.objects
    order = found.boxes[:, 0].argsort()
    assert found.boxes[order] == pytest.approx(truth.boxes[truth.image == 0])
    assert found.labels[order].tolist() == truth.label[truth.image == 0].tolist()


def test_its_training_images_have_boxes_in_the_pixels_of_the_file(iad_ok, shapes, monkeypatch):
    Image.open("shapes/000.png").resize((320, 240)).save("shapes/000.png")
    monkeypatch.setattr(Colours, "train", lambda self, images, _: {"boxes": images[0].boxes})
    iad_ok("train-detector", *shapes, "hydra.run.dir=run")
    boxes = read_checkpoint(Path("run/detector.safetensors"), "colours").tensors["model.boxes"]
    listed = json.loads(Path("shapes/truth.json").read_text())["annotations"][:3]
    assert sorted(boxes[:, 0]) == [2 * each["bbox"][0] for each in listed]


@pytest.mark.parametrize(
    ("method", "result", "message"),
    [
        ("train", None, "gave None. It must return a dict"),
        ("train", {"red": [1]}, "gave 'red': [1]. It must return a dict"),
        ("train", {"red": np.array(["a"])}, "NumPy arrays of numbers"),
        ("train", {"red": np.float64(1)}, "np.array([number])"),
        ("detect", None, "gave None. `detect` must yield"),
        ("detect", [("red", (0, 0, 9), 1)], "a box of four finite numbers"),
        ("detect", [("red", (0, 0, 9, 9), 7)], "gave 7.0. A score must be from 0 to 1."),
    ],
)
def test_a_wrong_result_is_named(shapes, monkeypatch, method, result, message):
    monkeypatch.setattr(Colours, method, lambda *_: result)
    with pytest.raises(IadError, match=re.escape(message)):
        methods_of(*shapes).work("IAD")


def test_it_may_find_nothing(shapes, monkeypatch):
    monkeypatch.setattr(Colours, "detect", lambda *_: [])
    status = methods_of(*shapes).work("IAD").job.status(None)
    assert status["drawn"] + status["clicked"] == 54


def test_settings_of_the_wrong_base_are_refused(iad, shapes, monkeypatch):
    monkeypatch.setattr(Colours, "Settings", extend.DetectorSettings)
    assert "extend.TrainableDetectorSettings" in iad("train-detector", *shapes)[1]
