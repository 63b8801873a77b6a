"""The owner's steps. Each is one new entry of the log, which another can undo."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from iad_cli.campaign.annotations import Annotations
from iad_cli.campaign.campaign import Campaign
from iad_cli.campaign.events import NO_BOX, OWNER, Answer, Box, Edit, Entry, Review, Revoke
from iad_cli.campaign.job import MASKS, OBJECTS
from iad_cli.campaign.replies import StaleError, checked_box, checked_class
from iad_cli.campaign.work import Work
from iad_cli.core.boxes import iou
from iad_cli.core.errors import IadError, did_you_mean


def send_back(work: Work, items: Iterable[int]) -> Review:
    """Take out all the work on some items, so that they are asked about afresh."""
    entries = [entry for item in items for entry in work.annotations.of_item(item)]
    if not entries:
        raise StaleError("There is no answer to send back.")
    return Review("send back", **_taking_out(work.annotations, entries))


def approve(item: int) -> Review:
    return Review("approve", Edit(OWNER, item, NO_BOX, None, None, 0, approves=True))


def leave_out(work: Work, item: int) -> Review:
    """End an item as skipped. If an audit awaits it, that counts against its box."""
    audit, kind = work.annotations.audit_of(item), next(iter(work.ANSWERS))
    box, label = (
        audit.shown(awaited[0]) if audit and (awaited := audit.awaited(item)) else (None, None)
    )
    return Review("leave out", Answer(OWNER, item, -1, kind, "skip", box, 0, True, label))


def mend(work: Work, item: int, target: int, box: Box | None, name: str | None) -> Review:
    """Move, relabel, delete or add a box, or discard a mask.

    An audit that counted a box as right is withdrawn if this shows that it was not.
    """
    old = next((each for each in work.results(item) if each.number == target), None)
    if old is None and (target != NO_BOX or box is None or work.job.kind == MASKS):
        raise StaleError("This is no longer there.")
    if work.job.kind == MASKS and box:
        raise IadError("A mask can be discarded or sent back, and not moved.")
    if work.annotations.audit_of(item):
        raise StaleError("This image stays as it is until its audit has ended.")
    inside = checked_box(work, item, box) if box else None
    label = checked_class(work, name) if box and work.job.kind == OBJECTS else None
    edit = Edit(
        OWNER, item, target if target in work.annotations.entries else NO_BOX, inside, label, 0
    )

    shown = work.annotations.entries.get(target)
    if not (isinstance(shown, Answer) and shown.answer == "yes"):
        return Review("mend", edit)
    overlap = iou(np.array(inside), np.array(shown.box)) if inside and shown.box else 0
    if overlap >= work.job.settings.threshold and label == shown.label:
        return Review("mend", edit)
    return Review("mend", edit, **_taking_out(work.annotations, [], [shown]))


def undo(work: Work, number: int) -> Review:
    """Put back what a step took out. Whatever was done in its place since is taken out."""
    annotations, steps = work.annotations, work.state.steps
    if number not in steps or any(each.undoes == number for each in steps.values()):
        raise StaleError("This step has been undone already.")
    step = steps[number]
    back = [annotations.entries[each] for each in step.out]
    added = [annotations.entries[each] for each in step.back] + ([step.entry] if step.entry else [])
    items = {entry.item for entry in back if isinstance(entry, Answer)}
    later = [e for item in items for e in annotations.of_item(item) if _came_after(e, step, work)]
    out = _taking_out(annotations, [*filter(annotations.counts, added), *later])
    passed = {a.event.batch for a in annotations.audits if a.certificate}
    return Review(
        "undo",
        out=out["out"],
        back=tuple(entry.number for entry in back if not annotations.counts(entry)),
        withdrawn=tuple({*out["withdrawn"], *step.reinstated}),
        reinstated=tuple(passed & {*step.withdrawn}),
        undoes=number,
    )


def revoke(campaign: Campaign, name: str, redo: bool) -> Review | None:
    """Stop an annotator's link. To `redo` their work, take it out; return the step that did."""
    store, work, annotations = campaign.store, campaign.work, campaign.annotations
    if (annotator := store.find_annotator(name)) is None:
        hint = did_you_mean(name, store.names().values())
        raise IadError(f"{campaign.folder} has no annotator called {name}.{hint}")
    with store.transaction():  # the server waits, so that no answer slips in between
        campaign.catch_up()
        store.void_link(annotator)
        campaign.record(Revoke(annotator))
        entries: list[Entry] = []
        for item in {*annotations.dialogs, *annotations.edits} if redo else ():
            theirs = [each for each in annotations.of_item(item) if each.annotator == annotator]
            if theirs and isinstance(theirs[0], Answer):
                entries += theirs + work.resting_on(theirs[0], annotations.dialogs[item])
            else:
                entries += theirs
        if not entries:
            return None
        campaign.record(step := Review("redo", **_taking_out(annotations, entries)))
    return step


def _came_after(entry: Entry, step: Review, work: Work) -> bool:
    """An unasked box has no place in the log, and is as old as its audit's last answer."""
    if entry.number > 0:
        return entry.number > step.number
    audit = next(a for a in work.annotations.audits if entry.item in a.items)
    return max(audit.members, default=0) > step.number


def _taking_out(
    annotations: Annotations, entries: list[Entry], refuted: Iterable[Answer] = ()
) -> dict[str, Any]:
    """Return a step's fields. A certificate goes with any answer that it rests on."""
    numbers = dict.fromkeys(entry.number for entry in entries)
    doubted, withdrawn = {*numbers, *(answer.number for answer in refuted)}, []
    for audit in annotations.audits:
        if not audit.is_withdrawn and any(map(audit.rests_on, doubted & audit.members.keys())):
            withdrawn.append(audit.event.batch)
            unasked = (annotations.entries[each.number] for each in audit.unasked())
            numbers |= dict.fromkeys(e.number for e in unasked if annotations.counts(e))
    return {"out": tuple(numbers), "withdrawn": tuple(withdrawn)}
