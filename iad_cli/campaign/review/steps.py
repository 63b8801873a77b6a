"""The owner's steps. Each is one new entry of the log, which another can undo."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from msgspec.structs import replace

from iad_cli.campaign.campaign import OpenCampaign
from iad_cli.campaign.log.events import Revoke
from iad_cli.campaign.queue.replies import StaleError, checked_box, checked_class
from iad_cli.core.boxes import iou
from iad_cli.core.errors import IadError, did_you_mean
from iad_cli.engine.annotations import AUTOMATIC, ENDINGS, OWNER, Annotation, Box, Proposal
from iad_cli.engine.effects import AddBox, ChangeSet, Effect, FinishImage, edit_effects
from iad_cli.engine.job import Job
from iad_cli.engine.job_audit import JobAudit
from iad_cli.engine.log import Step


def send_back(job: Job, items: Iterable[int]) -> Step:
    """Take out all the work on some items, so that they are asked about afresh."""
    annotations, changes = job.state.annotations, _changes(job)
    for item in items:
        if annotations.begun[item] or annotations.finished[item]:
            changes.remove(annotations.state(item).annotations)
    if not changes.changes:
        raise StaleError("There is no answer to send back.")
    return _step(job, "send back", changes)


def approve(job: Job, items: Iterable[int]) -> Step:
    changes = _changes(job)
    for item in items:
        for each in job.state.annotations.state(item).annotations:
            changes.put(replace(each, approved=True))
    return _step(job, "approve", changes)


def leave_out(job: Job, items: Iterable[int]) -> Step:
    """End some items as skipped. If an audit awaits one, that counts against its box."""
    changes = _changes(job)
    for item in items:
        changes.apply(
            [FinishImage("skipped")], job.state.annotations.state(item), int(job.items.label[item])
        )
    return _step(job, "leave out", changes)


def edit(campaign: OpenCampaign, item: int, target: int, box: Box | None, name: str | None) -> Step:
    """Move, relabel or delete a box, add one if there is no `target`, or discard a mask."""
    job, state = campaign.job, campaign.annotations.state(item)
    old = next((each for each in state.boxes if each.id == target), None)
    if old is None and (target or box is None or not job.whole_images):
        raise StaleError("This is no longer there.")
    if job.has_masks and box:
        raise IadError("A mask can be discarded or sent back, and not moved.")
    if job.state.audit_of(item):
        raise StaleError("This image stays as it is until its audit has ended.")
    inside, label = checked_box(campaign, item, box) if box else None, int(job.items.label[item])
    label = checked_class(campaign, name) if box and job.whole_images else label
    effects: list[Effect] = []
    if old:
        effects = edit_effects(old, inside, label) + [FinishImage()] * (
            job.has_masks and not state.ending
        )
    elif inside:
        effects = [AddBox(Proposal(inside, label), "drawn")]
    (changes := _changes(job)).apply(effects, state, label)
    return _step(job, "mend", changes)


def add_classes(job: Job, first: int) -> Step:
    """Open every finished image again, for the classes from the `first` on."""
    annotations, changes = job.state.annotations, _changes(job)
    for item in np.flatnonzero(annotations.ended_as("finished")).tolist():
        state = annotations.state(item)
        assert state.ending
        changes.remove([state.ending, *state.having("outdated")])
        changes.add(replace(state.ending, source="outdated", label=first, approved=False))
    return job.step_of("add classes", changes)


def undo(campaign: OpenCampaign, number: int) -> Step:
    """Undo a step. What it took out comes back, in the place of any work done there since."""
    if campaign.team.owner_steps.get(number, True):
        raise StaleError("This step has been undone already.")
    job, annotations, step = campaign.job, campaign.annotations, campaign.store.step(number)
    changes, named = _changes(job), {each.subject.id for each in step.changes}
    for item in {each.subject.item for each in step.changes if not each.after}:
        changes.remove(each for each in annotations.state(item).annotations if each.id not in named)
    # An annotation that the step edited stays as it is if it has been changed again since.
    changes.revert(
        each
        for each in step.changes
        if not (each.before and each.after) or annotations.get(each.subject.id) == each.after
    )
    if step.changes and not changes.changes:
        raise StaleError("What this step did has been changed since. Undo that first.")
    audits = [audit for audit in job.state.audits if audit.plan.batch in step.withdrawn]
    holding = [
        a for a in audits if a.certificate and not _is_refuted(job, a, changes, a.relies_on())
    ]
    reinstated = tuple(audit.plan.batch for audit in holding)
    return _step(job, "undo", changes, step.reinstated, reinstated=reinstated, undoes=number)


def revoke(campaign: OpenCampaign, name: str, redo: bool) -> Step | None:
    """Stop an annotator's link. To `redo` their work, take it out; return the step that did."""
    store = campaign.store
    if (annotator := store.find_annotator(name)) is None:
        hint = did_you_mean(name, store.names().values())
        raise IadError(f"{campaign.folder} has no annotator called {name}.{hint}")
    with store.transaction():  # the server waits, so that no answer slips in between
        campaign.catch_up()
        store.void_link(annotator)
        campaign.record(Revoke(annotator))
        if redo and (step := take_out(campaign, annotator)).changes:
            campaign.record(step)
            return step
    return None


