"""A campaign of masks."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from iad_cli.campaign.kinds.kind import Inputs, Kind, Prepared, with_absolute_paths
from iad_cli.campaign.spec.job_spec import JobSpec
from iad_cli.campaign.spec.settings import MaskCampaignSettings
from iad_cli.campaign.spec.sources import Labels
from iad_cli.core.arrays import Ints
from iad_cli.core.errors import IadError
from iad_cli.core.masks import Predicted
from iad_cli.core.randomness import Stream
from iad_cli.detectors.masks.file import MaskFiles
from iad_cli.detectors.masks.from_boxes import BoxSegmenter
from iad_cli.detectors.masks.segmenter import Segmenter
from iad_cli.engine.job import Items
from iad_cli.jobs.masks.certified import CertifiedJob
from iad_cli.jobs.masks.certifier import Certifier
from iad_cli.jobs.masks.job import MaskJob, Offers
from iad_cli.jobs.masks.propagation import PropagationJob, SearchPlan
from iad_cli.jobs.masks.quality import QualityModel
from iad_cli.jobs.masks.search import Search
from iad_cli.jobs.masks.tree import Forest
from iad_cli.simulation.mask_study import Study
from iad_cli.storage.tensors import Tensors, with_prefix, without_prefix

_FOREST = "children", "order", "start", "size", "score"
"""The stored names of a forest's arrays."""


class MaskKind(Kind):
    def prepare(self, settings: MaskCampaignSettings, inputs: Inputs) -> Prepared:
        made = _make_masks(inputs.labels, settings, inputs.notes)
        models = {
            key: with_absolute_paths(getattr(settings, key)) for key in ("segmenter", "detector")
        }
        return Prepared(replace(settings, **models), *made)

    def open(self, spec: JobSpec, folder: Path, device: str) -> MaskJob:
        s, items, arrays = spec.settings, spec.items, spec.arrays
        assert isinstance(s, MaskCampaignSettings)
        stored = without_prefix("forest", arrays)
        forest = Forest(dict(stored["roots"].tolist()), *(stored[name] for name in _FOREST))
        known = arrays.get("boxes"), arrays.get("pairs")
        times, confidence = s.times, s.audit.confidence
        if not s.certify.precision:
            offers = Offers(np.arange(len(items)), arrays["scores"], spec.counts, *known)
            plan = SearchPlan(forest, s.search, s.most_questions, s.audit_size, s.seed)
            return PropagationJob(items, s.k_iou, times, offers, confidence, plan)
        masks = _offered(items.image, items.label, arrays)
        assert masks.prompt is not None

        def certifier() -> Certifier:
            model = QualityModel(masks, forest, Stream.LEARNING.generator(s.seed))
            return Certifier(model, masks.group, s.certify, s.most_questions)

        rules = confidence, s.certify.precision, certifier, partial(Stream.AUDIT.generator, s.seed)
        offers = Offers(masks.prompt, masks.scores, masks.counts, *known)
        return CertifiedJob(items, s.k_iou, times, offers, *rules, "review" in s.questions)

    def add_images(
        self, spec: JobSpec, labels: Labels, folder: Path, warnings: list[str]
    ) -> Prepared:
        """The trees are grown afresh, as the certified method only learns from them."""
        s, old, known = spec.settings, spec.arrays, spec.items
        assert isinstance(s, MaskCampaignSettings)
        items, counts, new = _make_masks(labels, s, warnings)
        images = len(known.images.names)
        shifts = {"offers.item": len(known), "pairs": images * len(known.classes)}
        new["offers.counts"] = np.r_[np.uint8(ord(" ")), new["offers.counts"]]
        arrays = {
            name: np.concatenate([old[name], new[name] + shifts.get(name, 0)])
            for name in old
            if not name.startswith("forest.")
        }
        image, label = np.r_[known.image, items.image + images], np.r_[known.label, items.label]
        masks = _offered(image, label, arrays)
        return Prepared(s, items, counts, arrays | _pack(_search(masks, s).forest))


def _offered(image: Ints, label: Ints, arrays: Tensors) -> Predicted:
    """Return the stored masks of a certified job, whose items have these images and classes."""
    stored = without_prefix("offers", arrays)
    item, counts = stored["item"], stored["counts"].tobytes().decode().split()
    about = image[item], label[item], counts, stored["scores"], stored["features"]
    return Predicted(*about, prompt=item, cues=stored.get("cues"))


def _search(masks: Predicted, s: MaskCampaignSettings) -> Search:
    seeds = [s.seed, Stream.TREE], [s.seed, Stream.SEARCH]
    study = Study(masks.take(masks.first_choices), s.tree, s.search, *seeds)
    return study.search(s.most_questions - s.audit_size)


def _pack(forest: Forest) -> Tensors:
    trees = {name: getattr(forest, name) for name in _FOREST}
    return with_prefix("forest", trees | {"roots": np.array(list(forest.roots.items()))})


def _make_masks(
    labels: Labels, s: MaskCampaignSettings, notes: list[str]
) -> tuple[Items, list[str], Tensors]:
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

    search, items = _search(masks, s), Items(pairs.images, pairs.classes, image, label)
    arrays |= _pack(search.forest)
    if s.certify.precision and s.most_questions < 1:
        raise IadError("The budget is too small for a single question.")
    if s.certify.precision:
        offers = {"item": item, "counts": np.frombuffer(" ".join(masks.counts).encode(), np.uint8)}
        offers |= {name: getattr(masks, name) for name in ("scores", "features", "cues")}
        return (
            items,
            counts,
            arrays | with_prefix("offers", {n: a for n, a in offers.items() if a is not None}),
        )
    if search.cut_short:
        raise IadError("The budget is too small for the first cluster's sample, search.n_s.")
    if not len(search.pending()):
        raise IadError(
            f"No mask would be asked about: the best of {len(items):,} scores"
            f" {masks.scores.max():.2f}. Lower search.k_pa={s.search.k_pa} or"
            f" search.min_size={s.search.min_size}."
        )
    return items, counts, arrays | {"scores": masks.scores}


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
