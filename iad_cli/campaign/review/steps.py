"""The owner's steps. Each is one new entry of the log, which another can undo."""

from collections.abc import Iterable

import numpy as np
from msgspec.structs import replace

from iad_cli.campaign.campaign import OpenCampaign
from iad_cli.campaign.log.events import Admit, Revoke
from iad_cli.campaign.quality.pausing import take_out
from iad_cli.campaign.queue.replies import StaleError, checked_box, checked_class
from iad_cli.core.errors import IadError, did_you_mean
from iad_cli.core.masks import mask_box
from iad_cli.engine.annotations import ENDINGS, OWNER, Annotation, Box, Proposal
from iad_cli.engine.effects import AddBox, ChangeSet, DeleteBox, FinishImage, edit_effects
from iad_cli.engine.job import Job
from iad_cli.engine.log import Step
from iad_cli.engine.owner_step import is_refuted, owner_step
from iad_cli.jobs.masks.job import MaskJob


def send_back(job: Job, items: Iterable[int], ids: Iterable[int] = ()) -> Step:
    """Have some items asked about afresh, and the objects of the boxes with some `ids`.

    The image of such a box keeps its others, and is asked what is missing.
    """
    annotations, changes, items = job.state.annotations, _changes(job), list(items)
    for each in _results(job, ids):
        state = annotations.state(each.item)
        if job.whole_images:
            _require_no_audit(job, each.item)
            changes.apply([DeleteBox(each.id)], state)
            changes.remove(state.having(*ENDINGS))
        else:
            items.append(each.item)
    for item in items:
        state = annotations.state(item)
        if annotations.begun[item] or state.ending:
            changes.remove(state.annotations)
        elif job.has_masks and state.boxes:
            raise IadError("Nobody has seen this mask. Edit it, or delete it.")
    if not changes.changes:
        raise StaleError("There is no answer to send back.")
    return owner_step(job, "send back", changes)


def approve(job: Job, items: Iterable[int], ids: Iterable[int] = ()) -> Step:
    """Approve all the work on some items, and the boxes or masks with some `ids`."""
    changes, states = _changes(job), list(map(job.state.annotations.state, items))
    if job.whole_images and any(each.having("skipped") for each in states):
        raise IadError("A skipped image is in no export. Open it to finish it, or send it back.")
    for each in (*_results(job, ids), *(a for state in states for a in state.annotations)):
        changes.put(replace(each, approved=True))
    if not changes.changes:
        raise StaleError("There is nothing to approve.")
    return owner_step(job, "approve", changes)


def finish(job: Job, item: int) -> Step:
    """Say that nothing is missing in a skipped image, so that it is exported."""
    if not (job.whole_images and (state := job.state.annotations.state(item)).having("skipped")):
        raise StaleError("This is not a skipped image.")
    (changes := _changes(job)).apply([FinishImage()], state)
    return owner_step(job, "finish", changes)


def leave_out(job: Job, items: Iterable[int]) -> Step:
    """End some items as skipped. If an audit awaits one, that counts against its box."""
    changes = _changes(job)
    for item in items:
        changes.apply(
            [FinishImage("skipped")], job.state.annotations.state(item), int(job.items.label[item])
        )
    return owner_step(job, "leave out", changes)


def edit(campaign: OpenCampaign, item: int, target: int, box: Box | None, name: str | None) -> Step:
    """Move, relabel or delete a box, add one if there is no `target`, or discard a mask."""
    job, state, changes = campaign.job, campaign.annotations.state(item), _changes(campaign.job)
    old = next((each for each in state.boxes if each.id == target), None)
    if old is None and (target or box is None or (state.boxes and not job.whole_images)):
        raise StaleError("This is no longer there.")
    if job.has_masks and box:
        raise IadError("A mask is edited by clicks and by the brush, and not moved.")
    inside, label = checked_box(campaign, item, box) if box else None, int(job.items.label[item])
    label = checked_class(campaign, name) if box and job.whole_images else label
    if old:
        _edit(job, changes, old, inside, label)
    elif inside:
        _require_no_audit(job, item)
        ending = [] if job.whole_images else [FinishImage()]
        changes.apply([AddBox(Proposal(inside, label), "drawn"), *ending], state, label)
    return owner_step(job, "mend", changes)


def relabel(campaign: OpenCampaign, ids: Iterable[int], name: str | None) -> Step:
    job, changes = campaign.job, _changes(campaign.job)
    if not job.whole_images:
        raise IadError("Only in a campaign with --objects can a box get another class.")
    for each in _results(job, ids):
        _edit(job, changes, each, each.box, checked_class(campaign, name))
    if not changes.changes:
        raise StaleError("They have that class already.")
    return owner_step(job, "mend", changes)


def delete(job: Job, ids: Iterable[int]) -> Step:
    changes = _changes(job)
    for each in _results(job, ids):
        _edit(job, changes, each, None, each.label)
    return owner_step(job, "mend", changes)


def set_mask(job: MaskJob, item: int, mask: str) -> Step:
    """Give an object this mask, in the place of any that it has."""
    state, changes = job.state.annotations.state(item), _changes(job)
    _require_no_audit(job, item)
    box, label = tuple(mask_box(mask, job.items.size(item)).tolist()), int(job.items.label[item])
    if state.boxes:
        edited = {"source": "mended", "annotator": OWNER, "approved": False}
        changes.put(replace(state.boxes[0], box=box, mask=mask, **edited))
    else:
        offer = job.first_offer(item) or Proposal(box, label)
        changes.apply([AddBox(replace(offer, box=box, mask=mask), "mended")], state, label)
    changes.apply([] if state.having("finished") else [FinishImage()], state, label)
    return owner_step(job, "mend", changes)


def _edit(job: Job, changes: ChangeSet, old: Annotation, box: Box | None, label: int) -> None:
    _require_no_audit(job, old.item)
    state = job.state.annotations.state(old.item)
    ending = [FinishImage()] * (job.has_masks and not state.ending)
    changes.apply([*edit_effects(old, box, label), *ending], state, label)


def _results(job: Job, ids: Iterable[int]) -> list[Annotation]:
    found = list(map(job.state.annotations.get, dict.fromkeys(ids)))
    if len(kept := [a for a in found if a and a.is_kept and not a.layer]) < len(found):
        raise StaleError("Some of these are no longer there, so nothing was changed.")
    return kept


def _require_no_audit(job: Job, item: int) -> None:
    if job.state.audit_of(item):
        raise StaleError(f"{job.items.name(item)} stays as it is until its audit has ended.")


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
        a for a in audits if a.certificate and not is_refuted(job, a, changes, a.relies_on())
    ]
    reinstated = tuple(audit.plan.batch for audit in holding)
    return owner_step(job, "undo", changes, step.reinstated, reinstated=reinstated, undoes=number)


def admit(campaign: OpenCampaign, names: Iterable[str]) -> dict[str, tuple[str, bool]]:
    """Add or restart annotators. Return their tokens, and whether they were stopped."""
    store, found = campaign.store, {}
    with store.transaction():
        for name in names:
            token = store.enrol(name, readmit=True)
            campaign.catch_up()
            annotator = store.annotator(token)
            assert annotator
            if was_stopped := annotator in campaign.suspects():
                campaign.record(Admit(annotator))
            found[name] = token, was_stopped
    return found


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
        if redo and (step := take_out(campaign.job, store, annotator)).changes:
            campaign.record(step)
            return step
    return None


def _changes(job: Job) -> ChangeSet:
    return ChangeSet(job.state.annotations, OWNER)
