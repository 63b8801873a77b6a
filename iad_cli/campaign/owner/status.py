"""The status tells how far a campaign has come, and what needs its owner, as plain data."""

from collections import defaultdict
from typing import Any

import numpy as np

from iad_cli.campaign.annotations import SOURCES
from iad_cli.campaign.audits import LoggedAudit
from iad_cli.campaign.boxes import BoxWork
from iad_cli.campaign.campaign import Campaign
from iad_cli.campaign.files import Survey
from iad_cli.campaign.job import OBJECTS, Job
from iad_cli.campaign.masks.propagated import PropagatedWork
from iad_cli.campaign.masks.work import MaskWork
from iad_cli.campaign.objects.work import ObjectWork
from iad_cli.campaign.supervisor import read_report
from iad_cli.campaign.tasks import Person
from iad_cli.core.arrays import Bools, Ints
from iad_cli.datasets.images.near_copies import group_by_pairs

Status = dict[str, Any]
MOST_HELD = 3
"""So many of the images that somebody holds are named."""


def status(
    campaign: Campaign, survey: Survey, copies: Ints | None, most: int | None = None
) -> Status:
    """Return the status. Its lists of items hold so many at `most`; their counts are whole.

    The (K, 2) pairs of `copies` are None until they are known.
    """
    state, work, job, annotations = (
        campaign.state,
        campaign.work,
        campaign.job,
        campaign.annotations,
    )
    if isinstance(work, MaskWork):
        progress = _of_masks(work, state.seconds, most)
    else:
        assert isinstance(work, BoxWork | ObjectWork)
        progress = _of_boxes(work) | {
            "learner": vars(read_report(work.folder)) | {"lags": work.learning_lags}
        }
    by_class = work.count_by("label")
    ended = {"skipped": annotations.skipped, "absent": annotations.absent & job.labelled}
    return {
        "kind": job.kind,
        "done": not work.pending().any(),
        "hours": state.seconds / 3600,
        **progress,
        **{name: _list_items(job, flags, most) for name, flags in ended.items()},
        **{f"{name}_count": int(flags.sum()) for name, flags in ended.items()},
        "classes": {name: by_class[label] for label, name in enumerate(job.classes)},
        "folder": _of_folder(campaign, survey),
        "copies": None if copies is None else _of_copies(copies, job.items.images.names, most),
        "annotators": _of_people(campaign),
    }


def _list_items(job: Job, flags: Bools, most: int | None) -> list[Status]:
    return [
        {"image": job.items.images.names[job.items.image[item]]}
        | ({} if job.kind == OBJECTS else {"class": job.classes[job.items.label[item]]})
        for item in np.flatnonzero(flags)[:most]
    ]


def _of_copies(copies: Ints, names: list[str], most: int | None) -> Status:
    group, members = group_by_pairs(copies, len(names)), defaultdict(list)
    for image in np.unique(copies).tolist():
        members[group[image]].append(names[image])
    groups = sorted(members.values(), key=len, reverse=True)
    return {
        "images": sum(map(len, groups)),
        "groups": len(groups),
        "largest": len(groups[0]) if groups else 0,
        "names": groups[:most],
    }


def _of_folder(campaign: Campaign, survey: Survey) -> Status:
    images = campaign.job.items.images
    missing, replaced = (
        [images.names[i] for i in each] for each in (survey.missing, survey.replaced)
    )
    known = {*missing, *replaced}
    unreadable = [name for name in campaign.store.unreadable() if name not in known]
    return {
        "path": str(images.folder),
        "missing": missing,
        "replaced": replaced,
        "unreadable": unreadable,
        "new": survey.new,
    }


def _of_boxes(work: BoxWork | ObjectWork) -> Status:
    """Whether a class is there, and whether there are more, would be asked of a drawer too."""
    state, sources, progress = work.state, work.annotations.count_by("source"), work.progress()
    draws, drawing = state.paid("draw")
    each = drawing / draws if draws else work.settings.costs.draw_seconds
    saved = sources.total() * each - state.paid("verify", "draw", "relabel", "edit")[1]
    return {
        work.UNIT: progress.total,
        "finished": progress.done,
        "boxes": sources.total(),
        **{source: sources[source] for source in (*SOURCES.values(), "mended")},
        "audits": list(map(_of_audit, work.annotations.audits)),
        "seconds_per_box": _ratio(state.seconds, sources.total()),
        **vars(work.costs),
        "hours_saved": saved / 3600,
        "hours_left": progress.seconds_left and progress.seconds_left / 3600,
    } | (
        {"learnt_from_batches": max(work.learnt.stage, 0)}
        if isinstance(work, BoxWork)
        else {"learnt_from_images": work.plan.images}
    )


