"""A campaign that boxes every object."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from iad_cli.campaign.kinds.kind import Inputs, Kind, Prepared, with_absolute_paths
from iad_cli.campaign.spec.job_spec import JobSpec
from iad_cli.campaign.spec.settings import ObjectCampaignSettings
from iad_cli.campaign.spec.sources import Labels
from iad_cli.core.records import Detections, Pairs
from iad_cli.core.settings import jsonable
from iad_cli.detectors.base import DetectorSettings, Request
from iad_cli.detectors.incremental import IncrementalDetector
from iad_cli.detectors.table import detector_settings, open_detector, open_incremental
from iad_cli.engine.times import ErrorRates
from iad_cli.jobs.objects.checking_job import CheckingJob
from iad_cli.jobs.objects.job import ObjectJob, ObjectParts, whole_images
from iad_cli.jobs.objects.learning_detector import StartingBoxes
from iad_cli.jobs.objects.model_store import ModelStore
from iad_cli.storage.files import write_bytes
from iad_cli.storage.tensors import with_prefix, without_prefix

STARTING_DETECTOR = "starting-detector.safetensors"
"""The copy of a checkpoint that the job starts from."""
STARTING_MODEL = "starting-model.onnx"


class ObjectKind(Kind):
    def prepare(self, settings: ObjectCampaignSettings, inputs: Inputs) -> Prepared:
        """Keep copies of a checkpoint and of the owner's model, as their files may go."""
        s, pairs, arrays, kept = settings, inputs.labels.pairs, {}, None
        s.check_plug_ins()
        request = Request(pairs, s.cache, s.device, False, inputs.labels.numbering)
        detector = s.learning or detector_settings("fewshot")
        if s.start:
            arrays = with_prefix("start", vars(_detect(s.start, request, inputs.notes)))
            kept = _keep_model(s.start, inputs.folder)
        inputs.notes.extend(open_incremental(detector, request).notes)  # or a checkpoint's error
        if detector.checkpoint:
            weights = Path(detector.checkpoint).expanduser().read_bytes()
            write_bytes(inputs.folder / STARTING_DETECTOR, weights)
            detector = replace(detector, checkpoint=STARTING_DETECTOR)
        keys = {} if s.learning else {"effort": 0}
        s = replace(
            s, detector=with_absolute_paths(detector), learner_keys=keys, starting_detector=kept
        )
        return Prepared(s, whole_images(pairs.images, pairs.classes), [], arrays)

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

        learning = (
            detector if s.learning else None,
            start,
            ModelStore(folder),
            s.box_precision,
            s.seed,
        )
        errors = ErrorRates(seconds=s.error_seconds)
        parts = ObjectParts(s.campaign_agent, s.questions, *learning, errors, s.baselines, s.goal)
        parts = replace(parts, existing=spec.existing, clips=spec.clips)
        kind = CheckingJob if s.existing.check else ObjectJob
        return kind(items, s.alpha, s.times, spec.image_order, parts)

    def add_images(
        self, spec: JobSpec, labels: Labels, folder: Path, warnings: list[str]
    ) -> Prepared:
        items = whole_images(labels.pairs.images, labels.pairs.classes)
        s, arrays = spec.settings, dict(spec.arrays)
        assert isinstance(s, ObjectCampaignSettings)
        if keys := s.starting_detector:
            keys = keys | ({"path": str(folder / keys["path"])} if "path" in keys else {})
            request = Request(labels.pairs, s.cache, s.device, False)
            new = _detect(detector_settings(keys["kind"], keys), request, warnings)
            new = replace(new, image=new.image + len(spec.items))
            both = Detections.join([Detections(**without_prefix("start", arrays)), new])
            arrays |= with_prefix("start", vars(both))
        return Prepared(s, items, [], arrays)


def _detect(settings: DetectorSettings, request: Request, notes: list[str]) -> Detections:
    found = open_detector(settings, request).propose()
    notes.extend(found.notes)
    return found.proposals.detections(request.pairs)


def _keep_model(settings: Any, folder: Path) -> dict[str, Any] | None:
    """Return the keys by which the owner's model can run on new photos, if it is one of those."""
    if settings.kind == "onnx":
        write_bytes(folder / STARTING_MODEL, Path(settings.path).expanduser().read_bytes())
        return jsonable(asdict(settings)) | {"path": STARTING_MODEL}
    return jsonable(asdict(with_absolute_paths(settings))) if settings.kind == "strong" else None
