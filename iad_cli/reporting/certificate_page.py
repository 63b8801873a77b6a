"""CERTIFIED.md: what is promised of a job's result, who has checked it, and what is not covered."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass

import pandas as pd

from iad_cli.engine.job import Job, Status
from iad_cli.jobs.objects.unseen.statement import describe_assumption, describe_unanswered, whose
from iad_cli.reporting.sheet import Sheet, escape_markdown

PAGE = "CERTIFIED.md"
_PEOPLE = "A mistake that the people who checked would make too. Their answers count as true."


@dataclass(frozen=True)
class Checker:
    """How many items somebody has finished, and how many of those were in an audit."""

    name: str
    finished: int
    audited: int


def certificate_page(
    job: Job, status: Status, name: str, people: Sequence[Checker], *caveats: str
) -> str:
    """The `status` is that of the job's audits of whole images, or empty."""
    promise, limits = [escape_markdown(job.describe_certificate() or "")], [_PEOPLE]
    if found := status.get("certificate"):
        promise, limits = _promise(found, status["target"], job.threshold), _limits(found)
    limits += ["Photos that were added later, or are unfinished.", *caveats]
    shown = {"name": ("Who", ""), "finished": (f"Finished {job.unit}", ",")}
    shown |= {"audited": ("In an audit", ",")} if any(each.audited for each in people) else {}
    table = Sheet(pd.DataFrame(map(asdict, people), columns=list(shown)), shown, [])
    parts = [
        f"# Certificate for {escape_markdown(name)}",
        *("## What is promised", *promise),
        *("## Who has checked", table.markdown().strip()),
        *("## What is not covered", "\n".join(f"- {escape_markdown(each)}" for each in limits)),
    ]
    return "\n\n".join(parts) + "\n"


def _promise(found: Status, target: list[float] | None, alpha: float) -> list[str]:
    lines = [
        f"The result has {found['boxes']:,} boxes in {found['images']:,} images. With"
        f" {found['confidence']:.0%} confidence, both of these hold for it as a whole:",
        f"- **At least {found['precision']:.1%} of the boxes are right** (the precision).\n"
        f"- **At least {found['recall']:.1%} of the objects have a right box** (the recall).",
        f"A box is right if it has its object's class, and overlaps it by an IoU of {alpha:g} or"
        f" more. People have finished {found['images'] - found['unseen']:,} images. The other"
        f" {found['unseen']:,} have boxes that nobody has seen here, which are {whose(found)}:"
        f" their `source` is `unasked`{' or `existing`' * bool(found['unseen_existing'])}. To"
        " measure those, people have corrected such boxes on"
        f" {found['audited']:,} images that were drawn at random.",
        *describe_unanswered(found),
    ]
    if target and (found["precision"] < target[0] or found["recall"] < target[1]):
        lines.append(f"**The target of {target[0]:.1%} and {target[1]:.1%} is not reached.**")
    rows = [
        {"part": "All", "boxes": found["boxes"]} | found,
        {"part": "The unseen images alone", "boxes": found["unseen_boxes"]} | found["unseen_alone"],
        *({"part": f"Class {name}"} | each for name, each in found["classes"].items()),
    ]
    shown = {"part": ("Part", ""), "boxes": ("Boxes", ",")}
    for key in ("precision", "recall"):
        shown[key] = f"{key.capitalize()}, at least", ".1%"
        shown[f"{key}_estimate"] = "Estimate", ".1%"
    note = "Each class's bounds have that confidence by themselves, and not all at once."
    return [
        *lines,
        Sheet(pd.DataFrame(rows, columns=list(shown)), shown, [note]).markdown().strip(),
    ]


def _limits(found: Status) -> list[str]:
    assumption = describe_assumption(found)
    limits = [
        _PEOPLE,
        "Any single image, or a part such as a split. The unseen images hold all of the errors.",
        f"Images that lack very many objects. The recall assumes that {assumption}.",
    ]
    if trusted := found["trusted_existing"]:
        limits.append(
            f"The {trusted:,} existing boxes that nobody has checked. They count as right."
        )
    if lost := found["lost_classes"]:
        limits.append(f"Classes of which the unseen images lack most objects: {', '.join(lost)}.")
    if rare := [name for name, each in found["classes"].items() if each["recall"] is None]:
        limits.append(f"Classes that were too rare in the audit to bound: {', '.join(rare)}.")
    return limits
