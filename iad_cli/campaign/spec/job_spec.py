"""What a campaign asks about. Only `update` changes it, and only by adding."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from iad_cli.campaign.spec.files import KnownFiles
from iad_cli.campaign.spec.guide import ClassGuide
from iad_cli.campaign.spec.settings import (
    SETTINGS,
    CampaignSettings,
    MaskCampaignSettings,
)
from iad_cli.campaign.spec.truth import ControlTruth
from iad_cli.core.arrays import Bools, Floats, Ints
from iad_cli.core.clips import Clips
from iad_cli.core.ids import SourceIds
from iad_cli.core.masks import mask_box
from iad_cli.core.names import class_key
from iad_cli.core.records import Images
from iad_cli.detectors.table import require_installed
from iad_cli.engine.annotations import NONE, Proposal
from iad_cli.engine.job import Items
from iad_cli.experiments.settings import from_keys, to_keys
from iad_cli.jobs.objects.existing.labels import ExistingLabels
from iad_cli.storage.files import digest
from iad_cli.storage.tensors import Tensors, with_prefix, without_prefix

FRAMES = "images"
"""The folder, within a campaign of videos, of their frames and of links to any photos."""
_PLAIN = "within", "splits", "are_frames"


@dataclass(frozen=True)
class Controls(Items):
    """N boxes or masks whose right answer is known.

    Attributes:
        counts: Each mask's run-length encoding. For boxes there are none.
        boxes: (N, 4) x0, y0, x1, y1 in pixels. For masks there are none.
        correct: (N,) Whether the right answer is yes.
    """

    counts: list[str]
    boxes: Floats
    correct: Bools

    def proposal(self, row: int) -> Proposal:
        mask = self.counts[row] if self.counts else ""
        box = mask_box(mask, self.size(row)) if mask else self.boxes[row]
        return Proposal(tuple(box.tolist()), int(self.label[row]), mask=mask)


@dataclass(frozen=True)
class JobSpec:
    """All that is stored of a campaign's job, apart from its log.

    Attributes:
        counts: For masks, the run-length encoding of each item's first.
        labelled: Whether each item's class is known to be in its image.
        arrays: What its kind of job needs besides.
        image_order: A seeded order of the images. Those that the job gains go to its end.
        ids: The ids of the dataset that it was made from. Those of objects go by item, or by
            existing label.
        mask_settings: The settings of the masks that follow its boxes, if any do.
        source: The owner's videos and photos, if their frames are in the campaign's folder.
        within: The path to those frames from its folder, with which they move.
        splits: The split that existing labels give each of the first images, or no name.
        are_frames: Whether each folder of images is a clip.
    """

    settings: CampaignSettings
    items: Items
    counts: list[str]
    controls: Controls
    labelled: bool
    arrays: Tensors
    image_order: Ints
    files: KnownFiles
    guide: dict[str, ClassGuide] = field(default_factory=dict)
    truth: ControlTruth = field(default_factory=ControlTruth.none)
    ids: SourceIds = field(default_factory=SourceIds)
    mask_settings: MaskCampaignSettings | None = None
    source: Path | None = None
    within: str | None = None
    splits: list[str] = field(default_factory=list)
    are_frames: bool = False

    @property
    def kind(self) -> str:
        return self.settings.KIND

    @cached_property
    def labels(self) -> dict[str, int]:
        """Each class's index, by the key of its name."""
        return {class_key(name): label for label, name in enumerate(self.items.classes)}

    @cached_property
    def existing(self) -> ExistingLabels:
        return ExistingLabels.from_tensors(without_prefix("existing", self.arrays))

    @cached_property
    def clips(self) -> Clips:
        return Clips.of(self.items.images.names, self.are_frames)

    def find(self, item: int) -> tuple[Items, int]:
        """Return an item's table and row. Controls are numbered from -1 down."""
        return (self.items, item) if item >= 0 else (self.controls, ~item)

    def pack(self) -> tuple[dict[str, Any], Tensors]:
        """Return the stored header and arrays."""
        require_installed(self.settings.detector)  # or its keys would be lost
        controls = self.controls
        header = {
            "kind": self.kind,
            "settings": to_keys(self.settings),
            "mask_settings": self.mask_settings and to_keys(self.mask_settings),
            "classes": self.items.classes,
            "labelled": self.labelled,
            "folder": str(self.items.images.folder),
            "source": self.source and str(self.source),
            **{name: getattr(self, name) for name in _PLAIN},
            "left_out": self.files.left_out,
            "ids": vars(self.ids),
            "guide": {name: each.description for name, each in self.guide.items()},
            "items": {"names": self.items.images.names, "counts": self.counts},
            "controls": {"names": controls.images.names, "counts": controls.counts},
        }
        tensors = {"controls.boxes": controls.boxes, "controls.correct": controls.correct}
        for name, items in (("items", self.items), ("controls", controls)):
            columns = {"sizes": items.images.sizes, "image": items.image, "label": items.label}
            tensors |= with_prefix(name, columns)
        for number, each in enumerate(self.guide.values()):
            pictures = {str(n): np.frombuffer(b, np.uint8) for n, b in enumerate(each.examples)}
            tensors |= with_prefix(f"guide.{number}", pictures)
        files = {"fingerprints": self.files.fingerprints, "stamps": self.files.stamps}
        tensors |= with_prefix("files", files) | with_prefix("truth", self.truth.to_tensors())
        tensors |= with_prefix("work", self.arrays)
        return header, tensors | {"image_order": self.image_order}

    @classmethod
    def unpack(cls, header: dict[str, Any], tensors: Tensors, home: Path) -> "JobSpec":
        """`home` is the campaign's folder, with which its frames move."""
        source, within = header.get("source"), header.get("within")
        folder = (home / within).resolve() if within else Path(header["folder"])

        def table(name: str) -> tuple[Images, list[str], Ints, Ints]:
            columns = without_prefix(name, tensors)
            images = Images(header[name]["names"], columns["sizes"], folder)
            return images, header["classes"], columns["image"], columns["label"]

        guide = {
            name: ClassGuide(text, list(map(bytes, without_prefix(f"guide.{n}", tensors).values())))
            for n, (name, text) in enumerate(header["guide"].items())
        }
        settings = from_keys(SETTINGS[header["kind"]], header["settings"])
        items = Items(*table("items"))
        if header["kind"] == "objects":  # formats up to 4 stored zeros
            items.label[:] = NONE
        answers = (
            header["controls"]["counts"],
            tensors["controls.boxes"],
            tensors["controls.correct"],
        )
        # Formats 1 and 2 had no order, no fingerprints and no truth.
        files = without_prefix("files", tensors)
        truth = without_prefix("truth", tensors)
        names, later = items.images.names, header.get("mask_settings")
        return cls(
            settings,
            items,
            header["items"]["counts"],
            Controls(*table("controls"), *answers),
            header["labelled"],
            without_prefix("work", tensors),
            tensors["image_order"] if files else seeded_order(names, settings.seed),
            KnownFiles(**files, left_out=header["left_out"])
            if files
            else KnownFiles.unknown(len(names)),
            guide,
            ControlTruth(**truth) if truth else ControlTruth.none(),
            SourceIds(**header["ids"]),
            from_keys(MaskCampaignSettings, later) if later else None,
            Path(source) if source else None,
            **{name: header[name] for name in _PLAIN if name in header},
        )


def seeded_order(names: list[str], seed: int) -> Ints:
    """Return an order of images that no release of any library changes."""
    return np.argsort([digest(seed, name) for name in names], kind="stable")
