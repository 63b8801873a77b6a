"""Small inputs for the tests. All but `copy_sample` are generated."""

import json
import shutil
from dataclasses import replace
from xml.sax.saxutils import escape

import numpy as np
from PIL import Image

from iad_cli.agents.trainer import TrainingJob
from iad_cli.config import load_settings
from iad_cli.core.arrays import offsets_from_lengths
from iad_cli.core.masks import encode
from iad_cli.core.records import Dataset, Images, Objects
from iad_cli.engine.candidates import Candidates
from iad_cli.engine.dialogs.answered import AnsweredProposals
from iad_cli.engine.dialogs.questions import Costs
from iad_cli.engine.dialogs.replay import proposals_to_verify
from iad_cli.engine.dialogs.series import Series
from iad_cli.experiments.table.experiment import Experiment


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8", newline="")
    return path


def voc_object(name, box, extra=""):
    corners = zip(("xmin", "ymin", "xmax", "ymax"), box, strict=True)
    bndbox = "".join(f"<{tag}>{value}</{tag}>" for tag, value in corners)
    return f"<object><name>{escape(name)}</name>{extra}<bndbox>{bndbox}</bndbox></object>"


def voc_xml(*objects, size=(100, 80)):
    stated = f"<size><width>{size[0]}</width><height>{size[1]}</height></size>" if size else ""
    return f"<annotation>{stated}{''.join(objects)}</annotation>"


def coco_text(image_ids=(1, 2), class_ids=(1, 2), **first):
    """Return a COCO file with a cat in 000007.jpg and a dog in b.jpg; `first` alters the cat."""
    sizes = {"width": 100, "height": 80}
    names = zip(image_ids, ("000007.jpg", "b.jpg"), strict=True)
    boxes = [
        {"image_id": image, "category_id": label, "bbox": [10, 20, 30, 40]}
        for image, label in zip(image_ids, class_ids, strict=True)
    ]
    content = {
        "images": [{"id": key, "file_name": name, **sizes} for key, name in names],
        "categories": [{"id": class_ids[1], "name": "dog"}, {"id": class_ids[0], "name": "cat"}],
        "annotations": [boxes[0] | first, boxes[1]],
    }
    return json.dumps(content, indent=1)


