"""The status in sentences, with a table of the annotators."""

import pandas as pd

from iad_cli.campaign.quality.statement import (
    describe_missing,
    describe_parts,
    describe_quality,
    show_interval,
)
from iad_cli.core.errors import some_of
from iad_cli.engine.job import Job, Status
from iad_cli.jobs.objects.unseen.statement import describe_classes
from iad_cli.reporting.sheet import Sheet

LOW_AGREEMENT, ENOUGH_COMPARED = 0.5, 10
MOST_CLASSES = 20


def to_sheet(job: Job, s: Status, for_annotator: bool = False) -> Sheet:
    """An annotator sees the progress, and nothing that is worked out from others' times."""
    shown = {
        "name": ("Annotator", ""),
        "answers": ("Answers", ","),
        "hours": ("Hours", ".2f"),
        "verify_seconds": ("Verify, s", ".1f"),
        "draw_seconds": ("Draw, s", ".1f"),
    }
    people, estimates = s["annotators"], s["quality"]["annotators"]
    if not for_annotator:
        shown |= {"accuracy": ("Checks passed", ".0%"), "agreement": ("Agreement", ".0%")}
    for key in () if for_annotator else ("precision", "recall"):
        if any(each[key] for each in estimates.values()):
            shown[key] = key.capitalize(), ""
            people = [p | {key: show_interval(estimates[p["name"]][key])} for p in people]
    if any(person["tests_failed"] for person in people):
        shown |= {"tests_failed": ("Tests failed", ",")}
    notes = (
        job.describe_results(s)[:1]
        if for_annotator
        else [*tell_progress(job, s), *_tell_classes(s), *tell_troubles(job, s)]
    )
    return Sheet(pd.DataFrame(people, columns=list(shown)), shown, notes)


def tell_progress(job: Job, s: Status) -> list[str]:
    unit, scope = ("mask", " in this round") if job.has_masks else ("box", "")
    counts = some_of((f"{name} {count:,}" for name, count in s["classes"].items()), MOST_CLASSES)
    results, *details = job.describe_results(s)
    notes = [results, f"By class: {counts}.", *details, *_tell_learner(s), *describe_copies(s)]
    if any(s["classes"].values()):
        notes.append(describe_quality(job, s["quality"]))
    notes += [
        f"{person['name']} is no longer asked to {' or '.join(person['dropped'])}, which took them"
        " longer than drawing."
        for person in s["annotators"]
        if person["dropped"]
    ]
    if (each := s[f"seconds_per_{unit}"]) is not None:
        notes.append(
            f"Worked: {s['hours']:,.2f} hours, or {each:.2f} seconds a {unit}."
            f" Saved against drawing: {s['hours_saved']:z,.2f} hours."
        )
    if s["masks_follow"]:
        notes.append("Once every image is finished, the server makes a mask for each box.")
    if s.get("budget_spent") and job.has_masks:
        notes.append("The budget is spent, with clusters still undecided.")
    elif s["done"] and not s.get("budget_spent"):
        notes.append(
            "No question is left, but see below." if tell_troubles(job, s) else "All done."
        )
    elif s["hours_left"] is not None and not (s["done"] or s.get("forecast")):
        notes.append(f"Left{scope}: about {s['hours_left']:,.2f} hours.")
    return notes


def _tell_classes(s: Status) -> list[str]:
    is_telling = s["quality"]["precision"] and len(s["classes"]) > 1
    lines = describe_parts(s["quality"], "classes", MOST_CLASSES) if is_telling else []
    if not (s.get("certificate") and len(s["classes"]) > 1):
        return lines
    lines = [f"On the images that people have seen, {line}" for line in lines]
    return describe_classes(s["certificate"], MOST_CLASSES) + lines


def describe_copies(s: Status) -> list[str]:
    if not ((copies := s["copies"]) and copies["images"]):
        return []
    return [
        f"Copies and near copies: {copies['images']:,} images. Groups: {copies['groups']:,}, the"
        f" largest of {copies['largest']:,}. An export keeps each group in one split."
    ]


def tell_troubles(job: Job, s: Status) -> list[str]:
    """Return what needs the owner."""
    notes = [*quality_warnings(s), *lost_image_warnings(s)]
    if missing := describe_missing(job, s["quality"]):
        notes.append(f"In the finished images, {missing}.")
    if s["absent_count"]:
        notes.append(
            f"Pairs that were answered 'not in this image', against their labels:"
            f" {s['absent_count']:,} of {s['finished']:,}."
        )
    if s.get("finished") and s["done"] and not s["boxes"]:
        notes.append("Everything is finished, and there is not one box.")
    if unreadable := s["folder"]["unreadable"]:
        notes.append(
            f"Images that cannot be shown, and wait: {len(unreadable):,} ({some_of(unreadable)})."
            " Repair their files, or give them up with `iad campaign update --skip-lost`."
        )
    if new := s["folder"]["new"]:
        notes.append(
            f"New photos in the folder: {len(new):,} ({some_of(new)}). `iad campaign update` adds"
            " them."
        )
    return notes


def quality_warnings(s: Status) -> list[str]:
    notes, things = [], "masks" if "masks" in s else "boxes"
    for person in s["annotators"]:
        if doubts := " and ".join(person["doubts"]):
            notes.append(
                f"{person['name']} {doubts}. That is too little for a pause. Review their work."
            )
        if not person["stopped"] or (person["revoked"] and not person["to_review"]):
            continue
        cause = person["paused_for"] or "failed the test too often"
        parts = [f"{person['name']} is stopped: they {cause}."]
        if person["taken_out"]:
            parts.append("The work in doubt goes to others. The review page can undo that.")
        if person["to_review"]:
            parts.append(
                f"Their {person['to_review']:,} remaining {things} come first in the review, and"
                " `iad campaign revoke --redo` takes those out."
            )
        notes.append(" ".join([*parts, "`iad campaign add` with their name restarts them."]))
    disagreeing = [
        person["name"]
        for person in s["annotators"]
        if person["compared"] >= ENOUGH_COMPARED and person["agreement"] < LOW_AGREEMENT
    ]
    if disagreeing and not any(person["singled_out"] for person in s["annotators"]):
        notes.append(
            f"The boxes of {some_of(disagreeing)} often differ from a second look, and it is not"
            " clear who errs. Review them."
        )
    return notes


def lost_image_warnings(s: Status) -> list[str]:
    path, missing, replaced = (s["folder"][key] for key in ("path", "missing", "replaced"))
    notes = [
        f"Images that are missing from {path}: {len(missing):,} ({some_of(missing)}). If they have"
        " moved, `iad campaign update --images FOLDER` finds them.",
        f"Images whose files were replaced: {len(replaced):,} ({some_of(replaced)}). Put the old"
        " ones back, or have `iad campaign update` take the new ones and ask about them again.",
    ]
    return [note for note, names in zip(notes, (missing, replaced), strict=True) if names]


def _tell_learner(s: Status) -> list[str]:
    if "learner" not in s or (s["done"] and not s["learner"]["failure"]):
        return []
    learner, notes = s["learner"], [f"The learner is {s['learner']['activity']}."]
    if "learnt_from_images" in s:
        notes.append(f"Images that the detector has learnt from: {s['learnt_from_images']:,}.")
    if learner["lags"]:
        notes.append("Learning lags behind the answers, so more is drawn than need be.")
    if learner["failure"]:
        times = "once" if learner["failures"] == 1 else f"{learner['failures']:,} times"
        notes.append(f"It has failed {times}, and is started again. Last: {learner['failure']}")
    return [" ".join(notes)]
