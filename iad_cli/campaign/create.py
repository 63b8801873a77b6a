"""Making a campaign: the detector or the segmenter runs, and the job is stored."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from iad_cli.campaign.boxes import Planned
from iad_cli.campaign.controls import make_controls
from iad_cli.campaign.job import Items, Job
from iad_cli.campaign.labels import ImageFolder, Labels
from iad_cli.campaign.masks import pack_masks
from iad_cli.campaign.settings import BoxCampaignSettings, CampaignSettings, MaskCampaignSettings
from iad_cli.campaign.store import create_store
from iad_cli.core.errors import IadError, require
from iad_cli.core.masks import Predicted
from iad_cli.core.records import Collected, Proposals
from iad_cli.detectors.file import DetectionFiles
from iad_cli.detectors.mask_file import MaskFiles
from iad_cli.detectors.mask_run import MaskRun
from iad_cli.detectors.settings import FileSettings, LightSettings, TrainableSettings, WeakSettings
from iad_cli.dialogs.plans import FIXED, Plan
from iad_cli.dialogs.series import build_series
from iad_cli.experiments.detect import pixel_run
from iad_cli.experiments.learner import Learner
from iad_cli.experiments.task import Stream
from iad_cli.propagation.study import Study
from iad_cli.schedules.vertical import split_batches
from iad_cli.storage.cache import Cache, cache_root
from iad_cli.storage.tensors import Tensors


def create_campaign(
    folder: Path, images: ImageFolder, classes: str | None, settings: CampaignSettings
) -> Job:
    """Without `classes`, the labels are at `settings.dataset`."""
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise IadError(f"{folder} is not empty. A campaign needs a folder of its own.")
    labelled = classes is None
    labels = (
        images.with_labels(settings.dataset) if classes is None else images.with_classes(classes)
    )
    controls = make_controls(settings, images, labels.pairs.classes)
    if settings.cache_dir:  # the server may start in another folder
        settings = replace(settings, cache_dir=str(cache_root(settings.cache_dir).resolve()))
    if isinstance(settings, MaskCampaignSettings):
        items, arrays = _masks(labels, settings, images.notes)
    else:
        pairs = labels.pairs
        items = Items(pairs.images, pairs.image, pairs.label, [])
        arrays = _plan(_propose(labels, labelled, settings, images.notes), labels, settings)
        settings = _for_later(settings, labelled)
    job = Job(settings, labels.pairs.classes, items, controls, labelled, arrays)
    create_store(folder, job)
    return job


def _untrained(settings: BoxCampaignSettings) -> bool:
    return isinstance(settings.detector, TrainableSettings) and not settings.detector.checkpoint


def _for_later(settings: BoxCampaignSettings, labelled: bool) -> BoxCampaignSettings:
    """Keep the detector only as the one to retrain: the files that it read may go."""
    campaign, untrained = settings.campaign, _untrained(settings)
    retrain = (untrained if campaign.retrain is None else campaign.retrain) and labelled
    campaign = replace(campaign, retrain=retrain and campaign.strategy != "D")
    return replace(
        settings, campaign=campaign, detector=settings.detector if untrained else LightSettings()
    )


def _propose(
    labels: Labels, labelled: bool, settings: BoxCampaignSettings, notes: list[str]
) -> Proposals:
    pairs, detector, cache = labels.pairs, settings.detector, Cache(cache_root(settings.cache_dir))
    none, boxes = np.zeros(0, int), np.zeros((0, 4))
    if settings.campaign.strategy == "D":
        return Proposals.collect(pairs.sizes, none, boxes, np.zeros(0))
    if not labelled:
        valid = "unset with --classes, as retraining starts from image-level labels"
        require(not settings.campaign.retrain, "campaign.retrain", True, valid)
        learns = _untrained(settings) or type(detector) is WeakSettings
        valid = "strong with --classes, as the others learn from image-level labels"
        require(not learns, "detector", detector.name, valid)
    if _untrained(settings):
        learner = Learner(detector, pairs, cache, settings.seed)
        proposals = learner.propose(Collected(none, boxes), np.arange(len(pairs)))
        learner.weak.report_unread()
        notes += learner.weak.notes
        return proposals
    if isinstance(detector, FileSettings):
        found = DetectionFiles(detector, pairs, labels.numbering, labelled).detect()
    else:
        found = pixel_run(detector, pairs, cache).detect()
    notes += found.notes
    return found.proposals


def _plan(proposals: Proposals, labels: Labels, settings: BoxCampaignSettings) -> Tensors:
    """IAD-Prob draws its first batch. Should the next begin before it has learnt, it plays V1D."""
    pairs, strategy = labels.pairs, settings.campaign.strategy
    shares = settings.retrain.batches[: len(np.unique(pairs.image))]
    generator, batch = (
        np.random.default_rng([settings.seed, Stream.BATCHES]),
        np.zeros(len(pairs), int),
    )
    for number, own in enumerate(split_batches(pairs.image, shares, generator)):
        batch[own] = number
    series = build_series(proposals, pairs.sizes, pairs.label, settings.nms)
    plan = Plan(np.minimum(series.lengths, FIXED.get(strategy, batch > 0)))
    return {"batch": batch} | Planned.of(proposals, series, plan).to_tensors()


def _masks(labels: Labels, s: MaskCampaignSettings, notes: list[str]) -> tuple[Items, Tensors]:
    """Only masks of a class that their image has, or may have, are kept."""
    pairs = labels.pairs
    source: MaskFiles | MaskRun
    if s.masks.path:
        source = MaskFiles(
            s.masks, pairs.images, pairs.classes, labels.numbering, s.detector.classes
        )
    else:
        sought = pairs.classes, np.unique(pairs.label), Cache(cache_root(s.cache_dir))
        source = MaskRun(s.detector, s.segmenter, pairs.images, *sought)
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
    search = study.search(s.questions)
    if search.cut_short:
        raise IadError("The budget is too small for the first cluster's sample, search.n_s.")
    if not len(search.questions()):
        raise IadError(
            f"No mask would be asked about: the best of {len(rows):,} scores"
            f" {masks.scores.max():.2f}. Lower search.k_pa={s.search.k_pa} or"
            f" search.min_size={s.search.min_size}."
        )
    arrays = pack_masks(masks, search.forest)
    return Items(pairs.images, masks.image, masks.label, counts), arrays
