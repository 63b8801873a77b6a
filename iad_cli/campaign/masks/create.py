"""The masks that a new campaign asks about."""

import numpy as np

from iad_cli.campaign.job import Items
from iad_cli.campaign.labels import Labels
from iad_cli.campaign.masks.certified import pack_offers
from iad_cli.campaign.masks.work import pack_forest
from iad_cli.campaign.settings import MaskCampaignSettings
from iad_cli.core.arrays import Ints
from iad_cli.core.errors import IadError
from iad_cli.core.masks import Predicted
from iad_cli.core.randomness import Stream
from iad_cli.detectors.masks.file import MaskFiles
from iad_cli.detectors.masks.from_boxes import BoxSegmenter
from iad_cli.detectors.masks.segmenter import Segmenter
from iad_cli.simulation.mask_study import Study
from iad_cli.storage.tensors import Tensors


def make_masks(labels: Labels, s: MaskCampaignSettings, notes: list[str]) -> tuple[Items, Tensors]:
    pairs, objects = labels.pairs, labels.objects
    arrays: Tensors
    item: Ints
    if objects is None:
        masks = _of_classes(labels, s, notes)
        image, label, item = masks.image, masks.label, np.arange(len(masks.scores))
        arrays = {"pairs": pairs.image * len(pairs.classes) + pairs.label} if s.dataset.path else {}
    else:
        image, label, arrays = objects.image, objects.label, {"boxes": objects.boxes}
        source = BoxSegmenter(
            s.segmenter, pairs.images, image, label, objects.boxes, s.cache, s.device
        )
        masks = source.predict()
        assert masks.prompt is not None
        item = masks.prompt
        notes += source.notes
    first, counts = masks.take(masks.first_choices), [""] * len(image)
    for each, mask in zip(item[masks.first_choices].tolist(), first.counts, strict=True):
        counts[each] = mask

    study = Study(first, s.tree, s.search, [s.seed, Stream.TREE], [s.seed, Stream.SEARCH])
    search, items = (
        study.search(s.questions - s.audit_size),
        Items(pairs.images, image, label, counts),
    )
    if s.certify.precision and s.questions < 1:
        raise IadError("The budget is too small for a single question.")
    if s.certify.precision:
        return items, arrays | pack_offers(masks, item, search.forest)
    if search.cut_short:
        raise IadError("The budget is too small for the first cluster's sample, search.n_s.")
    if not len(search.pending()):
        raise IadError(
            f"No mask would be asked about: the best of {len(items):,} scores"
            f" {masks.scores.max():.2f}. Lower search.k_pa={s.search.k_pa} or"
            f" search.min_size={s.search.min_size}."
        )
    return items, arrays | {"scores": masks.scores} | pack_forest(search.forest)


def _of_classes(labels: Labels, s: MaskCampaignSettings, notes: list[str]) -> Predicted:
    """Only masks of a class that their image has, or may have, are kept."""
    pairs = labels.pairs
    source: MaskFiles | Segmenter
    if s.masks.path:
        known = pairs.images, pairs.classes, labels.numbering
        source = MaskFiles(s.masks, *known, s.detector.classes, s.segmenter.nms)
    else:
        sought = pairs.classes, np.unique(pairs.label), s.cache, s.device
        source = Segmenter(s.detector, s.segmenter, pairs.images, *sought)
    found = source.predict()
    notes += source.notes
    if not len(rows := np.flatnonzero(pairs.find(found.image, found.label) >= 0)):
        raise IadError("No mask was found of a class that its image has.")
    return found.take(rows)
