"""The ranking of a dataset's likely label errors, with no person and no other truth."""

from dataclasses import replace

import numpy as np
import pandas as pd

from iad_cli.core.ids import unique_ids
from iad_cli.core.records import Dataset
from iad_cli.experiments.every_object.methods import Methods
from iad_cli.experiments.every_object.settings import EveryObjectSettings
from iad_cli.jobs.objects.existing.changes import CORNERS
from iad_cli.jobs.objects.existing.labels import ExistingLabels
from iad_cli.jobs.objects.existing.suspects import KINDS, Suspects


def rank_errors(dataset: Dataset, settings: EveryObjectSettings) -> tuple[Suspects, list[str]]:
    """Return the suspects of a check's first round, by falling score, and any warnings."""
    existing = replace(settings.existing, path=dataset.name, check=True)
    index = np.arange(len(dataset.images.names))
    labels = ExistingLabels.match(dataset, index, dataset.images, dataset.classes, existing.empty)[
        0
    ]
    methods = Methods(replace(settings, existing=existing), dataset)
    methods.existing = labels
    job = methods.begin_check()
    job.learn()
    found, unlabelled = job.check_planner.suspects(), len(index) - len(labels.images)
    note = (
        f"Images with no box, which are not checked: {unlabelled:,}. If they show no object, set"
        " existing.empty=background."
    )
    faults = methods.detector.note_images("which are not checked") if settings.learning else []
    notes = [*methods.notes, *faults, *[note] * bool(unlabelled)]
    return found.take(np.argsort(-found.score, kind="stable")), notes


def error_table(found: Suspects, dataset: Dataset) -> pd.DataFrame:
    """A missing object has the detector's box, and no id."""
    ids, classes = unique_ids(dataset.ids.objects, len(dataset.objects.image)), dataset.classes
    columns = {
        "image": [dataset.images.names[image] for image in found.image],
        "error": [KINDS[kind] for kind in found.kind],
        "score": found.score,
        "id": pd.Series([ids[row] if row >= 0 else None for row in found.row], dtype=object),
        "class": [classes[label] for label in found.labels],
        **dict(zip(CORNERS, found.boxes.T, strict=True)),
        "suggested_class": [classes[c] if c >= 0 else None for c in found.suggested_labels],
        **{f"suggested_{name}": v for name, v in zip(CORNERS, found.suggested.T, strict=True)},
    }
    return pd.DataFrame(columns)


def image_table(found: Suspects, dataset: Dataset) -> pd.DataFrame:
    """Rank the images by their expected errors."""
    expected = np.bincount(found.image, found.score, len(dataset.images.names))
    table = pd.DataFrame({"image": dataset.images.names, "expected_errors": expected})
    return table.sort_values("expected_errors", ascending=False, kind="stable")