def take_out(campaign: OpenCampaign, annotator: int) -> Step:
    """Take out an annotator's work. What others made, edited or approved stays.

    A box of somebody else's that they have edited goes back to what it was.
    """
    job, changes, earlier = campaign.job, _changes(campaign.job), dict[int, Annotation]()
    for entry in campaign.store.entries():
        if isinstance(entry, Step) and entry.annotator == annotator:
            edited = (each.before for each in entry.changes if each.before and each.after)
            earlier |= {each.id: each for each in edited if each.annotator != annotator}
    rows = campaign.annotations.rows()
    for item in np.unique(
        rows["item"][(rows["annotator"] == annotator) & ~rows["approved"]]
    ).tolist():
        state = campaign.annotations.state(item)
        theirs = [a for a in state.annotations if a.annotator == annotator and not a.approved]
        changes.remove(theirs)
        for each in theirs:
            if each.id in earlier:
                changes.put(earlier[each.id])
        if ending := state.ending:
            settled = [*state.boxes, *(state.having("deleted") if job.has_masks else ())]
            if not job.whole_images and any(
                a not in theirs and a.source not in AUTOMATIC for a in settled
            ):
                changes.put(replace(ending, annotator=OWNER) if ending in theirs else ending)
            elif not ending.approved and ending.annotator != OWNER:
                changes.remove([ending])
    return _step(job, "take out", changes)


def _changes(job: Job) -> ChangeSet:
    return ChangeSet(job.state.annotations, OWNER)


def _step(
    job: Job, action: str, changes: ChangeSet, also: Iterable[int] = (), **fields: Any
) -> Step:
    """Complete a step. It withdraws the audits that it refutes, and those of the batches `also`."""
    annotations, touched = job.state.annotations, {each.subject.id for each in changes.changes}
    standing = [audit for audit in job.state.audits if not audit.is_withdrawn]
    withdrawn = {a.plan.batch for a in standing if _is_refuted(job, a, changes, touched)} | {*also}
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


def _is_refuted(job: Job, audit: JobAudit, changes: ChangeSet, ids: set[int]) -> bool:
    """Tell whether an audit rests on one of these annotations that is gone, or proves wrong."""
    for member, (id, was_right) in audit.stored.answers.items():
        if id in ids and member < audit.settled_size:
            now, shown = changes.get(id), audit.plan.proposals[member]
            if now is None or (was_right and not (now.is_kept and now.label == shown.label)):
                return True
            if was_right and iou(np.array(now.box), np.array(shown.box)) < job.threshold:
                return True
    return False


def _drop_auto_accepted(job: Job, audit: JobAudit, changes: ChangeSet) -> None:
    """Remove an audit's auto-accepted boxes, and open their items again."""
    rows, items = job.state.annotations.rows("unasked", *ENDINGS), set(audit.plan.items)
    ids = {*rows["id"][np.isin(rows["item"], audit.items)].tolist()}
    ids |= {each.subject.id for each in changes.changes if each.subject.item in items}
    found = [each for each in map(changes.get, sorted(ids)) if each]
    lost = {each.item for each in found if each.source == "unasked"}
    changes.remove(a for a in found if a.item in lost and a.source in ("unasked", "finished"))
