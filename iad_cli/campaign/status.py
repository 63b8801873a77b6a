"""The status tells how far a campaign has come, as data and as sentences with a table."""

from math import floor
from typing import Any

import numpy as np
import pandas as pd

from iad_cli.campaign.annotations import SOURCES
from iad_cli.campaign.audits import LoggedAudit
from iad_cli.campaign.boxes import BoxWork
from iad_cli.campaign.campaign import Campaign
from iad_cli.campaign.masks import MaskWork
from iad_cli.campaign.objects.work import ObjectWork
from iad_cli.campaign.state import CampaignState
from iad_cli.campaign.supervisor import read_report
from iad_cli.campaign.tasks import Person
from iad_cli.reporting.sheet import Sheet

Status = dict[str, Any]


def status(campaign: Campaign) -> Status:
    state, work = campaign.state, campaign.work
    if isinstance(work, MaskWork):
        progress = _of_masks(work, state.seconds)
    else:
        assert isinstance(work, BoxWork | ObjectWork)
        progress = _of_boxes(work) | {"learner": _of_learner(work)}
    people = [
        _of_person(name, state.people.get(key, Person()), state)
        for key, name in campaign.store.names().items()
    ]
    return {
        "kind": campaign.job.kind,
        "done": not work.pending().any(),
        "hours": state.seconds / 3600,
        **progress,
        "annotators": people,
    }


def _of_boxes(work: BoxWork | ObjectWork) -> Status:
    """Whether a class is there, and whether there are more, would be asked of a drawer too."""
    state, job, sources, progress = work.state, work.job, work.annotations.sources, work.progress()
    draws, drawing = state.paid("draw")
    each = drawing / draws if draws else work.settings.costs.draw_seconds
    saved = sources.total() * each - state.paid("verify", "draw", "relabel", "edit")[1]
    skipped = [
        {"image": job.items.images.names[job.items.image[item]]}
        | ({"class": job.classes[job.items.label[item]]} if isinstance(work, BoxWork) else {})
        for item in np.flatnonzero(work.annotations.skipped)
    ]
    return {
        work.UNIT: progress.total,
        "finished": progress.done,
        "boxes": sources.total(),
        **{source: sources[source] for source in (*SOURCES.values(), "mended")},
        "audits": list(map(_of_audit, work.annotations.audits)),
        "skipped": skipped,
        "seconds_per_box": _ratio(state.seconds, sources.total()),
        **vars(work.costs),
        "hours_saved": saved / 3600,
        "hours_left": progress.seconds_left and progress.seconds_left / 3600,
    } | (
        {"learnt_from_batches": max(work.learnt.stage, 0)}
        if isinstance(work, BoxWork)
        else {"learnt_from_images": work.plan.images}
    )


def _of_learner(work: BoxWork | ObjectWork) -> Status:
    return vars(read_report(work.folder)) | {"lags": work.learning_lags}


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
    }


def _of_masks(work: MaskWork, seconds: float) -> Status:
    waiting, accepted = int(work.pending().sum()), len(work.accepted())
    answered = len(work.annotations.order)
    each = _ratio(seconds, answered) or work.settings.question_seconds
    return {
        "masks": len(work.group),
        "answered": answered,
        "waiting": waiting,
        "accepted": accepted,
        "certified_precision": work.certified_precision(),
        "confidence": work.settings.audit.confidence,
        "budget_spent": work.search.cut_short,
        "seconds_per_mask": _ratio(seconds, accepted),
        "hours_saved": (accepted * work.settings.draw_seconds - seconds) / 3600,
        "hours_left": waiting * each / 3600,
    }


def _of_person(name: str, person: Person, state: CampaignState) -> Status:
    def mean(*kinds: str) -> float | None:
        return _ratio(
            sum(person.seconds.get(k, 0) for k in kinds), sum(person.questions[k] for k in kinds)
        )

    return {
        "name": name,
        "answers": person.questions.total(),
        "hours": sum(person.seconds.values()) / 3600,
        "verify_seconds": mean("verify", "mask"),
        "draw_seconds": mean("draw"),
        "controls": person.controls.total(),
        "accuracy": _ratio(person.controls[True], person.controls.total()),
        "tasks_passed": person.outcomes["passed"],
        "tasks_failed": person.outcomes["failed"],
        "stopped": state.is_stopped(person),
    }


