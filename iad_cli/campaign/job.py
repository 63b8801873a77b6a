"""A job says what a campaign asks about. It is fixed when the campaign is made."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from iad_cli.campaign.settings import BoxCampaignSettings, CampaignSettings, MaskCampaignSettings
from iad_cli.core.arrays import Bools, Floats, Ints
from iad_cli.core.records import Images
from iad_cli.experiments.settings import from_keys, to_keys
from iad_cli.storage.tensors import Tensors, with_prefix, without_prefix

BOXES, MASKS = "boxes", "masks"


@dataclass(frozen=True)
class Items:
    """A campaign's N items are image-class pairs, or masks.

    Attributes:
        images: The images are named by their files' paths in the folder.
        image: (N,) indexes `images`.
        label: (N,) indexes the job's classes.
        counts: (N,) holds the encoded masks. For pairs it is empty.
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
    """The arrays belong to `BoxWork` or `MaskWork`."""

    @property
    def kind(self) -> str:
        return MASKS if isinstance(self.settings, MaskCampaignSettings) else BOXES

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
        }
        tensors = {"controls.boxes": self.controls.boxes, "controls.correct": self.controls.correct}
        for name, items in (("items", self.items), ("controls", self.controls)):
            header[name] = {"names": items.images.names, "counts": items.counts}
            columns = {"sizes": items.images.sizes, "image": items.image, "label": items.label}
            tensors |= with_prefix(name, columns)
        return header, tensors | with_prefix("work", self.arrays)

    @classmethod
    def unpack(cls, header: dict[str, Any], tensors: Tensors) -> "Job":
        def table(name: str) -> tuple[Images, Ints, Ints, list[str]]:
            columns = without_prefix(name, tensors)
            images = Images(header[name]["names"], columns["sizes"], Path(header["folder"]))
            return images, columns["image"], columns["label"], header[name]["counts"]

        schema: Any = MaskCampaignSettings if header["kind"] == MASKS else BoxCampaignSettings
        return cls(
            from_keys(schema, header["settings"]),
            header["classes"],
            Items(*table("items")),
            Controls(*table("controls"), tensors["controls.boxes"], tensors["controls.correct"]),
            header["labelled"],
            without_prefix("work", tensors),
        )
