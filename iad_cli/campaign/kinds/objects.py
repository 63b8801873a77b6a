"""A campaign that boxes every object."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from iad_cli.campaign.kinds.kind import Inputs, Kind, Prepared, with_absolute_paths
from iad_cli.campaign.spec.job_spec import JobSpec
from iad_cli.campaign.spec.settings import ObjectCampaignSettings
from iad_cli.campaign.spec.sources import Labels
from iad_cli.core.records import Detections, Pairs
from iad_cli.detectors.base import Request
from iad_cli.detectors.incremental import IncrementalDetector
from iad_cli.detectors.table import open_detector, open_incremental
from iad_cli.engine.times import ErrorRates
from iad_cli.jobs.objects.job import ObjectJob, ObjectParts, whole_images
from iad_cli.jobs.objects.learning_detector import StartingBoxes
from iad_cli.jobs.objects.model_store import ModelStore
from iad_cli.storage.files import write_bytes
from iad_cli.storage.tensors import with_prefix, without_prefix

STARTING_DETECTOR = "starting-detector.safetensors"
"""The copy of a checkpoint that the job starts from."""


class ObjectKind(Kind):
    def prepare(self, settings: ObjectCampaignSettings, inputs: Inputs) -> Prepared:
        """Keep only the detector that learns, and a copy of its checkpoint: the files may go."""
        s, pairs, arrays = settings, inputs.labels.pairs, {}
        s.check_plug_ins()
        request, detector = Request(pairs, s.cache, s.device, False), s.learning
        if s.start:
            found = open_detector(s.start, request).propose()
            arrays = with_prefix("start", vars(found.proposals.detections(pairs)))
            inputs.notes.extend(found.notes)
        else:
            inputs.notes.extend(
                open_incremental(detector, request).notes
            )  # or an unfit checkpoint's error
        if detector.checkpoint:
            weights = Path(detector.checkpoint).expanduser().read_bytes()
            write_bytes(inputs.folder / STARTING_DETECTOR, weights)
            detector = replace(detector, checkpoint=STARTING_DETECTOR)
        items = whole_images(pairs.images, pairs.classes)
        return Prepared(replace(s, detector=with_absolute_paths(detector)), items, [], arrays)

    def open(self, spec: JobSpec, folder: Path, device: str) -> ObjectJob:
        s, items = spec.settings, spec.items
        assert isinstance(s, ObjectCampaignSettings)

        def detector() -> IncrementalDetector:
            # A detector takes only the images and the classes from its pairs.
            pairs = Pairs(items.images, items.classes, *np.indices((1, len(items.classes)))[:, 0])
            start = s.detector.checkpoint and str(folder / s.detector.checkpoint)
            request = Request(pairs, s.cache, device, labelled=False)
            return open_incremental(replace(s.detector, checkpoint=start), request)

        def start() -> StartingBoxes | None:
            stored = without_prefix("start", spec.arrays)
            return StartingBoxes(Detections(**stored), len(items)) if stored else None

        learning = detector, start, ModelStore(folder), s.box_precision, s.seed
        errors = ErrorRates(seconds=s.error_seconds)
        parts = ObjectParts(s.campaign_agent, s.questions, *learning, errors, s.baselines, s.goal)
        return ObjectJob(items, s.alpha, s.times, spec.image_order, parts)

    def add_images(
        self, spec: JobSpec, labels: Labels, folder: Path, warnings: list[str]
    ) -> Prepared:
        items = whole_images(labels.pairs.images, labels.pairs.classes)
        return Prepared(spec.settings, items, [], spec.arrays)