def write_image(path, size=(100, 80), mode="RGB", colour=0, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new(mode, size, colour).save(path, **options)
    return path


def scene(seed, size=(240, 180)):
    """Return a picture of random smooth patches of colour."""
    patches = np.random.default_rng(seed).integers(0, 256, (size[1] // 30, size[0] // 30, 3))
    return Image.fromarray(patches.astype(np.uint8)).resize(size, Image.Resampling.BICUBIC)


def write_voc_case(folder, images=60, classes=("cat", "dog")):
    """Write VOC XML and result files in which higher scores go with tighter boxes."""
    generator = np.random.default_rng(0)
    lines = {name: [] for name in classes}
    for image in range(images):
        objects = []
        for name in generator.choice(classes, generator.integers(1, 3), replace=False):
            box = np.array([10, 10, 60, 50]) + generator.integers(0, 20, 4)
            objects.append(voc_object(name, box))
            for score in generator.random(generator.integers(0, 5)):
                guess = box + generator.normal(0, 12 * (1 - score), 4)
                lines[name].append(f"{image:06d} {score:.4f} {' '.join(map(str, guess.round(1)))}")
        write(folder / "truth" / f"{image:06d}.xml", voc_xml(*objects))
    for name, own in lines.items():
        write(folder / "found" / f"comp4_det_test_{name}.txt", "\n".join(own))
    return folder / "truth", folder / "found"


def rectangle(x0, y0, x1, y1):
    """Return the counts of a rectangular mask in an image of 100 x 80."""
    pixels = np.zeros((80, 100), dtype=bool)
    pixels[y0:y1, x0:x1] = True
    return encode(pixels)


def write_mask_case(folder, images=80, classes=("cat", "dog")):
    """Write images, COCO truth, results whose higher scores go with tighter masks, and features."""
    generator, size = np.random.default_rng(0), [80, 100]
    listed, truth, results = [], [], []
    for image in range(images):
        write_image(folder / "images" / f"{image}.png", colour=(image, 90, 160))
        listed.append({"id": image, "file_name": f"{image}.png", "width": 100, "height": 80})
        for label in range(len(classes)):
            box, score = (
                generator.integers(0, 15, 4) + np.array([10, 10, 60, 50]),
                generator.random(),
            )
            guess = (box + generator.normal(0, 12 * (1 - score), 4)).clip(0).astype(int)
            ids = {"image_id": image, "category_id": label}
            truth.append({**ids, "segmentation": {"size": size, "counts": rectangle(*box)}})
            mask = {"size": size, "counts": rectangle(*guess)}
            results.append({**ids, "segmentation": mask, "score": score**0.5})
    categories = [{"id": label, "name": name} for label, name in enumerate(classes)]
    content = {"images": listed, "categories": categories, "annotations": truth}
    write(folder / "truth.json", json.dumps(content))
    write(folder / "masks.json", json.dumps(results))
    np.save(folder / "features.npy", generator.normal(size=(len(results), 4)))
    return [f"dataset.path={folder / 'truth.json'}", f"masks.path={folder / 'masks.json'}"]


def copy_sample(voc2007, folder, count):
    """Copy the first real sample images, with their annotations, to a bare folder."""
    folder.mkdir()
    for name in (voc2007 / "ImageSets/Main/sample.txt").read_text().split()[:count]:
        shutil.copy(voc2007 / "Annotations" / f"{name}.xml", folder)
        shutil.copy(voc2007 / "JPEGImages" / f"{name}.jpg", folder)
    return folder


def series_of(scores, labels=None):
    """Return series whose only feature is the score, from a list of scores for each pair."""
    flat = np.array([score for own in scores for score in own], dtype=np.float32)
    features = np.zeros((len(flat), 5), dtype=np.float32)
    features[:, 0] = flat
    offsets = offsets_from_lengths(np.array([len(own) for own in scores], dtype=int))
    labels = np.zeros(len(scores), dtype=int) if labels is None else np.array(labels)
    boxes, sizes = np.tile([0.0, 0, 1, 1], (len(flat), 1)), np.ones((len(scores), 2))
    return Series(offsets, labels, sizes, np.arange(len(flat)), features, boxes)


def training_set(scores, generator, labels=None):
    """Return a set in which each score is the true probability of acceptance."""
    series = series_of(scores, labels)
    accepted = generator.random(len(series.rows)) < series.features[:, 0]
    return answered(series, accepted)


def answered(series, accepted):
    """Return a training fold in which each dialog has an image, and no answer is a close call."""
    return AnsweredProposals.given(series, np.arange(len(series.labels)), accepted - 0.5)


def fit(trainer, sets, generators, classes=1):
    jobs = [
        TrainingJob(s, classes, Costs(1.8, 7), g) for s, g in zip(sets, generators, strict=True)
    ]
    return [fitted.strategy for fitted in trainer.fit_all(jobs)]


def planned(strategy, series):
    """Return how many proposals of each dialog a strategy verifies, if all are rejected."""
    dialog = series.offsets.searchsorted(proposals_to_verify(strategy, series), "right") - 1
    return np.bincount(dialog, minlength=len(series.labels)).tolist()


def experiment(*overrides):
    return Experiment(load_settings(overrides))


def write_shapes(folder, images=20, size=(160, 120), side=(24, 44), seed=0):
    """Write photos of red and blue blocks, and their COCO file. Every seventh is empty."""
    generator, listed, boxes = np.random.default_rng(seed), [], []
    folder.mkdir(parents=True)
    for image in range(images):
        pixels = generator.integers(100, 140, (size[1], size[0], 3), dtype=np.uint8)
        for column in range(3 * (image % 7 != 6)):
            width, height = generator.integers(*side, 2).tolist()
            x = column * size[0] // 3 + int(generator.integers(size[0] // 3 - width))
            y, label = int(generator.integers(size[1] - height)), int(generator.integers(2))
            pixels[y : y + height, x : x + width] = [(230, 30, 30), (30, 30, 230)][label]
            boxes.append({"image_id": image, "category_id": label, "bbox": [x, y, width, height]})
        Image.fromarray(pixels).save(folder / f"{image:03d}.png")
        name = f"{image:03d}.png"
        listed.append({"id": image, "file_name": name, "width": size[0], "height": size[1]})
    classes = [{"id": n, "name": name} for n, name in enumerate(("red", "blue", "never seen"))]
    content = {"images": listed, "categories": classes, "annotations": boxes}
    return write(folder / "truth.json", json.dumps(content))


def dataset_of(objects, images=1, classes=("cat", "dog")):
    """Return a dataset of 100 x 100 images, from rows of an image, a label and a box."""
    image, label, boxes = (np.array(column) for column in zip(*objects, strict=True))
    no = np.zeros(len(image), dtype=bool)
    listed = Images([f"{n}.jpg" for n in range(images)], np.full((images, 2), 100.0))
    return Dataset("made", listed, list(classes), Objects(image, label, boxes * 1.0, no, no))


def candidates_of(rows):
    """Return candidates from rows of an image, a label, a box and a score, in their order."""
    image, label, boxes, scores = (np.array(column) for column in zip(*rows, strict=True))
    return replace(Candidates.of_start(0, boxes * 1.0, label, scores), image=image)


def write_tiny_dinov2(folder):
    """Write a random backbone of one layer, whose features say little more than colour."""
    import torch
    from transformers import BitImageProcessor, Dinov2Config, Dinov2Model

    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        config = Dinov2Config(hidden_size=16, num_hidden_layers=1, num_attention_heads=2)
        Dinov2Model(config).save_pretrained(folder)
    BitImageProcessor().save_pretrained(folder)
    return folder
