"""What one of the owner's steps has changed, in words."""

from collections import Counter

from iad_cli.campaign.campaign import OpenCampaign
from iad_cli.engine.annotations import Change
from iad_cli.engine.job import Job
from iad_cli.engine.log import Step


def describe_step(campaign: OpenCampaign, step: Step) -> str:
    job, names = campaign.job, campaign.names()
    changes = [each for each in step.changes if each.before != each.after] or list(step.changes)
    images = list(dict.fromkeys(job.items.name(each.subject.item) for each in changes))
    place = images[0] if len(images) == 1 else f"{len(images):,} images"
    results = [c for c in changes if any(a and a.is_kept for a in (c.before, c.after))]
    things = _name(job, results) if results else "the answer" if changes else "nothing"
    if step.action == "take out":
        people = Counter(c.before.annotator for c in changes if c.before and c.before.annotator > 0)
        who = names[people.most_common(1)[0][0]] if people else "an annotator"
        is_pause = any(step.number in each.taken_out for each in campaign.team.people.values())
        cause = ", who failed too many checks" * is_pause
        text = f"Took out the work of {who}{cause}: {things} in {place}."
    elif step.action == "undo":
        back = sum(not (c.before and c.before.is_kept) for c in results)
        gone = sum(not (c.after and c.after.is_kept) for c in results)
        counts = f"{back:,} came back, {gone:,} went, {len(results) - back - gone:,} changed"
        text = f"Undid step {step.undoes} in {place}: {counts}."
    elif step.action == "mend" and results:
        text = f"{_edit(job, results)} in {place}."
    elif step.action in ("finish", "leave out"):
        text = f"{'Finished' if step.action == 'finish' else 'Left out'} {place}."
    else:
        verb = {"approve": "Approved", "send back": "Sent back", "mend": "Edited"}[step.action]
        text = f"{verb} {things} in {place}."
    return text + " That withdrew a certificate." * bool(step.withdrawn)


def _name(job: Job, results: list[Change]) -> str:
    """Name some boxes or masks, by the class that they had if they all had one."""
    labels = {(each.before or each.subject).label for each in results}
    one, many = ("mask", "masks") if job.has_masks else ("box", "boxes")
    of = f" of {job.items.classes[labels.pop()]}" if len(labels) == 1 else ""
    return f"{len(results):,} {one if len(results) == 1 else many}{of}"


def _edit(job: Job, results: list[Change]) -> str:
    """Auto-accepted boxes that went with their certificate are not the edit."""
    results = [each for each in results if each.after] or results
    things = _name(job, results)
    before, after = results[0].before, results[0].subject
    if not (before and after.is_kept):
        return f"{'Deleted' if before else 'Added'} {things}"
    if after.label != before.label:
        return f"Relabelled {things} as {job.items.classes[after.label]}"
    return f"{'Edited' if job.has_masks else 'Moved'} {things}"
