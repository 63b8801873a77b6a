"""The options of a new campaign, as the command line and Python both give them."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path

from iad_cli.campaign.kinds.kind import with_absolute_paths
from iad_cli.campaign.setup.create import Brief, create_campaign, learn_from_existing
from iad_cli.campaign.spec.job_spec import JobSpec
from iad_cli.campaign.spec.settings import MaskCampaignSettings, ObjectCampaignSettings
from iad_cli.config import load_settings, quoted
from iad_cli.core.errors import IadError, require

COMPARED_CHECKS = 0.2
"""The share of the time for checks in a comparison, where repeats measure agreement."""
_SHARED_KEYS = "seed=", "campaign.lease_seconds=", "campaign.idle_seconds=", "campaign.check_share="


@dataclass(frozen=True)
class CampaignOptions:
    images: Path | None
    objects: list[str] | None = None
    classes: list[str] | None = None
    masks: bool = False
    labels: Path | None = None
    detections: Path | None = None
    controls: Path | None = None
    guide: Path | None = None
    boxes: Path | None = None
    compare: Sequence[str] = ()
    existing: Path | None = None
    check: bool = False
    frames: bool = False

    def __post_init__(self) -> None:
        sources = [self.labels, self.classes, self.objects or self.existing]
        if self.labels and self.objects:
            raise IadError(
                "--labels takes only the classes of each image. To start from its boxes, give"
                " --existing in its place."
            )
        if self.check and not self.existing:
            raise IadError("--check looks for errors in labels. Give them with --existing DATASET.")
        if not (self.images or self.existing):
            raise IadError("Give --images FOLDER.")
        if self.boxes and not (self.masks and [*sources, self.detections].count(None) == 4):
            raise IadError("--boxes goes with --masks, and brings its own classes.")
        if [*sources, self.boxes].count(None) != 3:
            raise IadError(
                "Give --objects cat,dog to box every object, or --existing DATASET to start from"
                " its boxes. For one box an image and class, give either --labels FILE, or"
                " --classes cat,dog to have them asked."
            )
        if self.frames and not self.is_of_objects:
            raise IadError("--frames carries boxes from frame to frame. Give --objects too.")
        if self.compare and not self.is_of_objects:
            raise IadError("--compare times methods that box every object. Give --objects too.")

    @property
    def is_of_objects(self) -> bool:
        return bool(self.objects or self.existing)

    @property
    def starts_with_masks(self) -> bool:
        """With `objects`, the masks follow the boxes."""
        return self.masks and not self.is_of_objects

    def implied_keys(self) -> list[str]:
        found = "masks.path" if self.starts_with_masks else "detector.path"
        paths = {"dataset.path": self.labels or self.boxes, "controls.path": self.controls}
        paths["existing.path"] = self.existing
        keys = [
            f"{key}={quoted(str(p))}" for key, p in (paths | {found: self.detections}).items() if p
        ]
        if not self.starts_with_masks and (self.detections or self.classes):
            keys.insert(0, "detector=file" if self.detections else "detector=strong")
        if self.compare:
            keys.append(f"campaign.compare=[{','.join(map(quoted, self.compare))}]")
            keys.append(f"campaign.check_share={COMPARED_CHECKS}")
        keys += ["existing.check=true"] * self.check + ["video.frames=true"] * self.frames
        return keys + ["masks.prompts=boxes"] * bool(self.boxes)


def init_campaign(
    folder: Path, options: CampaignOptions, overrides: Sequence[str]
) -> tuple[JobSpec, list[str]]:
    """Make a campaign, and return its job with any warnings."""

    def given(*keys: str) -> list[str]:
        return [each for each in overrides if each.startswith(keys)]

    if options.detections and given("detector="):
        raise IadError("Give either --detections FILE or detector=, not both.")
    has_stages, is_masks = bool(options.masks and options.is_of_objects), options.starts_with_masks
    config = (
        "mask_campaign" if is_masks else "object_campaign" if options.is_of_objects else "campaign"
    )
    later = [key for key in overrides if has_stages and _is_of_masks(key)]
    own = [key for key in overrides if key not in later]
    settings, masks = load_settings([*options.implied_keys(), *own], config), None
    if has_stages:
        masks = _mask_stage([*given(*_SHARED_KEYS), *later], "review" in settings.questions)
    if not (images := options.images or settings.existing.load().images.folder):
        raise IadError(f"The images of {options.existing} were not found. Give --images FOLDER.")
    classes = options.objects or options.classes
    brief = Brief(images, classes, options.guide, bool(given("detector=")), masks)
    spec, notes = create_campaign(folder, brief, settings)
    if spec.existing:
        try:
            learn_from_existing(folder, settings.device)
        except IadError as error:
            notes.append(f"Nothing is learnt from the existing labels yet. {error}")
    if has_stages or (is_masks and settings.certify.precision):
        unused = given("search.", "audit.size=")[:1]
        notes += [f"{key} has no effect without campaign.method=propagation." for key in unused]
    elif is_masks and not len(spec.controls):
        notes.append("Without --controls, nothing checks the answers that spread to a cluster.")
    if has_stages and given("budget.hours="):
        notes.append("budget.hours is for the boxes. The masks take further time.")
    if given("device="):
        notes.append("device= holds for `init` alone. `serve` and `export` take --device.")
    return spec, notes


def _is_of_masks(override: str) -> bool:
    """Tell whether a key is one that only masks have."""
    of_masks, of_boxes = (
        {each.name for each in fields(kind)}
        for kind in (MaskCampaignSettings, ObjectCampaignSettings)
    )
    return override.partition("=")[0].partition(".")[0] in of_masks - of_boxes


def _mask_stage(overrides: list[str], has_grids: bool) -> MaskCampaignSettings:
    implied = ["masks.prompts=boxes"] + ["questions=[verify,draw]"] * (not has_grids)
    settings: MaskCampaignSettings = load_settings([*implied, *overrides], "mask_campaign")
    require(settings.certify.precision, "certify.precision", None, "set, such as 0.9")
    return replace(settings, segmenter=with_absolute_paths(settings.segmenter))
