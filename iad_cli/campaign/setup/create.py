"""Making a campaign: its images are measured, any first proposals made, and the job is stored."""

from dataclasses import dataclass, replace
from pathlib import Path

from iad_cli.campaign.campaign import open_campaign, read_campaign
from iad_cli.campaign.export.result import gather_result
from iad_cli.campaign.kinds.kind import Inputs
from iad_cli.campaign.kinds.table import KINDS
from iad_cli.campaign.log.store import FILE, create_store
from iad_cli.campaign.quality.controls import make_controls
from iad_cli.campaign.spec.existing import with_existing
from iad_cli.campaign.spec.files import KnownFiles, Survey
from iad_cli.campaign.spec.guide import ClassGuide, read_guide
from iad_cli.campaign.spec.job_spec import FRAMES, JobSpec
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
from iad_cli.datasets.images.files import list_images
from iad_cli.datasets.images.video import list_videos, unpack
from iad_cli.datasets.load import load_dataset
from iad_cli.storage.files import remove


@dataclass(frozen=True)
class Brief:
    """What the owner gives beside the settings.

    Attributes:
        images: A folder of photos, and for every object also of videos, or one video.
        classes: Without them, the classes are at `settings.dataset` or `settings.existing`.
        guide: The file that describes the classes, or their descriptions.
        names_detector: Whether the detector is the owner's choice, and not the default.
        mask_settings: The settings of the masks that follow the boxes, if any do.
    """

    images: Path
    classes: list[str] | None = None
    guide: Path | dict[str, ClassGuide] | None = None
    names_detector: bool = False
    mask_settings: MaskCampaignSettings | None = None


def create_campaign(
    folder: Path, brief: Brief, settings: CampaignSettings
) -> tuple[JobSpec, list[str]]:
    """Return the stored job, and what its owner should know. A failure leaves nothing behind."""
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise IadError(f"{folder} is not empty. A campaign needs a new or empty folder.")
    was_there = folder.exists()
    try:
        return _create(folder, brief, settings)
    except BaseException:
        for made in list(folder.iterdir()) if was_there else [folder]:
            remove(made)
        raise


def open_images(
    images: Path, folder: Path, settings: CampaignSettings, had_videos: bool = False
) -> ImageFolder:
    """Return the folder of a campaign's images. With any video, that lies within its own."""
    if not (isinstance(settings, ObjectCampaignSettings) and (list_videos(images) or had_videos)):
        return ImageFolder(images)
    notes = unpack(images, folder / FRAMES, settings.video.fps)
    if not list_images(folder / FRAMES):
        raise IadError(" ".join([f"{images} leaves nothing to annotate.", *notes]))
    source = ImageFolder(folder / FRAMES)
    source.notes += notes
    return source


def with_place(spec: JobSpec, folder: Path, given: Path, images: ImageFolder) -> JobSpec:
    """Note where the owner's videos are, and whether the frames move with the campaign."""
    places = {(folder / FRAMES).resolve(): FRAMES}
    if (folder.parent / FILE).is_file():  # it is a campaign's stage of masks
        places[(folder.parent / FRAMES).resolve()] = f"../{FRAMES}"
    source = spec.source if images.folder == given.resolve() else given.resolve()
    return replace(spec, source=source, within=places.get(images.folder))


def _create(folder: Path, brief: Brief, settings: CampaignSettings) -> tuple[JobSpec, list[str]]:
    source = open_images(brief.images, folder, settings)
    of_objects = settings if isinstance(settings, ObjectCampaignSettings) else None
    labelled = brief.classes is None and not of_objects
    if isinstance(settings, MaskCampaignSettings) and settings.masks.prompts == "boxes":
        labels = given_boxes(source, settings)
    elif of_objects and of_objects.existing.path:
        labels = with_existing(source, of_objects.existing, brief.classes)
    elif brief.classes is None:
        labels = source.with_labels(settings.dataset)
    else:
        classes = brief.classes if of_objects else sorted(brief.classes, key=class_key)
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
        made.arrays | labels.arrays,
        Stream.ORDER.generator(settings.seed).permutation(len(images.names)),
        KnownFiles.of(images, source.files),
        guide or {},
        truth or ControlTruth.none(),
        labels.ids,
        brief.mask_settings,
        splits=[labels.splits.get(name, "") for name in images.names] if labels.splits else [],
        are_frames=labels.are_frames or bool(of_objects and of_objects.video.frames),
    )
    spec = with_place(spec, folder, brief.images, source)
    checks = of_objects and of_objects.existing.check
    create_store(folder, spec, spec.existing.steps(are_trusted=not checks))
    return spec, source.notes


def learn_from_existing(folder: Path, device: str) -> None:
    """Train on a new campaign's existing labels, so that its first question has proposals."""
    with open_campaign(folder, device) as campaign:
        while not campaign.job.is_done and campaign.job.learn_step():
            campaign.settle()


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
        attributes=[],
        objects=list(unique_ids(dataset.ids.objects, len(dataset.objects.image))),
    )
    splits = {
        name: split for name, split in zip(here.names, campaign.spec.splits, strict=False) if split
    }
    labels = source.with_boxes(replace(dataset, ids=ids), path)
    return replace(labels, splits=splits, are_frames=campaign.spec.are_frames)
