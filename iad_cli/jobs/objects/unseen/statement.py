"""The certificate, the audits and the forecast in sentences, from a job's status."""

from iad_cli.core.errors import some_of
from iad_cli.engine.job import Status


def describe_bounds(status: Status, alpha: float) -> str | None:
    """Say what is certified, if any image has gone unseen."""
    if not (found := status["certificate"]):
        return None
    basis = (
        f"That rests on an audit of {found['audited']:,} random images, whose answers count as true"
        if found["audited"]
        else "No audit supports those boxes, so that counts them all as wrong"
    )
    parts = [
        f"Nobody has seen {found['unseen']:,} of the {found['images']:,} images, whose"
        f" {found['unseen_boxes']:,} boxes are {whose(found)}. At {found['confidence']:.0%}"
        f" confidence, the whole result has a precision of at least {found['precision']:.1%} and a"
        f" recall of at least {found['recall']:.1%}, at IoU {alpha:g}. {basis}, and assumes that"
        f" {describe_assumption(found)}.",
        *describe_unanswered(found),
    ]
    if (target := status["target"]) and (
        found["precision"] < target[0] or found["recall"] < target[1]
    ):
        parts.append(f"The target of {_percents(*target)} is not reached.")
    if trusted := found["trusted_existing"]:
        parts.append(f"Existing boxes that count as right, though nobody has checked: {trusted:,}.")
    if lost := found["lost_classes"]:
        parts.append(
            f"The unseen images seem to lack most objects of these classes: {some_of(lost)}."
        )
    if rare := [name for name, each in found["classes"].items() if each["recall"] is None]:
        parts.append(f"Too rare in the audit for bounds of their own: {some_of(rare)}.")
    return " ".join(parts)


def describe_unanswered(audit: Status) -> list[str]:
    count = audit["unanswered"]
    text = "Sampled images that are skipped or unfinished, and count as all wrong"
    return [f"{text}: {count:,}."] * bool(count)


def describe_classes(certificate: Status, most: int) -> list[str]:
    """Return a line for each class of which an audit has seen objects."""

    def figure(found: Status, key: str) -> str:
        bound = "" if found[key] is None else f" (at least {found[key]:.1%})"
        return f"{key} {found[f'{key}_estimate']:.1%}{bound}"

    return [
        f"{name}, in the whole result: {figure(each, 'precision')}, {figure(each, 'recall')}."
        for name, each in certificate["classes"].items()
        if each["audited_objects"]
    ][:most]


def whose(certificate: Status) -> str:
    """Say where the unseen images' boxes come from."""
    existing, others = certificate["unseen_existing"], "the detector's"
    if existing == certificate["unseen_boxes"] > 0:
        return "existing ones"
    return f"existing ones or {others}" if existing else others


def describe_assumption(certificate: Status) -> str:
    factor = certificate["most_missed_per_box"]
    boxes = "as many as it has boxes" if factor == 1 else f"{factor:g} times its boxes"
    return (
        f"an unseen image lacks at most {certificate['most_missed']:,} objects, or {boxes} if"
        " that is more"
    )


def describe_progress(status: Status, alpha: float) -> list[str]:
    notes = list(map(_describe_audit, status["image_audits"]))
    if (scores := status["detector_scores"]) and not status["done"] and scores[-1]["recall"]:
        notes.append(
            "On the last batch, before it had learnt from it, the detector alone had"
            f" {_percents(scores[-1]['precision'], scores[-1]['recall'])}."
        )
    if forecast := status["forecast"]:
        notes.append(
            f"Forecast: {forecast['hours']:,.2f} more hours of work ({forecast['low']:,.2f} to"
            f" {forecast['high']:,.2f}) until {_percents(*status['target'])} are certified."
        )
    if status["budget_spent"]:
        left = status["unlabelled"]
        sentences = (
            f"The budget of {status['budget_hours']:g} hours is spent.",
            f"Images without labels: {left:,}." * bool(left),
            "While the server runs, the detector labels those that nobody has begun."
            * bool(left and not status["certificate"]),
            "`iad campaign update --hours N` raises the budget.",
        )
        notes.append(" ".join(filter(None, sentences)))
    return [*notes, *filter(None, [describe_bounds(status, alpha)])]


def _describe_audit(audit: Status) -> str:
    opening = f"Audit of {audit['selected']:,} images, of which {audit['audited']:,} are corrected:"
    if audit["delivered"] is None:
        bounds = _percents(audit["precision"], audit["recall"])
        state = f"it goes on. So far it would certify {bounds}."
        return " ".join([opening, state, *describe_unanswered(audit)])
    if audit["delivered"]:
        return f"{opening} the others are not seen."
    return f"{opening} it has not passed. Those images count, and a later audit may pass."


def _percents(precision: float, recall: float) -> str:
    return f"{precision:.1%} precision and {recall:.1%} recall"