def _of_audit(audit: LoggedAudit) -> Status:
    """Until the audit has ended, it has no bound and no verdict."""
    certificate = audit.certificate
    return {
        "selected": len(audit.population),
        "audited": audit.sample_size - len(audit.pending()),
        "precision": audit.target,
        "confidence": audit.confidence,
        "bound": certificate and certificate.bound,
        "passed": certificate and certificate.passed,
        "withdrawn": audit.is_withdrawn,
    }


def _of_masks(work: MaskWork, seconds: float, most: int | None) -> Status:
    items, kept, waiting = work.job.items, work.accepted(), int(work.pending().sum())
    accepted, has_objects = len(kept), "boxes" in work.job.arrays
    answered = len(work.annotations.order)
    each = _ratio(seconds, answered) or work.settings.question_seconds
    return {
        "masks": len(work.group),
        "answered": answered,
        "waiting": waiting,
        "accepted": accepted,
        "certified_precision": work.certified_precision(),
        "confidence": work.confidence,
        "unseen": len(np.setdiff1d(kept, work.verified())),
        "objects": len(items) if has_objects else None,
        "coverage": accepted / len(items) if has_objects else None,
        "without_mask": [] if most == 0 else work.lacking()[:most],
        "without_mask_count": len(items) - accepted if has_objects else len(work.lacking()),
        "images_without_mask": len(items.images.names) - len(np.unique(items.image[kept])),
        "audits": list(map(_of_audit, work.annotations.audits)),
        "budget_spent": isinstance(work, PropagatedWork) and work.search.cut_short,
        "seconds_per_mask": _ratio(seconds, accepted),
        "hours_saved": (accepted * work.settings.draw_seconds - seconds) / 3600,
        "hours_left": waiting * each / 3600,
    }


def _of_people(campaign: Campaign) -> list[Status]:
    state, agreement, people = campaign.state, campaign.agreement, []
    singled_out, boxes = agreement.singled_out(), campaign.work.count_by("annotator")
    for key, name in campaign.store.names().items():
        person = state.people.get(key, Person())
        score = agreement.score(key, apart_from=singled_out - {key})
        is_stopped, is_odd = state.is_stopped(person), key in singled_out
        checked = {
            "agreement": score.share,
            "compared": round(score.trials),
            "singled_out": is_odd,
            "stopped": is_stopped,
            "revoked": person.revoked,
            "to_review": boxes[key] if is_stopped or is_odd else 0,
        }
        people.append(
            {"name": name} | _of_person(person) | checked | _of_task(person, campaign.job)
        )
    return people


def _of_person(person: Person) -> Status:
    def mean(*kinds: str) -> float | None:
        return _ratio(
            sum(person.seconds.get(k, 0) for k in kinds), sum(person.questions[k] for k in kinds)
        )

    return {
        "answers": person.questions.total(),
        "hours": sum(person.seconds.values()) / 3600,
        "verify_seconds": mean("verify", "mask"),
        "draw_seconds": mean("draw"),
        "controls": person.controls.total(),
        "accuracy": _ratio(person.controls[True], person.controls.total()),
        "tasks_passed": person.outcomes["passed"],
        "tasks_failed": person.outcomes["failed"],
        "tests_failed": person.failed_tests,
    }


def _of_task(person: Person, job: Job) -> Status:
    if (task := person.task) is None:
        return {"holds": 0, "holding": [], "unsubmitted": 0}
    found = (job.find(task.items[position]) for position in task.upcoming[:MOST_HELD])
    return {
        "holds": task.left,
        "holding": list(
            dict.fromkeys(items.images.names[items.image[row]] for items, row in found)
        ),
        "unsubmitted": len(task.history) * (task.purpose == "checked"),
    }


def _ratio(amount: float, count: int) -> float | None:
    return amount / count if count else None
