"""The status tells how far a campaign has come, as data and as sentences with a table."""

from math import floor
from typing import Any

import numpy as np
import pandas as pd

from iad_cli.campaign.boxes import BoxWork
from iad_cli.campaign.campaign import Campaign
from iad_cli.campaign.masks import MaskWork
from iad_cli.campaign.state import CampaignState, LoggedAudit, Person
from iad_cli.reporting.sheet import Sheet

Status = dict[str, Any]


def status(campaign: Campaign) -> Status:
    state, work = campaign.state, campaign.work
    seconds = sum(sum(person.seconds.values()) for person in state.people.values())
    assert isinstance(work, BoxWork | MaskWork)
    progress = _of_masks(work, seconds) if isinstance(work, MaskWork) else _of_boxes(work, seconds)
    people = [
        _of_person(name, state.people.get(key, Person()), state)
        for key, name in campaign.store.names().items()
    ]
    done = not work.pending().any()
    return {
        "kind": campaign.job.kind,
        "done": done,
        "hours": seconds / 3600,
        **progress,
        "annotators": people,
    }


def _of_boxes(work: BoxWork, seconds: float) -> Status:
    """Whether a class is there, and whether there are more, would be asked of a drawer too."""
    state, items, costs = work.state, work.state.job.items, work.costs
    drawn, verified = state.tally["draw", "box"], state.tally["verify", "yes"]
    finished = int(np.count_nonzero(state.finished))
    draws, drawing = state.paid("draw")
    each = drawing / draws if draws else work.settings.costs.draw_seconds
    boxes = drawn + verified + len(state.unasked)
    saved = boxes * each - state.paid("verify", "draw")[1]
    return {
        "pairs": len(items),
        "finished": finished,
        "boxes": boxes,
        "drawn": drawn,
        "verified": verified,
        "unasked": len(state.unasked),
        "audits": list(map(_of_audit, state.audits)),
        "skipped": [
            {
                "image": items.images.names[items.image[i]],
                "class": state.job.classes[items.label[i]],
            }
            for i in np.flatnonzero(state.skipped)
        ],
        "seconds_per_box": _ratio(seconds, boxes),
        **vars(costs),
        "hours_saved": saved / 3600,
        "hours_left": _ratio((len(items) - finished) * seconds / 3600, finished),
        "learnt_from_batches": work.learnt.stage,
    }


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
    answered = int(np.count_nonzero(work.state.finished))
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
    if s["kind"] == "boxes":
        each, unit, scope = s["seconds_per_box"], "box", ""
        progress = (
            f"Finished: {s['finished']:,} of {s['pairs']:,} pairs, {len(s['skipped']):,} of them"
            f" skipped. Boxes: {s['drawn']:,} drawn and {s['verified']:,} verified."
        )
    else:
        each, unit, scope = s["seconds_per_mask"], "mask", " in this round"
        progress = (
            f"Accepted: {s['accepted']:,} of {s['masks']:,} masks, from {s['answered']:,} answers."
        ) + f" This round awaits {s['waiting']:,} more." * (not s["done"])
    notes = [progress, *map(_tell_audit, s.get("audits", []))]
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
