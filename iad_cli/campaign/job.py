"""What a campaign asks about. It is fixed when the campaign is made."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import msgspec

from iad_cli.campaign.settings import BoxCampaignSettings, CampaignSettings, MaskCampaignSettings
from iad_cli.core.arrays import Bools, Floats, Ints
from iad_cli.core.records import Images
from iad_cli.detectors.settings import DETECTORS
from iad_cli.storage.tensors import Tensors, with_prefix, without_prefix

BOXES, MASKS = "boxes", "masks"


@dataclass(frozen=True)
class Items:
    """Image-class pairs, or masks."""

    images: Images
    """Named by their files' paths in the folder."""
    image: Ints
    label: Ints
    counts: list[str]
    """The masks; empty for pairs."""

    def __len__(self) -> int:
        return len(self.image)


@dataclass(frozen=True)
class Controls(Items):
    """Boxes or masks whose right answer is known."""

    boxes: Floats
    correct: Bools


@dataclass(frozen=True)
class Job:
    settings: CampaignSettings
    classes: list[str]
    items: Items
    controls: Controls
    labelled: bool
    """Whether each item's class is known to be in its image."""
    arrays: Tensors
    """Those of `BoxWork` or `MaskWork`."""

    @property
    def kind(self) -> str:
        return MASKS if isinstance(self.settings, MaskCampaignSettings) else BOXES

    def find(self, item: int) -> tuple[Items, int]:
        """Return an item's table and row. Controls are numbered from -1 down."""
        return (self.items, item) if item >= 0 else (self.controls, ~item)

    def pack(self) -> tuple[dict[str, Any], Tensors]:
        header = {
            "kind": self.kind,
            "settings": asdict(self.settings),
            "detector": {own: name for name, own in DETECTORS.items()}[
                type(self.settings.detector)
            ],
            "classes": self.classes,
            "labelled": self.labelled,
            "folder": str(self.items.images.folder),
        }
        tensors = with_prefix("work", self.arrays)
        for name, items in (("items", self.items), ("controls", self.controls)):
            columns = vars(items).copy()
            images = columns.pop("images")
            header[name] = {"names": images.names, "counts": columns.pop("counts")}
            tensors |= with_prefix(name, {"sizes": images.sizes, **columns})
        return header, tensors

    @classmethod
    def unpack(cls, header: dict[str, Any], tensors: Tensors) -> "Job":
        def table(name: str) -> dict[str, Any]:
            columns = without_prefix(name, tensors)
            images = Images(header[name]["names"], columns.pop("sizes"), Path(header["folder"]))
            return {"images": images, "counts": header[name]["counts"], **columns}

        return cls(
            _unpack_settings(header),
            header["classes"],
            Items(**table("items")),
            Controls(**table("controls")),
            header["labelled"],
            without_prefix("work", tensors),
        )


def _unpack_settings(header: dict[str, Any]) -> CampaignSettings:
    stored = header["settings"]
    detector = msgspec.convert(stored["detector"], DETECTORS[header["detector"]])
    schema: Any = MaskCampaignSettings if header["kind"] == MASKS else BoxCampaignSettings
    return msgspec.convert(stored | {"detector": detector}, schema)
