"""What an answer makes of the checks in its question. Nothing spoilt reaches the labels."""

import numpy as np
from msgspec.structs import replace

from iad_cli.campaign.log.events import Check
from iad_cli.campaign.log.team import Task
from iad_cli.campaign.quality.marks import LENIENCE, match
from iad_cli.campaign.quality.planting import SPOILT, CheckedQuestion, position_of, still_hidden
from iad_cli.core.boxes import iou
from iad_cli.core.masks import mask_iou
from iad_cli.engine.annotations import ADDED, NONE, ItemState, Proposal
from iad_cli.engine.effects import AddBox, BoxSource, DeleteBox, Effect, FinishImage, moved_edges
from iad_cli.engine.image_state import corners
from iad_cli.engine.job import Job
from iad_cli.engine.question import SKIP, Answer

SMALL_SIDE = 20
_ENDS = FinishImage()


def resolve(
    job: Job, task: Task, state: ItemState, question: CheckedQuestion, answer: Answer
) -> tuple[list[Effect] | None, list[Check]]:
    """Return an answer's effects, or None if no check alters them, and its checks."""
    checks = [Check("hide", *each) for each in question.hidden]
    hidden = still_hidden(task, task.position, question.hidden)
    if answer.value == SKIP or not (question.originals or question.replaces or hidden):
        return None, checks
    plain = effects = job.effects(question, answer)
    if question.originals:
        effects = _unspoilt_effects(job, task, question, answer, checks)
    is_there = any(each.id == question.replaces for each in state.boxes)
    if is_there and any(isinstance(each, AddBox) for each in effects):
        effects = [DeleteBox(question.replaces), *effects]
    if _ENDS in effects and hidden:
        checks += (found := _find_hidden(task.position, hidden, state, job.threshold))
        if any(each.failed or job.is_audited(state.item) for each in found):
            effects = [each for each in effects if each != _ENDS]
    return None if effects is plain else effects, checks


def _unspoilt_effects(
    job: Job, task: Task, question: CheckedQuestion, answer: Answer, checks: list[Check]
) -> list[Effect]:
    """Return the effects of the other proposals, and of corrections. Add to the `checks`."""
    if question.kind == "review":
        verdicts = list(answer.boxes)
        others = [place for place in range(len(verdicts)) if place not in question.originals]
        rest = replace(question, proposals=tuple(question.proposals[place] for place in others))
        effects = job.effects(rest, replace(answer, boxes=tuple(verdicts[p] for p in others)))
    else:
        plain = job.effects(question, answer)
        verdicts = [next((each.proposal for each in plain if isinstance(each, AddBox)), None)]
        effects = [each for each in plain if each == FinishImage("absent")]
    for place, original in question.originals.items():
        spoilt, kept = question.proposals[place], verdicts[place]
        item = task.items[position := position_of(task, original)]
        shown = replace(original, item=NONE)
        is_moved = bool(kept and (kept.box, kept.mask or spoilt.mask) != (spoilt.box, spoilt.mask))
        overlap = _overlap(job, item, original, kept) if kept and is_moved else 0
        is_loose = is_moved and _is_loose(original, overlap, job.threshold)
        keeps_class = kept and kept.label == spoilt.label
        is_missed = bool(kept and (not is_moved if original.label == spoilt.label else keeps_class))
        checks.append(Check(SPOILT[question.kind], position, shown, is_missed))
        checks += [Check("draw", position, shown, is_loose, overlap)] * is_moved
        # An audit is about the original, so that is asked in any case.
        is_right = not is_missed and (not is_moved or overlap >= LENIENCE * job.threshold)
        if kept and is_right and not job.is_audited(item):
            effects += _correction(job, question, original, spoilt, kept)
    return effects


def _is_loose(original: Proposal, overlap: float, threshold: float) -> bool:
    """On a small object, a pixel or two decide the IoU, and so less of it is asked for."""
    side = min(np.subtract(original.box[2:], original.box[:2]))
    return bool(overlap < LENIENCE * threshold * min(side / SMALL_SIDE, 1))


def _overlap(job: Job, item: int, original: Proposal, kept: Proposal) -> float:
    if job.has_masks:
        return float(mask_iou([kept.mask], [job.mask(original)], job.items.size(item)).item())
    return float(iou(np.array(kept.box), np.array(original.box)))


def _correction(
    job: Job, question: CheckedQuestion, original: Proposal, spoilt: Proposal, kept: Proposal
) -> list[Effect]:
    new = replace(original, box=kept.box, label=kept.label, mask=kept.mask)
    if job.has_masks:
        return [AddBox(new, "mended"), _ENDS]
    if kept.box != spoilt.box:
        return [AddBox(new, "mended", moved_edges(spoilt.box, kept.box))]
    source: BoxSource = "reviewed" if question.kind == "review" else "verified"
    return [AddBox(new, source if new == original else "relabelled")]


def _find_hidden(
    position: int, hidden: list[Proposal], state: ItemState, threshold: float
) -> list[Check]:
    """An object that has got its box from another proposal tests nothing."""
    checks = []
    partners = match(np.array([each.box for each in hidden]), corners(state.boxes), threshold)
    for original, partner, overlap in zip(hidden, *(c.tolist() for c in partners), strict=True):
        if partner < 0:
            checks.append(Check("overlook", position, original, failed=True))
        elif (drawn := state.boxes[partner]).source in ADDED:
            is_loose = _is_loose(original, overlap, threshold)
            checks.append(Check("overlook", position, original))
            checks.append(Check("draw", position, original, is_loose, overlap, drawn.id))
    return checks
