"""The detector of an every-object job, which learns from each finished image.

Every refit is cached. After a run is killed, the next run replays its dialogs and trains nothing
twice.
"""

from dataclasses import fields
from pathlib import Path

import numpy as np

from iad_cli.core.arrays import Bools, Floats, Ints, rows_by_group
from iad_cli.core.randomness import Stream
from iad_cli.core.records import Detections
from iad_cli.detectors.checkpoint import read_checkpoint
from iad_cli.detectors.chunks import ARRAYS, Chunk
from iad_cli.detectors.incremental import FROM_SCRATCH, IncrementalDetector
from iad_cli.detectors.trainable import AnnotatedImage
from iad_cli.detectors.training import CHECKPOINT
from iad_cli.engine.annotations import Annotations
from iad_cli.engine.candidates import Candidates
from iad_cli.engine.image_state import corners
from iad_cli.storage.files import digest, digest_path
from iad_cli.storage.tensors import read_tensors

WARM_IMAGES = 25
"""A starting checkpoint that has every class is not refitted before this many images are done."""


class StartingBoxes:
    """Boxes from another detector for the job's images, such as those in the user's file."""

    MAX_BOXES = 1000
    """The maximum number per image. The best are kept."""

    def __init__(self, found: Detections, images: int) -> None:
        from scipy.stats import rankdata

        scores, self._found = found.scores, found
        are_probabilities = np.all((scores >= 0) & (scores <= 1))
        self._scores = scores if are_probabilities else rankdata(scores) / (len(scores) + 1)
        self._rows = rows_by_group(found.image, images)

    def of(self, image: int) -> Candidates:
        found, rows = self._found, self._rows[image]
        rows = rows[np.argsort(-self._scores[rows], kind="stable")[: self.MAX_BOXES]]
        return Candidates.of_start(image, found.boxes[rows], found.label[rows], self._scores[rows])


