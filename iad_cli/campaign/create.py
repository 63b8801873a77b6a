"""Making a campaign: its images are measured, any first proposals made, and the job is stored."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from iad_cli.agents.table import Role
from iad_cli.campaign.boxes import DEFERRED
from iad_cli.campaign.campaign import open_campaign
from iad_cli.campaign.controls import make_controls
from iad_cli.campaign.detector_choice import choose_detector, for_later, runs_later, starts_blind
from iad_cli.campaign.files import KnownFiles, Survey
from iad_cli.campaign.guide import read_guide
from iad_cli.campaign.job import MASKS, Items, Job
from iad_cli.campaign.labels import ImageFolder, Labels, every_pair
from iad_cli.campaign.learnt import pack_proposals
from iad_cli.campaign.masks.create import make_masks
from iad_cli.campaign.objects.work import pack_start
from iad_cli.campaign.refit import first_proposals
from iad_cli.campaign.result import gather_result
from iad_cli.campaign.settings import (
    BoxCampaignSettings,
    CampaignSettings,
    MaskCampaignSettings,
    ObjectCampaignSettings,
)
from iad_cli.campaign.store import FILE, create_store
from iad_cli.campaign.truth import Truth
from iad_cli.core.errors import IadError
from iad_cli.core.ids import unique_ids
from iad_cli.core.names import class_key
from iad_cli.core.randomness import Stream
from iad_cli.core.records import Numbering, Pairs, Proposals
from iad_cli.datasets.load import load_dataset
from iad_cli.detectors.base import Request
from iad_cli.detectors.table import open_detector, open_incremental
from iad_cli.jobs.pairs.batch import split_batches
from iad_cli.storage.files import write_bytes
from iad_cli.storage.tensors import Tensors

STARTING_DETECTOR = "starting-detector.safetensors"
"""A checkpoint that an every-object job starts from is copied to this file."""


@dataclass(frozen=True)
class Brief:
    """This is what the owner gives beside the settings.

    Attributes:
        classes: Without these, each image's classes are at `settings.dataset`.
        guide: This file describes the classes.
        names_detector: This says whether the detector is the owner's choice, and no default.
    """

    images: ImageFolder
    classes: list[str] | None = None
    guide: Path | None = None
    names_detector: bool = False


def create_campaign(folder: Path, brief: Brief, settings: CampaignSettings) -> Job:
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise IadError(f"{folder} is not empty. A campaign needs a new or empty folder.")
    source, labelled = brief.images, brief.classes is None
    if isinstance(settings, BoxCampaignSettings):
        _check_strategy(settings, labelled, source.notes)
    if isinstance(settings, MaskCampaignSettings) and settings.masks.prompts == "boxes":
        labels = _given_boxes(brief, settings)
    elif brief.classes is None:
        labels = source.with_labels(settings.dataset)
    else:
        is_ordered = isinstance(settings, ObjectCampaignSettings)
        classes = brief.classes if is_ordered else sorted(brief.classes, key=class_key)
        labels = Labels(every_pair(source.images(), classes), Numbering())
    pairs = labels.pairs
    guide = read_guide(brief.guide, pairs.classes) if brief.guide else {}
    controls, known = make_controls(settings, source, pairs.classes)
    if settings.cache_dir:  # the server may start in another folder
        settings = replace(settings, cache_dir=str(settings.cache.root.resolve()))

    if isinstance(settings, MaskCampaignSettings):
        items, arrays = make_masks(labels, settings, source.notes)
    elif isinstance(settings, ObjectCampaignSettings):
        items, arrays = _objects(pairs, settings, source.notes)
        settings = _keep_start(settings, folder)
    else:
        settings = choose_detector(settings, pairs, labelled, brief.names_detector, source.notes)
        items = Items(pairs.images, pairs.image, pairs.label, [])
        arrays = _boxes(labels, labelled, settings, source.notes)
        settings = for_later(settings)
    if isinstance(settings, MaskCampaignSettings):
        settings = replace(settings, segmenter=_with_whole_paths(settings.segmenter))
    settings = replace(settings, detector=_with_whole_paths(settings.detector))
    images, label = (
        pairs.images,
        None if isinstance(settings, ObjectCampaignSettings) else items.label,
    )
    job = Job(
        settings,
        pairs.classes,
        items,
        controls,
        labelled,
        arrays,
        Stream.ORDER.generator(settings.seed).permutation(len(images.names)),
        KnownFiles.of(images, source.files),
        guide,
        Truth.of(known, images, pairs.classes, items.image, label) if known else Truth.none(),
        labels.ids,
    )
    create_store(folder, job)
    return job


def _check_strategy(settings: BoxCampaignSettings, labelled: bool, notes: list[str]) -> None:
    method, campaign = settings.strategy(), settings.campaign
    if method.role is Role.BASELINE:
        notes.append(f"In a campaign, {method.name} verifies one box and then draws.")
    if method.precision and (campaign.every_object or not labelled):
        raise IadError(
            f"{method.name} needs --labels, and campaign.every_object=false. Otherwise somebody"
            " must look at every image anyway, to say what is in it."
        )


def _with_whole_paths(detector: Any) -> Any:
    """Name a model's folder so that it is found wherever the server starts."""
    models = {key: getattr(detector, key, None) for key in ("model", "query_model")}
    folders = {key: Path(name) for key, name in models.items() if name and Path(name).is_dir()}
    return replace(detector, **{key: str(path.resolve()) for key, path in folders.items()})


