"""The estimated precision and recall in words, for the status and for exports."""

from iad_cli.engine.job import Job, Status

LOW_RECALL = 0.95
"""An export is incomplete if the whole interval of its recall lies below this."""
ASSUMPTIONS = (
    "That assumes that people miss real errors as often as those that were planted, which are"
    " clear ones, and that they work alike on all classes. What nobody would notice is not counted."
)


def show_interval(found: Status | None) -> str:
    if found is None:
        return "unknown"
    return f"{found['estimate']:.1%} ({100 * found['low']:g} to {100 * found['high']:g})"


def describe_quality(job: Job, quality: Status) -> str:
    if not quality["precision"]:
        return (
            "Too little is known to estimate the labels' precision and recall. Checks so far:"
            f" {quality['checks']:,}."
        )
    has_unseen = job.whole_images and job.state.annotations.unseen.any()
    scope = " on the images that people have seen" * bool(has_unseen)
    scope += ", without the existing boxes" * bool(
        job.state.annotations.in_result("existing").any()
    )
    return (
        f"Estimated at IoU {job.threshold:g}{scope}, with {quality['level']:.0%} intervals:"
        f" {_figures(quality)}. Checks: {quality['checks']:,}. Second looks:"
        f" {quality['second_looks']:,}. {ASSUMPTIONS}"
    )


def describe_parts(quality: Status, key: str, most: int | None = None) -> list[str]:
    """Return a line for each of the `classes` or of the `annotators`."""
    return [f"{name}: {_figures(each)}." for name, each in list(quality[key].items())[:most]]


def describe_missing(job: Job, quality: Status) -> str | None:
    """Return a phrase on the objects that finished images lack, if they surely lack many."""
    recall = quality["recall"]
    if not (job.whole_images and recall and recall["high"] < LOW_RECALL):
        return None
    return f"an estimated {1 - recall['estimate']:.0%} of the objects have no box that fits"


def _figures(found: Status) -> str:
    known = [f"{key} {show_interval(found[key])}" for key in ("precision", "recall") if found[key]]
    return ", ".join(known) or "too little is known"
