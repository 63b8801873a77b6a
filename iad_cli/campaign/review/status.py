"""The status as plain data: how far a campaign has come, and what needs its owner."""

from collections import Counter, defaultdict

import numpy as np

from iad_cli.campaign.campaign import OpenCampaign
from iad_cli.campaign.images.copies import find_copies
from iad_cli.campaign.log.learner_report import read_report
from iad_cli.campaign.log.team import Member
from iad_cli.campaign.quality.estimates import estimate_quality
from iad_cli.campaign.quality.profiles import RATES
from iad_cli.campaign.quality.records import total
from iad_cli.campaign.spec.files import Survey
from iad_cli.campaign.spec.job_spec import JobSpec
from iad_cli.core.arrays import Bools, Ints
from iad_cli.datasets.images.near_copies import group_by_pairs
from iad_cli.engine.annotations import KEPT, OWNER
from iad_cli.engine.job import Items, Status
from iad_cli.engine.work_time import KEYS

MOST_HELD = 3
"""How many of an annotator's held images are named."""


def status(
    campaign: OpenCampaign, survey: Survey, copies: Ints | None, most: int | None = None
) -> Status:
    """Return the status. Its lists of items hold this many at `most`; their counts are whole.

    The (K, 2) pairs of `copies` are None until they are known.
    """
    job, annotations, items = campaign.job, campaign.annotations, campaign.job.items
    own, is_kept = job.status(most), annotations.in_result(*KEPT)
    if "learner" in own:
        own["learner"] = vars(read_report(campaign.folder)) | own["learner"]
    by_class = np.bincount(annotations.table["label"][is_kept], minlength=len(items.classes))
    by_person = np.bincount(annotations.table["annotator"][is_kept] - OWNER)
    ended = {name: annotations.ended_as(name) for name in ("skipped", "absent")}
    ended["absent"] &= campaign.spec.labelled
    return {
        "kind": campaign.spec.kind,
        "done": job.is_done and not campaign.awaits_masks,
        "masks_follow": bool(campaign.spec.mask_settings),
        "hours": job.state.summary.time.total / 3600,
        **own,
        **{name: _list_items(items, flags, most) for name, flags in ended.items()},
        **{f"{name}_count": int(flags.sum()) for name, flags in ended.items()},
        "classes": dict(zip(items.classes, by_class.tolist(), strict=True)),
        "quality": estimate_quality(campaign.records, campaign.store.names()),
        "folder": _of_folder(campaign, survey),
        "copies": None if copies is None else _of_copies(copies, items.images.names, most),
        "annotators": _of_people(campaign, Counter(dict(enumerate(by_person.tolist(), OWNER)))),
    }


def survey_status(campaign: OpenCampaign) -> Status:
    """Look at the folder of images, and return the whole status."""
    spec = campaign.spec
    survey = Survey.of(spec.items.images, spec.files, spec.labelled)
    return status(campaign, survey, find_copies(spec, campaign.folder))


def _list_items(items: Items, flags: Bools, most: int | None) -> list[Status]:
    return [
        {"image": items.name(item)} | ({"class": items.classes[label]} if label >= 0 else {})
        for item, label in zip(np.flatnonzero(flags)[:most], items.label[flags], strict=False)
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


def _of_folder(campaign: OpenCampaign, survey: Survey) -> Status:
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


def _of_people(campaign: OpenCampaign, results: Counter[int]) -> list[Status]:
    people, asked = [], getattr(campaign.spec.settings, "questions", ())
    for key, name in campaign.store.names().items():
        person = campaign.team.people.get(key, Member())
        is_stopped, profile = campaign.is_stopped(person), campaign.profile(key)
        marks = list(campaign.records.of(key).marks.values())
        (failed, checks), (differ, compared) = total(marks, *RATES), total(marks, "differ")
        undone = campaign.team.owner_steps
        figures = {
            "name": name,
            "answers": sum(person.time.counts.values()),
            "hours": person.time.total / 3600,
            "verify_seconds": person.time.mean("verify"),
            "draw_seconds": person.time.mean("draw"),
            "fitted": {name: getattr(profile.times, name) for name in KEYS},
            "error_rates": {name: getattr(profile.errors, name) for name in RATES},
            "dropped": [name for name in profile.dropped if name in asked and person.time.counts],
            "controls": checks,
            "accuracy": 1 - failed / checks if checks else None,
            "tasks_passed": person.passed,
            "tasks_failed": person.failed,
            "tests_failed": person.failed_tests,
            "agreement": 1 - differ / compared if compared else None,
            "compared": compared,
            "singled_out": bool(person.paused),
            "paused_for": person.paused or None,
            "doubts": [] if is_stopped or person.revoked else campaign.records.doubts(key),
            "taken_out": any(not undone[step] for step in person.taken_out),
            "stopped": is_stopped,
            "revoked": person.revoked,
            "to_review": results[key] if is_stopped else 0,
            "idle": _is_idle(campaign, person),
        }
        people.append(figures | _of_task(person, campaign.spec))
    return people


def _is_idle(campaign: OpenCampaign, person: Member) -> bool:
    patience = campaign.spec.settings.campaign.lease_seconds
    return not person.last or campaign.store.seconds_since(person.last) > patience


def _of_task(person: Member, spec: JobSpec) -> Status:
    if (task := person.task) is None:
        return {"holds": 0, "holding": [], "unsubmitted": 0}
    found = (spec.find(task.items[position]) for position in task.upcoming[:MOST_HELD])
    return {
        "holds": len(task.upcoming),
        "holding": list(dict.fromkeys(items.name(row) for items, row in found)),
        "unsubmitted": len(task.ended) * (task.purpose == "checked"),
    }
