"""Pausing somebody whom the test finds careless, and taking their work out."""

import numpy as np
from msgspec.structs import replace

from iad_cli.campaign.log.events import Pause
from iad_cli.campaign.log.store import Store
from iad_cli.campaign.quality.records import Records
from iad_cli.campaign.quality.sequential import RULES
from iad_cli.engine.annotations import AUTOMATIC, OWNER, Annotation
from iad_cli.engine.effects import ChangeSet
from iad_cli.engine.job import Job
from iad_cli.engine.log import Entry, Step
from iad_cli.engine.owner_step import owner_step


def pause_if_careless(records: Records, store: Store, annotator: int) -> list[Entry]:
    """Return the entries that pause somebody, and take out their work since they were careful."""
    person, settings = records.team.person(annotator), records.spec.settings
    if person.paused or person.revoked:
        return []
    evidence = records.evidence(annotator)
    for kind, found in evidence.items():
        if found.is_careless and found.failed >= settings.controls.failures:
            reason = RULES[kind].fault.format(found.failed, found.trials)
            since = min(
                records.tested(annotator, other)[each.start].at
                if each.start
                else person.admitted_at
                for other, each in evidence.items()
                if other == kind or each.level > 0
            )
            step = take_out(records.job, store, annotator, since)
            return (
                [Pause(annotator, reason, since), step]
                if step.changes
                else [Pause(annotator, reason)]
            )
    return []


def take_out(job: Job, store: Store, annotator: int, since: int = 0) -> Step:
    """Take out an annotator's work, on the items where they made an annotation `since` an id.

    What others made, edited or approved stays. A box of somebody else's that they have edited goes
    back to what it was.
    """
    annotations, earlier = job.state.annotations, dict[int, Annotation]()
    changes = ChangeSet(annotations, OWNER)
    for entry in store.entries():
        if isinstance(entry, Step) and entry.annotator == annotator:
            edited = (each.before for each in entry.changes if each.before and each.after)
            earlier |= {each.id: each for each in edited if each.annotator != annotator}
    rows = annotations.rows()
    is_theirs = (rows["annotator"] == annotator) & ~rows["approved"] & (rows["id"] >= since)
    for item in np.unique(rows["item"][is_theirs]).tolist():
        state = annotations.state(item)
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
    return owner_step(job, "take out", changes)
