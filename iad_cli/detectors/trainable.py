"""Base class for detectors that learn from boxes and are stored in a checkpoint."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from iad_cli.core.arrays import Bools, Floats, Ints, rows_by_group
from iad_cli.core.errors import IadError, some_of
from iad_cli.core.records import Collected, Detected, Proposals
from iad_cli.datasets.source import existing
from iad_cli.detectors.base import ClassMapSettings, DetectorSettings, Request
from iad_cli.detectors.checkpoint import Checkpoint, read_checkpoint, write_checkpoint
from iad_cli.detectors.class_names import match_classes
from iad_cli.detectors.pixels import PixelDetector
from iad_cli.storage.files import digest, digest_path
from iad_cli.storage.tensors import Tensors

NO_READABLE_BOX = "None of the images that have a box so far can be read."


@dataclass
class TrainableSettings(ClassMapSettings):
    FILES: ClassVar = ("checkpoint",)
    FIXED_BY_TRAINING: ClassVar[tuple[str, ...]] = ()
    """Keys whose values are taken from the checkpoint."""

    checkpoint: str | None = None
    """The file of a trained detector. `iad run` needs one."""


def is_untrained(settings: DetectorSettings) -> bool:
    """Tell whether the settings are for a trainable detector without a checkpoint."""
    return isinstance(settings, TrainableSettings) and not settings.checkpoint


@dataclass(frozen=True)
class AnnotatedImage:
    """One training image: (T, 4) `boxes` in fractions of its size, and their (T,) `labels`.

    The (T, 4) `exact` edges are a person's. Those of accepted proposals are only close.
    """

    image: int
    boxes: Floats
    labels: Ints
    exact: Bools


class TrainableDetector(PixelDetector):
    """A detector that is trained with `fit`, and proposes boxes once it has a checkpoint."""

    checkpoint: Checkpoint | None = None

    def __init__(self, settings: Any, request: Request) -> None:
        if settings.checkpoint:
            valid = "a file from `iad train-detector`, `iad retrain` or `iad every-object`"
            path = existing("detector.checkpoint", settings.checkpoint, valid)
            self.checkpoint = read_checkpoint(path, settings.kind)
            fixed = {key: self.checkpoint.recipe[key] for key in settings.FIXED_BY_TRAINING}
            settings = replace(settings, **fixed)
        super().__init__(settings, request)
        self.labels = self._match_classes()
        """The checkpoint's class for each of the dataset's classes, or -1."""

    @abstractmethod
    def fit(self, collected: Collected, generator: np.random.Generator) -> Tensors:
        """Train from scratch on these boxes, and return a checkpoint's arrays."""

    def propose_with(self, checkpoint: Path, pairs: Ints) -> Proposals:
        """Return the proposals for some `pairs`, from a `checkpoint` made by this detector."""
        settings = replace(self.settings, checkpoint=str(checkpoint))
        request = replace(self.request, pairs=self.pairs.take(pairs))
        return type(self)(settings, request).propose().proposals

    def annotated_images(self, collected: Collected) -> list[AnnotatedImage]:
        """Group boxes by image. Images without a box are included if the boxes are complete."""
        image, label = self.pairs.image[collected.pair], self.pairs.label[collected.pair]
        fractions = collected.boxes / np.tile(self.images.sizes[image], 2)
        return [
            AnnotatedImage(index, fractions[rows], label[rows], np.ones((len(rows), 4), dtype=bool))
            for index, rows in enumerate(rows_by_group(image, len(self.images.names)))
            if len(rows) or collected.complete
        ]

    def require_checkpoint(self) -> Checkpoint:
        if self.checkpoint is None:
            kind = self.settings.kind
            raise IadError(
                f"detector={kind} needs detector.checkpoint here."
                f" `iad train-detector detector={kind}` writes one."
            )
        return self.checkpoint

    def write(self, tensors: Tensors, images: Ints, path: Path) -> None:
        """Write a checkpoint that was trained on these `images` of the request."""
        s, earlier = self.settings, self.checkpoint
        seen = {self.image_digest(image) or "" for image in images.tolist()} - {""}
        seen.update((earlier and earlier.training_images) or [])
        write_checkpoint(
            Checkpoint(s.kind, self.pairs.classes, s.recipe(), sorted(seen), tensors), path
        )

    @cached_property
    def weights_key(self) -> str:
        file = self.settings.checkpoint
        return digest(super().weights_key, file and digest_path(Path(file).expanduser()))

    @property
    def origin(self) -> str:
        file = self.settings.checkpoint
        return f"made from the images with {file}" if file else super().origin

    def image_digest(self, image: int) -> str | None:
        return self.reader.digest(image)

    def propose(self) -> Detected:
        detected = super().propose()
        return replace(detected, notes=(*detected.notes, *self.note_training_images()))

    def note_training_images(self) -> list[str]:
        """Return a warning if the checkpoint has learnt from some of the request's images."""
        if self.checkpoint is None:
            return []
        file, known = Path(self.settings.checkpoint).name, self.checkpoint.training_images
        if known is None:
            return [
                f"{file} does not record its training images. If they are among these, its"
                " proposals look better than they would on new images."
            ]
        seen = self.count_images_among(known)
        note = (
            f"{file} was trained on {seen:,} of these {len(self.images.names):,} images, so its"
            " proposals look better than they would on new images."
        )
        return [note] if seen else []

    def count_images_among(self, digests: list[str]) -> int:
        """Count the request's images whose files have one of these `digests`."""
        known = set(digests)
        return sum(self.image_digest(image) in known for image in range(len(self.images.names)))

    def _match_classes(self) -> Ints:
        classes, path = self.pairs.classes, self.settings.checkpoint
        if self.checkpoint is None:
            return np.arange(len(classes))
        matches = match_classes(classes, self.checkpoint.classes, self.settings.classes)
        if several := [classes[label] for label, match in enumerate(matches) if len(match) > 1]:
            raise IadError(
                f"detector.classes must give one class of {path} for {some_of(several)}."
            )
        if lacking := [classes[c] for c in np.unique(self.pairs.label) if not matches[c]]:
            fault = (
                f"{path} has no class for: {some_of(lacking, 100)}. Map each with"
                f" detector.classes.NAME=ITS_NAME. It has: {some_of(self.checkpoint.classes, 100)}."
            )
            if self.request.labelled:
                raise IadError(fault)
            self.notes.append(fault)
        return np.array([match[0] if match else -1 for match in matches])
