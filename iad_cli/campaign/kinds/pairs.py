"""A campaign of one box for each image and class."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from iad_cli.agents.table import Role
from iad_cli.campaign.kinds.detector_choice import (
    choose_detector,
    for_later,
    runs_later,
    starts_blind,
)
from iad_cli.campaign.kinds.kind import Inputs, Kind, Prepared, with_absolute_paths
from iad_cli.campaign.spec.job_spec import JobSpec
from iad_cli.campaign.spec.settings import BoxCampaignSettings
from iad_cli.campaign.spec.sources import Labels
from iad_cli.core.errors import IadError
from iad_cli.core.randomness import Stream
from iad_cli.core.records import Pairs, Proposals
from iad_cli.detectors.base import Request
from iad_cli.detectors.trainable import is_untrained
from iad_cli.engine.job import Items
from iad_cli.engine.times import Times
from iad_cli.jobs.pairs.batch import split_batches
from iad_cli.jobs.pairs.improving_detector import ImprovingDetector
from iad_cli.jobs.pairs.job import PairJob, PairParts
from iad_cli.jobs.pairs.model_store import MODEL, pack_proposals, unpack_proposals

DEFERRED = "deferred"
"""A job with this array leaves its first proposals to the learning process."""


class PairKind(Kind):
    def prepare(self, settings: BoxCampaignSettings, inputs: Inputs) -> Prepared:
        pairs = inputs.labels.pairs
        labelled = inputs.labelled
        notes = inputs.notes
        method = settings.strategy()
        if method.role is Role.BASELINE:
            notes.append(f"In a campaign, {method.name} verifies one box and then draws.")
        if method.precision and not labelled:
            raise IadError(
                f"{method.name} needs --labels. Otherwise somebody must look at every image anyway,"
                " to say what is in it."
            )
        s = choose_detector(settings, pairs, labelled, inputs.names_detector, notes)
        arrays = pack_proposals(Proposals.none(len(pairs)))
        has_proposals = not starts_blind(s, pairs, labelled)
        if has_proposals and runs_later(s):
            arrays[DEFERRED] = np.ones(1, dtype=bool)
        elif has_proposals:
            request = Request(pairs, s.cache, s.device, labelled, inputs.labels.numbering)
            found = _detector(s, request).initial
            arrays = pack_proposals(found.proposals)
            notes += found.notes
        shares = s.retrain.batches[: len(np.unique(pairs.image))]
        arrays["batch"] = split_batches(pairs.image, shares, Stream.BATCHES.generator(s.seed))
        s = for_later(s)
        return Prepared(
            replace(s, detector=with_absolute_paths(s.detector)), Items(**vars(pairs)), [], arrays
        )

    def open(self, spec: JobSpec, folder: Path, device: str) -> PairJob:
        s, items, arrays = spec.settings, spec.items, spec.arrays
        assert isinstance(s, BoxCampaignSettings)
        parts = PairParts(
            s.strategy,
            arrays["batch"],
            s.nms,
            s.seed,
            None if DEFERRED in arrays else unpack_proposals(arrays, len(items)),
            lambda: _detector(s, Request(Pairs(**vars(items)), s.cache, device, spec.labelled)),
            spec.labelled,
            retrains=bool(s.campaign.retrain),
            folder=folder,
        )
        return PairJob(items, s.alpha, Times(s.verify_seconds, s.draw_seconds), parts)

    def add_images(
        self, spec: JobSpec, labels: Labels, folder: Path, warnings: list[str]
    ) -> Prepared:
        """The new pairs are one further batch."""
        assert isinstance(spec.settings, BoxCampaignSettings)
        if not spec.settings.campaign.retrain and DEFERRED in spec.arrays:
            (folder / MODEL).unlink(missing_ok=True)  # so that the detector runs again
        elif not spec.settings.campaign.retrain:
            warnings.append("The campaign has no detector for them, so they are drawn.")
        old, pairs = spec.arrays["batch"], labels.pairs
        batch = np.r_[old, np.full(len(pairs), old.max() + 1)]
        return Prepared(spec.settings, Items(**vars(pairs)), [], spec.arrays | {"batch": batch})


def _detector(s: BoxCampaignSettings, request: Request) -> ImprovingDetector:
    return ImprovingDetector(
        s.detector, s.detector if is_untrained(s.detector) else None, request, s.seed
    )
