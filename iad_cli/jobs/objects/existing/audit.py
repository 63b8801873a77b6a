"""The audit of existing labels, which certifies them once the rounds of their check are over.

The labels are in the result already, so the audit counts as delivered from its start. Its images
are then opened one after the other, until the bounds reach the target.
"""

from math import ceil

import numpy as np

from iad_cli.agents.auto import RISK
from iad_cli.core.randomness import Stream
from iad_cli.engine.annotations import KEPT, NOBODY
from iad_cli.engine.confidence_sequence import risk_of_attempt, sampling_order
from iad_cli.engine.effects import ChangeSet
from iad_cli.engine.job import Job
from iad_cli.engine.log import LABEL, Entry, ImageAuditPlan
from iad_cli.jobs.objects.existing.labels import ExistingLabels
from iad_cli.jobs.objects.unseen.outlook import MISSED, STAKE


def begin_audit(job: Job, labels: ExistingLabels, seed: int) -> Entry | None:
    """Return the next entry that begins the audit, once all else is finished."""
    annotations, earlier = job.state.annotations, job.state.summary.image_audits
    if own := [each for each in earlier if each.plan.is_of_existing]:
        if own[0].delivered or own[0].plan.classes != len(job.items.classes):
            return None
        return job.step_of(
            "auto-accept", ChangeSet(annotations, NOBODY), delivers=own[0].plan.batch
        )
    images = labels.images[~annotations.completed[labels.images]]
    if annotations.finished_count < len(job.items) or not len(images):
        return None
    rows = annotations.rows(*KEPT)
    rows = rows[np.isin(rows["item"], images)]
    rows = rows[np.argsort(rows["item"], kind="stable")]
    frozen = np.rec.fromarrays([rows["item"], rows["label"], rows["box"]], dtype=LABEL)
    most_missed = max(ceil(MISSED * len(rows) / len(images)), 1)
    weights = np.maximum(np.bincount(rows["item"], minlength=len(job.items))[images], most_missed)
    items = images[sampling_order(weights, Stream.AUDIT.generator(seed, len(earlier)))].tolist()
    rules = most_missed, len(items), STAKE, risk_of_attempt(RISK, len(earlier))
    classes = len(job.items.classes)
    return ImageAuditPlan(len(earlier), items, [], frozen.tobytes(), classes, *rules, True)
