"""Making a campaign: the detector or the segmenter runs, and the job is stored."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from iad_cli.campaign.controls import make_controls
from iad_cli.campaign.job import Items, Job
from iad_cli.campaign.labels import ImageFolder, Labels
from iad_cli.campaign.learnt import pack_proposals
from iad_cli.campaign.masks import pack_masks
from iad_cli.campaign.settings import BoxCampaignSettings, CampaignSettings, MaskCampaignSettings
from iad_cli.campaign.store import create_store
from iad_cli.core.errors import IadError, require
from iad_cli.core.masks import Predicted
from iad_cli.core.randomness import Stream
from iad_cli.core.records import Proposals
from iad_cli.detectors.base import Request
from iad_cli.detectors.masks.file import MaskFiles
from iad_cli.detectors.masks.segmenter import Segmenter
from iad_cli.detectors.table import detector_settings
from iad_cli.detectors.trainable import is_untrained
from iad_cli.schedules.batch import split_batches
from iad_cli.schedules.improving_detector import ImprovingDetector
from iad_cli.simulation.mask_study import Study
from iad_cli.storage.tensors import Tensors
from iad_cli.strategies.table import DRAW_ALL, Role


def create_campaign(
    folder: Path, images: ImageFolder, classes: str | None, settings: CampaignSettings
) -> Job:
    """Without `classes`, the labels are at `settings.dataset`."""
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise IadError(f"{folder} is not empty. A campaign needs a new or empty folder.")
    labelled = classes is None
    if isinstance(settings, BoxCampaignSettings):
        _check_strategy(settings, labelled, images.notes)
    labels = (
        images.with_labels(settings.dataset) if classes is None else images.with_classes(classes)
    )
    controls = make_controls(settings, images, labels.pairs.classes)
    if settings.cache_dir:  # the server may start in another folder
        settings = replace(settings, cache_dir=str(settings.cache.root.resolve()))
    if isinstance(settings, MaskCampaignSettings):
        items, arrays = _masks(labels, settings, images.notes)
    else:
        pairs = labels.pairs
        items = Items(pairs.images, pairs.image, pairs.label, [])
        arrays = _boxes(labels, labelled, settings, images.notes)
        settings = _for_later(settings, labelled)
    job = Job(settings, labels.pairs.classes, items, controls, labelled, arrays)
    create_store(folder, job)
    return job


def _check_strategy(settings: BoxCampaignSettings, labelled: bool, notes: list[str]) -> None:
    method, campaign = settings.strategy(), settings.campaign
    if method.role is Role.BASELINE:
        notes.append(f"The page has no editor, so {method.name} verifies one box and then draws.")
    if method.precision and (campaign.every_object or not labelled):
        raise IadError(
            f"{method.name} needs --labels, and campaign.every_object=false. Otherwise somebody"
            " must look at every image anyway, to say what is in it."
        )
    if not labelled and method.name != DRAW_ALL:
        why = "as training starts from the classes that each image has"
        valid = f"unset with --classes, {why}"
        require(not campaign.retrain, "campaign.retrain", True, valid)
        valid = f"one that is trained already, such as strong, with --classes, {why}"
        require(not is_untrained(settings.detector), "detector", settings.detector.kind, valid)


def _for_later(settings: BoxCampaignSettings, labelled: bool) -> BoxCampaignSettings:
    """Keep the detector only as the one to retrain: the files that it read may go."""
    campaign, untrained = settings.campaign, is_untrained(settings.detector)
    retrain = (untrained if campaign.retrain is None else campaign.retrain) and labelled
    campaign = replace(campaign, retrain=retrain and campaign.strategy != DRAW_ALL)
    detector = settings.detector if untrained else detector_settings("light")
    return replace(settings, campaign=campaign, detector=detector)


def _boxes(labels: Labels, labelled: bool, s: BoxCampaignSettings, notes: list[str]) -> Tensors:
    """Return each pair's batch and its first proposals."""
    pairs, proposals = labels.pairs, Proposals.none(len(labels.pairs))
    if s.campaign.strategy != DRAW_ALL:
        request = Request(pairs, s.cache, s.device, labelled, labels.numbering)
        trainable = s.detector if is_untrained(s.detector) else None
        found = ImprovingDetector(s.detector, trainable, request, s.seed).initial
        proposals = found.proposals
        notes += found.notes
    shares, batch = s.retrain.batches[: len(np.unique(pairs.image))], np.zeros(len(pairs), int)
    batches = split_batches(pairs.image, shares, Stream.BATCHES.generator(s.seed))
    for number, members in enumerate(batches):
        batch[members] = number
    return {"batch": batch} | pack_proposals(proposals)


def _masks(labels: Labels, s: MaskCampaignSettings, notes: list[str]) -> tuple[Items, Tensors]:
    """Only masks of a class that their image has, or may have, are kept."""
    pairs = labels.pairs
    source: MaskFiles | Segmenter
    if s.masks.path:
        source = MaskFiles(
            s.masks, pairs.images, pairs.classes, labels.numbering, s.detector.classes
        )
    else:
        sought = pairs.classes, np.unique(pairs.label), s.cache, s.device
        source = Segmenter(s.detector, s.segmenter, pairs.images, *sought)
    found = source.predict()
    notes += source.notes
    rows = np.flatnonzero(pairs.find(found.image, found.label) >= 0)
    if not len(rows):
        raise IadError("No mask was found of a class that its image has.")
    counts = [found.counts[row] for row in rows.tolist()]
    backbone = None if found.backbone is None else found.backbone[rows]
    columns = found.scores[rows], found.features[rows], backbone
    masks = Predicted(found.image[rows], found.label[rows], counts, *columns)
    study = Study(masks, s.tree, s.search, [s.seed, Stream.TREE], [s.seed, Stream.SEARCH])
    search = study.search(s.questions - s.audit_size)
    if search.cut_short:
        raise IadError("The budget is too small for the first cluster's sample, search.n_s.")
    if not len(search.pending()):
        raise IadError(
            f"No mask would be asked about: the best of {len(rows):,} scores"
            f" {masks.scores.max():.2f}. Lower search.k_pa={s.search.k_pa} or"
            f" search.min_size={s.search.min_size}."
        )
    arrays = pack_masks(masks, search.forest)
    return Items(pairs.images, masks.image, masks.label, counts), arrays
