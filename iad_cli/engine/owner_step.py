"""A step of the owner's, with what it means for the audits."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from iad_cli.core.boxes import iou
from iad_cli.core.masks import mask_iou
from iad_cli.engine.annotations import ENDINGS, Annotation, Proposal
from iad_cli.engine.effects import ChangeSet
from iad_cli.engine.job import Job
from iad_cli.engine.job_audit import JobAudit
from iad_cli.engine.log import Step


def owner_step(
    job: Job, action: str, changes: ChangeSet, also: Iterable[int] = (), **fields: Any
) -> Step:
    """Complete a step. It withdraws the audits that it refutes, and those of the batches `also`."""
    annotations, touched = job.state.annotations, {each.subject.id for each in changes.changes}
    standing = [audit for audit in job.state.audits if not audit.is_withdrawn]
    withdrawn = {a.plan.batch for a in standing if is_refuted(job, a, changes, touched)} | {*also}
    void = {a.plan.batch for a in job.state.audits if a.is_withdrawn} - {
        *fields.get("reinstated", ())
    }
    for audit in job.state.audits if not job.has_masks else ():  # those jobs see to it themselves
        if audit.plan.batch in withdrawn | void:
            _drop_auto_accepted(job, audit, changes)
    # A step that removes something also names what it leaves, so that its undo can tell later work.
    for item in {each.subject.item for each in changes.changes if not each.after}:
        for each in annotations.state(item).annotations:
            if left := changes.get(each.id):
                changes.put(left)
    return job.step_of(action, changes, withdrawn=tuple(sorted(withdrawn)), **fields)


def is_refuted(job: Job, audit: JobAudit, changes: ChangeSet, ids: set[int]) -> bool:
    """Tell whether an audit rests on one of these annotations that is gone, or proves wrong."""
    for member, (id, was_right) in audit.stored.answers.items():
        if id in ids and member < audit.settled_size:
            now, shown = changes.get(id), audit.plan.proposals[member]
            if now is None or (was_right and not (now.is_kept and now.label == shown.label)):
                return True
            if was_right and _overlap(job, now, shown) < job.threshold:
                return True
    return False


def _overlap(job: Job, now: Annotation, shown: Proposal) -> float:
    if now.mask:
        return float(mask_iou([now.mask], [job.mask(shown)], job.items.size(now.item)).item())
    return float(iou(np.array(now.box), np.array(shown.box)))


def _drop_auto_accepted(job: Job, audit: JobAudit, changes: ChangeSet) -> None:
    """Remove an audit's auto-accepted boxes, and open their items again."""
    rows, items = job.state.annotations.rows("unasked", *ENDINGS), set(audit.plan.items)
    ids = {*rows["id"][np.isin(rows["item"], audit.items)].tolist()}
    ids |= {each.subject.id for each in changes.changes if each.subject.item in items}
    found = [each for each in map(changes.get, sorted(ids)) if each]
    lost = {each.item for each in found if each.source == "unasked"}
    changes.remove(a for a in found if a.item in lost and a.source in ("unasked", "finished"))