def _boxes(labels: Labels, labelled: bool, s: BoxCampaignSettings, notes: list[str]) -> Tensors:
    """Return each pair's batch and its first proposals, unless those are made later."""
    pairs, arrays = labels.pairs, pack_proposals(Proposals.none(len(labels.pairs)))
    if not starts_blind(s, pairs, labelled):
        if runs_later(s):
            arrays[DEFERRED] = np.ones(1, dtype=bool)
        else:
            found = first_proposals(
                s, Request(pairs, s.cache, s.device, labelled, labels.numbering)
            )
            arrays = pack_proposals(found.proposals)
            notes += found.notes
    shares, batch = s.retrain.batches[: len(np.unique(pairs.image))], np.zeros(len(pairs), int)
    batches = split_batches(pairs.image, shares, Stream.BATCHES.generator(s.seed))
    for number, members in enumerate(batches):
        batch[members] = number
    return {"batch": batch} | arrays


def _objects(pairs: Pairs, s: ObjectCampaignSettings, notes: list[str]) -> tuple[Items, Tensors]:
    """Return the images as items, with the boxes of any detector that the job starts from."""
    image, request = np.arange(len(pairs.images.names)), Request(pairs, s.cache, s.device, False)
    arrays = {}
    if s.start:
        found = open_detector(s.start, request).propose()
        arrays = pack_start(found.proposals.detections(pairs))
        notes += found.notes
    else:
        notes += open_incremental(s.learning, request).notes  # it refuses an unfit checkpoint
    return Items(pairs.images, image, np.zeros_like(image), []), arrays


def _keep_start(settings: ObjectCampaignSettings, folder: Path) -> ObjectCampaignSettings:
    """Keep only the detector that learns, with a copy of its checkpoint: the files may go."""
    detector = settings.learning
    if detector.checkpoint:
        write_bytes(folder / STARTING_DETECTOR, Path(detector.checkpoint).expanduser().read_bytes())
        detector = replace(detector, checkpoint=STARTING_DETECTOR)
    return replace(settings, detector=detector)


def _given_boxes(brief: Brief, settings: MaskCampaignSettings) -> Labels:
    """Read the boxes of a campaign, or of any dataset."""
    path, source = Path(str(settings.dataset.path)), brief.images
    if not settings.certify.precision:
        raise IadError("--boxes needs campaign.method=certified, with a certify.precision.")
    if not (path / FILE).is_file():
        dataset = load_dataset(replace(settings.dataset, images=str(source.folder)))
        source.notes += dataset.notes
        return source.with_boxes(dataset, path)
    with open_campaign(path, read_only=True) as campaign:
        job = campaign.job
        if job.kind == MASKS:
            raise IadError(f"{path} is a campaign of masks, and --boxes needs one of boxes.")
        here = replace(job.items.images, folder=source.folder)
        _, dataset, provenance = gather_result(campaign, Survey.of(here, job.files, True).replaced)
    source.notes += [f"The boxes of {path}: {provenance.incomplete}"] * bool(provenance.incomplete)
    ids = replace(  # those that an export of the boxes has
        dataset.ids,
        images=list(unique_ids(dataset.ids.images, len(dataset.images.names))),
        objects=list(unique_ids([], len(dataset.objects.image))),
    )
    return source.with_boxes(replace(dataset, ids=ids), path)
