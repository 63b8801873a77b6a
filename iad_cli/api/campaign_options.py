"""The options of a new campaign, as the command line and Python both give them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from iad_cli.campaign.setup.create import Brief, create_campaign
from iad_cli.campaign.spec.job_spec import JobSpec
from iad_cli.campaign.spec.sources import ImageFolder
from iad_cli.config import load_settings, quoted
from iad_cli.core.errors import IadError


@dataclass(frozen=True)
class CampaignOptions:
    images: Path
    objects: list[str] | None = None
    classes: list[str] | None = None
    masks: bool = False
    labels: Path | None = None
    detections: Path | None = None
    controls: Path | None = None
    guide: Path | None = None
    boxes: Path | None = None

    def __post_init__(self) -> None:
        sources = [self.labels, self.classes, self.objects]
        if self.boxes and not (self.masks and [*sources, self.detections].count(None) == 4):
            raise IadError("--boxes goes with --masks, and brings its own classes.")
        if [*sources, self.boxes].count(None) != 3:
            raise IadError(
                "Give --objects cat,dog to box every object. For one box an image and class, give"
                " either --labels FILE, or --classes cat,dog to have them asked."
            )
        if self.masks and self.objects:
            raise IadError("--objects gives boxes. With --masks, give --classes or --labels.")

    def implied_keys(self) -> list[str]:
        found = "masks.path" if self.masks else "detector.path"
        paths = {"dataset.path": self.labels or self.boxes, "controls.path": self.controls}
        keys = [
            f"{key}={quoted(str(p))}" for key, p in (paths | {found: self.detections}).items() if p
        ]
        if not self.masks and (self.detections or self.classes):
            keys.insert(0, "detector=file" if self.detections else "detector=strong")
        return keys + ["masks.prompts=boxes"] * bool(self.boxes)


def init_campaign(
    folder: Path, options: CampaignOptions, overrides: Sequence[str]
) -> tuple[JobSpec, list[str]]:
    """Make a campaign, and return its job with any warnings."""

    def given(*keys: str) -> list[str]:
        return [each for each in overrides if each.startswith(keys)]

    if options.detections and given("detector="):
        raise IadError("Give either --detections FILE or detector=, not both.")
    config = (
        "mask_campaign" if options.masks else "object_campaign" if options.objects else "campaign"
    )
    settings = load_settings([*options.implied_keys(), *overrides], config)
    source = ImageFolder(options.images)
    brief = Brief(
        source, options.objects or options.classes, options.guide, bool(given("detector="))
    )
    spec, notes = create_campaign(folder, brief, settings), source.notes
    if options.masks and settings.certify.precision:
        unused = given("search.", "audit.size=")[:1]
        notes += [f"{key} has no effect without campaign.method=propagation." for key in unused]
    elif options.masks and not len(spec.controls):
        notes.append("Without --controls, nothing checks the answers that spread to a cluster.")
    if given("device="):
        notes.append("device= holds for `init` alone. `serve` and `export` take --device.")
    return spec, notes
