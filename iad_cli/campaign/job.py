"""A job says what a campaign asks about. Only `update` changes it, and only by adding."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from iad_cli.campaign.files import KnownFiles
from iad_cli.campaign.guide import ClassGuide
from iad_cli.campaign.settings import (
    BoxCampaignSettings,
    CampaignSettings,
    MaskCampaignSettings,
    ObjectCampaignSettings,
)
from iad_cli.campaign.truth import Truth
from iad_cli.core.arrays import Bools, Floats, Ints
from iad_cli.core.ids import SourceIds
from iad_cli.core.names import class_key
from iad_cli.core.records import Images
from iad_cli.experiments.settings import from_keys, to_keys
from iad_cli.storage.files import digest
from iad_cli.storage.tensors import Tensors, with_prefix, without_prefix

BOXES, MASKS, OBJECTS = "boxes", "masks", "objects"
_SCHEMAS: dict[str, Any] = {
    BOXES: BoxCampaignSettings,
    MASKS: MaskCampaignSettings,
    OBJECTS: ObjectCampaignSettings,
}


@dataclass(frozen=True)
class Items:
    """A campaign's N items are image-class pairs, masks, or whole images.

    Attributes:
        images: The images are named by their files' paths in the folder.
        image: (N,) indexes `images`.
        label: (N,) indexes the job's classes. For whole images it is 0.
        counts: (N,) holds the encoded masks. For other items it is empty.
    """

    images: Images
    image: Ints
    label: Ints
    counts: list[str]

    def __len__(self) -> int:
        return len(self.image)


@dataclass(frozen=True)
class Controls(Items):
    """Controls are boxes or masks whose right answer is known.

    Attributes:
        boxes: (N, 4) holds x0, y0, x1, y1 in pixels. For masks it is empty.
        correct: (N,) says whether the right answer is yes.
    """

    boxes: Floats
    correct: Bools


@dataclass(frozen=True)
class Job:
    settings: CampaignSettings
    classes: list[str]
    items: Items
    controls: Controls
    labelled: bool
    """A job is labelled if each item's class is known to be in its image."""
    arrays: Tensors
    """The arrays belong to the job's `Work`."""
    image_order: Ints
    """This is a seeded order of the images. Those that the job gains go to its end."""
    files: KnownFiles
    guide: dict[str, ClassGuide] = field(default_factory=dict)
    truth: Truth = field(default_factory=Truth.none)
    ids: SourceIds = field(default_factory=SourceIds)
    """The ids of the dataset that it was made from. Those of objects go by item."""

    @property
    def kind(self) -> str:
        return next(kind for kind, schema in _SCHEMAS.items() if type(self.settings) is schema)

    @cached_property
    def labels(self) -> dict[str, int]:
        """Return each class's index, by the key of its name."""
        return {class_key(name): label for label, name in enumerate(self.classes)}

    def find(self, item: int) -> tuple[Items, int]:
        """Return an item's table and row. Controls are numbered from -1 down."""
        return (self.items, item) if item >= 0 else (self.controls, ~item)

    def pack(self) -> tuple[dict[str, Any], Tensors]:
        """Return the stored header and arrays."""
        header = {
            "kind": self.kind,
            "settings": to_keys(self.settings),
            "classes": self.classes,
            "labelled": self.labelled,
            "folder": str(self.items.images.folder),
            "left_out": self.files.left_out,
            "ids": vars(self.ids),
            "guide": {name: each.description for name, each in self.guide.items()},
        }
        tensors = {"controls.boxes": self.controls.boxes, "controls.correct": self.controls.correct}
        for name, items in (("items", self.items), ("controls", self.controls)):
            header[name] = {"names": items.images.names, "counts": items.counts}
            columns = {"sizes": items.images.sizes, "image": items.image, "label": items.label}
            tensors |= with_prefix(name, columns)
        for number, each in enumerate(self.guide.values()):
            pictures = {str(n): np.frombuffer(b, np.uint8) for n, b in enumerate(each.examples)}
            tensors |= with_prefix(f"guide.{number}", pictures)
        files = {"fingerprints": self.files.fingerprints, "stamps": self.files.stamps}
        tensors |= with_prefix("files", files) | with_prefix("truth", self.truth.to_tensors())
        return header, tensors | {"image_order": self.image_order} | with_prefix(
            "work", self.arrays
        )

    @classmethod
    def unpack(cls, header: dict[str, Any], tensors: Tensors) -> "Job":
        def table(name: str) -> tuple[Images, Ints, Ints, list[str]]:
            columns = without_prefix(name, tensors)
            images = Images(header[name]["names"], columns["sizes"], Path(header["folder"]))
            return images, columns["image"], columns["label"], header[name]["counts"]

        guide = {
            name: ClassGuide(text, list(map(bytes, without_prefix(f"guide.{n}", tensors).values())))
            for n, (name, text) in enumerate(header["guide"].items())
        }
        settings, names = (
            from_keys(_SCHEMAS[header["kind"]], header["settings"]),
            header["items"]["names"],
        )
        files, truth = (
            without_prefix(part, tensors) for part in ("files", "truth")
        )  # since version 3
        return cls(
            settings,
            header["classes"],
            Items(*table("items")),
            Controls(*table("controls"), tensors["controls.boxes"], tensors["controls.correct"]),
            header["labelled"],
            without_prefix("work", tensors),
            tensors["image_order"] if files else seeded_order(names, settings.seed),
            KnownFiles(**files, left_out=header["left_out"])
            if files
            else KnownFiles.unknown(len(names)),
            guide,
            Truth(**truth) if truth else Truth.none(),
            SourceIds(**header["ids"]),
        )


def seeded_order(names: list[str], seed: int) -> Ints:
    """Return an order of images that no release of any library changes."""
    return np.argsort([digest(seed, name) for name in names], kind="stable")