def _ratio(amount: float, count: int) -> float | None:
    return amount / count if count else None


def _tell_audit(audit: Status) -> str:
    opening = f"Audit of {audit['selected']:,} boxes, after {audit['audited']:,} answers:"
    if audit["passed"] is None:
        return f"{opening} it goes on."
    if not audit["passed"]:
        return f"{opening} it failed, so the others get dialogs."
    return (
        f"{opening} the other {audit['selected'] - audit['audited']:,} are accepted unasked, with"
        f" a precision of {audit['precision']:g} or more at {audit['confidence']:.1%} confidence."
    )


def _tell_learner(s: Status) -> list[str]:
    if "learner" not in s or (s["done"] and not s["learner"]["failure"]):
        return []
    learner, notes = s["learner"], [f"The learner is {s['learner']['activity']}."]
    if "learnt_from_images" in s:
        notes.append(f"The detector has learnt from {s['learnt_from_images']:,} images.")
    if learner["lags"]:
        notes.append("Learning lags behind the answers, so more is drawn than need be.")
    if learner["failure"]:
        times = "once" if learner["failures"] == 1 else f"{learner['failures']:,} times"
        notes.append(f"It has failed {times}, and is started again. Last: {learner['failure']}")
    return [" ".join(notes)]


def to_sheet(s: Status) -> Sheet:
    shown = {
        "name": ("Annotator", ""),
        "answers": ("Answers", ","),
        "hours": ("Hours", ".2f"),
        "verify_seconds": ("Verify, s", ".1f"),
        "draw_seconds": ("Draw, s", ".1f"),
        "accuracy": ("Accuracy", ".0%"),
    }
    if any(person["tasks_passed"] + person["tasks_failed"] for person in s["annotators"]):
        shown |= {"tasks_passed": ("Tasks passed", ","), "tasks_failed": ("failed", ",")}
    if s["kind"] != "masks":
        each, unit, scope = s["seconds_per_box"], "box", ""
        items = "pairs" if "pairs" in s else "images"
        others = "".join(f", {s[k]:,} {k}" for k in ("relabelled", "mended", "unasked") if s[k])
        progress = (
            f"Finished: {s['finished']:,} of {s[items]:,} {items}, {len(s['skipped']):,} of them"
            f" skipped. Boxes: {s['drawn']:,} drawn{others} and {s['verified']:,} verified."
        )
    else:
        each, unit, scope = s["seconds_per_mask"], "mask", " in this round"
        progress = (
            f"Accepted: {s['accepted']:,} of {s['masks']:,} masks, from {s['answered']:,} answers."
        ) + f" This round awaits {s['waiting']:,} more." * (not s["done"])
    notes = [progress, *map(_tell_audit, s.get("audits", [])), *_tell_learner(s)]
    if bound := s.get("certified_precision"):
        notes.append(
            f"At {s['confidence']:.0%} confidence, an audit certifies that a share of"
            f" {floor(bound * 1000) / 1000} of them, at least, would be answered yes."
        )
    if each is not None:
        notes.append(
            f"Worked: {s['hours']:,.2f} hours, or {each:.2f} seconds a {unit}."
            f" Saved against drawing: {s['hours_saved']:z,.2f} hours."
        )
    if stopped := [person["name"] for person in s["annotators"] if person["stopped"]]:
        notes.append(f"Stopped for failing too many tasks: {', '.join(stopped)}.")
    if s.get("budget_spent"):
        notes.append("The budget is spent, with clusters still undecided.")
    elif s["done"] or s["hours_left"] is not None:
        notes.append(
            "All done." if s["done"] else f"Left{scope}: about {s['hours_left']:,.2f} hours."
        )
    return Sheet(pd.DataFrame(s["annotators"], columns=list(shown)), shown, notes)
