"""Checks for plug-ins. Each runs one on generated data, and raises an IadError if it is wrong.

def test_my_question():
    iad_cli.testing.check_question_type(MyQuestion)
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from PIL import Image

from iad_cli.agents.images.agent import ImageAgent, MostTimeSaved
from iad_cli.agents.images.by_class import as_image_agent
from iad_cli.agents.table import STRATEGIES
from iad_cli.core.arrays import read_only
from iad_cli.core.errors import IadError
from iad_cli.core.records import Collected, Dataset, Images, Objects
from iad_cli.core.registry import Registry
from iad_cli.datasets.formats.frames import to_frame
from iad_cli.datasets.formats.table import FORMATS
from iad_cli.detectors.base import Request
from iad_cli.detectors.table import DETECTORS
from iad_cli.detectors.trainable import TrainableDetector
from iad_cli.engine.annotations import KEPT
from iad_cli.engine.candidates import Candidates
from iad_cli.engine.image_state import ImageState
from iad_cli.engine.question import Option, Question
from iad_cli.engine.question_type import QuestionType, read_page_module
from iad_cli.engine.times import Times
from iad_cli.jobs.objects.job import ObjectJob, ObjectParts, whole_images
from iad_cli.questions.table import QUESTIONS
from iad_cli.simulation.annotator_models import ANNOTATORS, AnnotatorModel
from iad_cli.simulation.detection_metrics import every_pair
from iad_cli.simulation.driver import take_turn
from iad_cli.simulation.image_person import ImagePerson
from iad_cli.simulation.object_metrics import matched_iou
from iad_cli.storage.cache import Cache
from iad_cli.storage.tensors import storable

__all__ = [
    "check_agent",
    "check_annotator",
    "check_detector",
    "check_format",
    "check_question_type",
]

_ALPHA, _TIMES, _IMAGES, _MOST_TURNS = 0.7, Times(1.8, 7, 1.8), 12, 200


def check_question_type(plugin: type[QuestionType]) -> None:
    """Check a question type by asking it wherever it offers a question."""
    with _checking(QUESTIONS, plugin) as question_type:
        module = read_page_module(question_type)
        _expect(
            b"export default" in module, f"{question_type.page_module} has no `export default`."
        )
        asked = list[Question]()

        class Eager(MostTimeSaved):
            def choose_question(
                self, image: ImageState, options: Sequence[Option]
            ) -> Question | None:
                for option in question_type.options(image):
                    is_valid = isinstance(option, Option) and option.seconds > 0 <= option.boxes
                    _expect(is_valid, f"options gave {option!r}, not an Option that takes time.")
                    _expect(option.question.kind == plugin.kind, "options gave another kind.")
                    asked.append(option.question)
                    return option.question
                return super().choose_question(image, options)

        job = _job(Eager)
        job.question_types = {**job.question_types, plugin.kind: question_type}
        _annotate(job)
        _expect(asked, "options never offered a question, in images with many candidates.")


def check_agent(plugin: Any) -> None:
    """Check an `ImageAgent`, a `Strategy` or a `Trainer`, before and after it has learnt."""
    with _checking(STRATEGIES, plugin) as row:
        agent = as_image_agent(row.part, _TIMES, seed=0)
        _annotate(job := _job(lambda: agent))
        images = [job.image_state(job.state.annotations.state(i)) for i in range(_IMAGES)]
        if arrays := storable(agent.fit(images, np.random.default_rng(0)), "fit"):
            _expect(type(agent).load is not ImageAgent.load, "it has fit, and no load.")
            agent.load(arrays)
        _annotate(_job(lambda: agent))


def check_annotator(plugin: type[AnnotatorModel]) -> None:
    """Check the shapes and values that an annotator model gives."""
    with _checking(ANNOTATORS, plugin):
        model = plugin()
        boxes = read_only(_scenes().objects.boxes)
        generator = np.random.default_rng(0)
        overlap = read_only(np.linspace(0, 1, count := len(boxes)))
        for name, found, shape in (
            ("perceive", model.perceive(overlap, boxes, generator), (count,)),
            ("pace", model.pace(count, generator), (count,)),
            ("draw", model.draw(boxes, generator), (count, 4)),
        ):
            _expect(
                np.shape(found) == shape, f"{name} gave the shape {np.shape(found)}, not {shape}."
            )
            _expect(np.isfinite(found).all(), f"{name} gave a value that is not finite.")
        _expect((np.asarray(model.pace(count, generator)) >= 0).all(), "pace gave a negative time.")


def check_detector(plugin: Any, **settings: Any) -> None:
    """Check a detector with these `settings`. A trainable one is trained first."""
    with _checking(DETECTORS, plugin), TemporaryDirectory() as name:
        folder, dataset = Path(name), _scenes(Path(name))
        request = Request(pairs := every_pair(dataset), Cache.at(f"{name}/cache"), "cpu", False)
        detector = plugin(plugin.Settings(kind=plugin.__name__, **settings), request)
        if isinstance(detector, TrainableDetector):
            objects, checkpoint = dataset.objects, folder / "detector.safetensors"
            boxes = Collected(pairs.find(objects.image, objects.label), objects.boxes, True)
            detector.write(detector.fit(boxes, np.random.default_rng(0)), objects.image, checkpoint)
            detector = plugin(replace(detector.settings, checkpoint=str(checkpoint)), request)
        detect, boxes_given = detector.detect, list[Any]()

        def recording(*arguments: Any) -> Any:
            found = list(detect(*arguments))
            boxes_given.extend(each[1] for each in found)
            return found

        detector.detect = recording
        detector.propose()
        corners = np.reshape(boxes_given, (-1, 4))
        is_valid = (corners[:, 2:] >= corners[:, :2]).all() and corners.max(initial=0) > 1
        _expect(is_valid or not boxes_given, "its boxes are not x0, y0, x1, y1 in pixels.")


def check_format(plugin: Any) -> None:
    """Check that a `TableFormat` reads the boxes that it has written."""
    with _checking(FORMATS, plugin), TemporaryDirectory() as name:
        _expect(plugin.write, "it needs `write` for this check.")
        written, path = to_frame(_scenes()), Path(name, f"boxes{plugin.suffix}")
        plugin.write(written, path)
        found = plugin.read(path)
        for column in ("image", "class", "x0", "y0", "x1", "y1"):
            is_same = column in found and found[column].tolist() == written[column].tolist()
            _expect(is_same, f"the column {column} is not read as it was written.")


@contextmanager
def _checking(registry: Registry[Any], plugin: Any) -> Iterator[Any]:
    name = getattr(plugin, "__name__", type(plugin).__name__)
    try:
        yield registry.adopt(plugin)
    except Exception as error:  # the plug-in's own code may raise anything
        kind = "" if isinstance(error, IadError) else f"{type(error).__name__}: "
        raise IadError(
            f"{name} is not a valid plug-in for {registry.group}: {kind}{error}"
        ) from error


def _expect(condition: object, fault: str) -> None:
    if not condition:
        raise IadError(fault)


def _scenes(folder: Path | None = None) -> Dataset:
    """Return images with four red or blue squares each, and write them if there is a `folder`."""
    generator, count = np.random.default_rng(0), 4 * _IMAGES
    corner = np.c_[np.arange(count) % 4 * 50 + 5, generator.integers(5, 60, count)]
    image = np.arange(count) // 4
    label = generator.integers(2, size=count)
    no = np.zeros(count, bool)
    objects = Objects(image, label, np.c_[corner, corner + 35] * 1.0, no, no)
    images = Images(
        [f"{n}.png" for n in range(_IMAGES)], np.full((_IMAGES, 2), [200.0, 100]), folder
    )
    for number in range(_IMAGES) if folder else ():
        picture = Image.new("RGB", (200, 100), "grey")
        for row in np.flatnonzero(image == number):
            picture.paste(("blue", "red")[label[row]], tuple(objects.boxes[row].astype(int)))
        picture.save(images.file(number))
    return Dataset("generated", images, ["blue", "red"], objects)


def _job(agent: Callable[[], ImageAgent]) -> ObjectJob:
    """Return a job with three candidates on each object, some loose and some of the wrong class."""
    dataset, parts, generator = _scenes(), ObjectParts(agent), np.random.default_rng(1)
    for image in range(_IMAGES):
        own = dataset.objects.take(np.flatnonzero(dataset.objects.image == image).repeat(3))
        labels = own.label ^ (generator.random(12) < 0.1)
        boxes, scores = own.boxes + generator.normal(0, 3, (12, 4)), generator.uniform(0.3, 1, 12)
        parts.store.put_candidates(
            image, Candidates.of_start(image, boxes, labels, scores).merged()
        )
    items = whole_images(dataset.images, dataset.classes)
    return ObjectJob(items, _ALPHA, _TIMES, np.arange(_IMAGES), parts)


def _annotate(job: ObjectJob) -> None:
    dataset = _scenes()
    person = ImagePerson(dataset, AnnotatorModel(), _ALPHA, _TIMES, 0, job.preview)
    has_ended = not all(take_turn(job, person, job.order) for _ in range(_MOST_TURNS))
    _expect(
        has_ended, f"an image is not finished after {_MOST_TURNS} questions. Do answers change it?"
    )
    kept = job.state.annotations.rows(*KEPT)
    right = np.count_nonzero(matched_iou(kept, dataset, _ALPHA))
    objects = len(dataset.objects.image)
    _expect(
        right == len(kept) == objects,
        f"an exact annotator ended with {len(kept)} boxes, {right} of them right, on"
        f" {objects} objects.",
    )