class LearningDetector:
    """A detector with its present model. It sees only the boxes that annotators delivered.

    Attributes:
        checkpoint: The file of the last refit, or of the model that the job started from.
        boxes_learnt: The number of boxes at the last refit.
    """

    def __init__(
        self, detector: IncrementalDetector, start: StartingBoxes | None, seed: int
    ) -> None:
        self.boxes_learnt = 0
        given = detector.settings.checkpoint
        self.checkpoint = self._given = Path(given).expanduser() if given else None
        self._effort = 1
        self._min_images = WARM_IMAGES if given and (detector.labels >= 0).all() else 0
        self.detector, self._start, self._seed = detector, start, seed
        self._annotated: dict[int, AnnotatedImage] = {}
        self._model = detector.load_start()
        self._key = digest(detector.weights_key, detector.settings.recipe(), seed)

    @property
    def is_trained(self) -> bool:
        return self._model is not None

    @property
    def boxes_known(self) -> int:
        return sum(len(each.labels) for each in self._annotated.values())

    def go_on_from(self, checkpoint: Path, boxes: int) -> None:
        """Load an earlier refit of this job, which was trained on this number of `boxes`."""
        stored = read_checkpoint(checkpoint, self.detector.settings.kind)
        # If the job has gained classes since then, a refit is due.
        known, classes = stored.classes, self.detector.pairs.classes
        labels = np.array([known.index(name) if name in known else -1 for name in classes])
        self._model = self.detector.load(stored, labels)
        self.checkpoint, self.boxes_learnt = checkpoint, boxes if (labels >= 0).all() else 0
        self._effort = 1

    def start_again(self) -> None:
        """Discard all refits. The next one trains for longer, to catch up."""
        self.checkpoint, self._model = self._given, self.detector.load_start()
        self.boxes_learnt, self._effort = 0, FROM_SCRATCH

    def propose(self, image: int) -> Candidates:
        """Return an image's candidates. Until there is a model, these are the starting boxes."""
        parts = [self._start.of(image) if self._start else Candidates.none()]
        if self._model is None:
            self.detector.appearance(image)  # to find out whether it can be read
        elif found := self.detector.find_objects(self._model, image):
            parts.append(Candidates.of_findings(image, self.detector.images.sizes[image], found))
        return Candidates.join(parts).merged()

    def propose_chunk(self, images: Ints) -> list[tuple[int, Candidates, Floats]]:
        """Return those of some images that are readable, with their candidates and appearance."""
        detector, chunk = self.detector, Chunk(self.detector.reader, images)

        def build(folder: Path) -> None:
            found = [(self.propose(i), detector.appearance(i)) for i in images.tolist()]
            readable = [at for at, (_, vector) in enumerate(found) if vector is not None]
            arrays = vars(Candidates.join([Candidates.none(), *(found[at][0] for at in readable)]))
            vectors = np.array([found[at][1] for at in readable])
            chunk.write(folder, arrays | {"readable": images[readable], "appearance": vectors})

        start = [vars(self._start.of(image)) for image in images.tolist()] if self._start else []
        model = self.checkpoint and digest_path(self.checkpoint), detector.pairs.classes
        inputs = [
            self._key,
            model,
            chunk.key,
            images.tolist(),
            [digest(*each.values()) for each in start],
        ]
        entry = detector.cache.fetch("boxes", inputs, chunk.about, build, detector)
        arrays = read_tensors(entry / ARRAYS)[0]
        found = Candidates(*(arrays[each.name] for each in fields(Candidates)))
        readable = zip(arrays["readable"].tolist(), arrays["appearance"], strict=True)
        return [(image, found.take(found.image == image), vector) for image, vector in readable]

    def observe(self, image: int, boxes: Floats, labels: Ints, exact: Bools) -> None:
        """Set all the (N, 4) `boxes` of a finished image, in pixels. They replace earlier ones."""
        if image not in self.detector.faults:
            fractions = boxes / np.tile(self.detector.images.sizes[image], 2)
            self._annotated[image] = AnnotatedImage(image, fractions, labels, exact)

    def forget(self, images: Ints) -> None:
        """Remove images from the training set, because they are no longer finished."""
        for image in images.tolist():
            self._annotated.pop(image, None)

    def finish(self) -> Path | None:
        """Refit on any new boxes, and return the checkpoint, if there is one."""
        self.refit(0)
        return self.checkpoint

    def is_due(self, growth: float) -> bool:
        """Tell whether the number of boxes has grown by this share since the last refit."""
        has_grown = self.boxes_known > (1 + growth) * self.boxes_learnt
        return has_grown and len(self._annotated) >= self._min_images

    def refit(self, growth: float) -> None:
        """Train on all finished images, if the number of boxes has grown by this share."""
        if not self.is_due(growth):
            return
        detector, annotated, boxes = self.detector, [*self._annotated.values()], self.boxes_known
        sizes = detector.images.sizes

        def build(folder: Path) -> None:
            from iad_cli.detectors.hardware import seeded

            generator = Stream.TRAINING.generator(self._seed, len(annotated))
            with seeded(generator, detector.request.device):
                tensors = detector.learn(self._model, annotated, generator, self._effort)
            images = np.array([each.image for each in annotated])
            detector.write(tensors, images, folder / CHECKPOINT)

        about = f"{detector.name}: {boxes:,} boxes in {len(annotated):,} images"
        known = [
            digest(detector.image_digest(a.image), sizes[a.image], a.boxes, a.labels, a.exact)
            for a in annotated
        ]
        start = self.checkpoint and digest_path(self.checkpoint)
        inputs = [self._key, start, self._effort, known, detector.pairs.classes]
        entry = detector.cache.fetch("train-detector", inputs, about, build, detector)
        self.go_on_from(entry / CHECKPOINT, boxes)


def teach(detector: LearningDetector, annotations: Annotations, images: Ints) -> None:
    """Give a detector the boxes of some finished images, for its next refit."""
    for image in images.tolist():
        boxes = annotations.state(image).boxes
        labels = np.array([each.label for each in boxes], dtype=int)
        exact = np.array([each.exact_edges for each in boxes], dtype=bool).reshape(-1, 4)
        detector.observe(image, corners(boxes), labels, exact)
