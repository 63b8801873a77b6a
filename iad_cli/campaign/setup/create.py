"""Making a campaign: its images are measured, any first proposals made, and the job is stored."""

from dataclasses import dataclass, replace
from pathlib import Path

from iad_cli.campaign.campaign import read_campaign
from iad_cli.campaign.export.result import gather_result
from iad_cli.campaign.kinds.kind import Inputs
from iad_cli.campaign.kinds.table import KINDS
from iad_cli.campaign.log.store import FILE, create_store
from iad_cli.campaign.quality.controls import make_controls
from iad_cli.campaign.spec.files import KnownFiles, Survey
from iad_cli.campaign.spec.guide import ClassGuide, read_guide
from iad_cli.campaign.spec.job_spec import JobSpec
from iad_cli.campaign.spec.settings import (
    CampaignSettings,
    MaskCampaignSettings,
    ObjectCampaignSettings,
)
from iad_cli.campaign.spec.sources import ImageFolder, Labels, every_pair
from iad_cli.campaign.spec.truth import ControlTruth
from iad_cli.core.errors import IadError
from iad_cli.core.ids import unique_ids
from iad_cli.core.names import class_key
from iad_cli.core.randomness import Stream
from iad_cli.core.records import Numbering
from iad_cli.datasets.load import load_dataset


@dataclass(frozen=True)
class Brief:
    """What the owner gives beside the settings.

    Attributes:
        classes: Without them, each image's classes are at `settings.dataset`.
        guide: The file that describes the classes, or their descriptions.
        names_detector: Whether the detector is the owner's choice, and not the default.
        mask_settings: The settings of the masks that follow the boxes, if any do.
    """

    images: ImageFolder
    classes: list[str] | None = None
    guide: Path | dict[str, ClassGuide] | None = None
    names_detector: bool = False
    mask_settings: MaskCampaignSettings | None = None


def create_campaign(folder: Path, brief: Brief, settings: CampaignSettings) -> JobSpec:
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise IadError(f"{folder} is not empty. A campaign needs a new or empty folder.")
    source, labelled = brief.images, brief.classes is None
    if isinstance(settings, MaskCampaignSettings) and settings.masks.prompts == "boxes":
        labels = given_boxes(source, settings)
    elif brief.classes is None:
        labels = source.with_labels(settings.dataset)
    else:
        is_ordered = isinstance(settings, ObjectCampaignSettings)
        classes = brief.classes if is_ordered else sorted(brief.classes, key=class_key)
        labels = Labels(every_pair(source.images(), classes), Numbering())
    pairs = labels.pairs
    guide = read_guide(brief.guide, pairs.classes) if isinstance(brief.guide, Path) else brief.guide
    controls, known = make_controls(settings, source, pairs.classes)
    if settings.cache_dir:  # the server may start in another folder
        settings = replace(settings, cache_dir=str(settings.cache.root.resolve()))

    inputs = Inputs(folder, labels, labelled, brief.names_detector, source.notes)
    made, images = KINDS[settings.KIND].prepare(settings, inputs), pairs.images
    truth = known and ControlTruth.of(
        known, images, pairs.classes, made.items.image, made.items.label
    )
    spec = JobSpec(
        made.settings,
        made.items,
        made.counts,
        controls,
        labelled,
        made.arrays,
        Stream.ORDER.generator(settings.seed).permutation(len(images.names)),
        KnownFiles.of(images, source.files),
        guide or {},
        truth or ControlTruth.none(),
        labels.ids,
        brief.mask_settings,
    )
    create_store(folder, spec)
    return spec


def given_boxes(source: ImageFolder, settings: MaskCampaignSettings) -> Labels:
    """Read the boxes of a campaign, or of any dataset."""
    path = Path(str(settings.dataset.path))
    if not settings.certify.precision:
        raise IadError("--boxes needs campaign.method=certified, with a certify.precision.")
    if not (path / FILE).is_file():
        dataset = load_dataset(replace(settings.dataset, images=str(source.folder)))
        source.notes += dataset.notes
        return source.with_boxes(dataset, path)
    with read_campaign(path) as campaign:
        job = campaign.job
        if job.has_masks:
            raise IadError(f"{path} is a campaign of masks, and --boxes needs one of boxes.")
        here = replace(job.items.images, folder=source.folder)
        _, dataset, provenance = gather_result(
            campaign, Survey.of(here, campaign.spec.files, True).replaced
        )
    source.notes += [f"The boxes of {path}: {provenance.incomplete}"] * bool(provenance.incomplete)
    ids = replace(  # those that an export of the boxes has
        dataset.ids,
        images=list(unique_ids(dataset.ids.images, len(dataset.images.names))),
        objects=list(unique_ids([], len(dataset.objects.image))),
    )
    return source.with_boxes(replace(dataset, ids=ids), path)
