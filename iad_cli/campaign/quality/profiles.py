"""What the agent plans by for each annotator: their measured times and error rates."""

from collections import Counter
from dataclasses import replace

from iad_cli.core.arrays import Bools
from iad_cli.engine.annotations import ADDED, ItemState
from iad_cli.engine.times import Profile
from iad_cli.engine.work_time import WorkTime

RATES = "verify", "review", "overlook"
PRIOR_CAUGHT = 10
"""Everybody starts as if they had caught this many errors of each kind, and missed none."""
MIN_TIMED = 10
"""Clicking is dropped only once this many of a person's clicked boxes are timed."""
EDGES = 2
"""A loose box takes about this many edges to adjust."""

Errors = dict[str, tuple[float, float]]
"""For each of the `RATES`, how many errors were missed, and how many were caught."""


def count_errors(state: ItemState, matched: Bools, missing: int, blame: float) -> Errors:
    """Count one image's errors, from which of its boxes match a judge's and how many it lacks.

    The `blame` is the share of the differences that are this person's fault. The wrong proposals
    that they caught are shared between verifying and reviewing as the accepted ones are.
    """
    sources = Counter(each.source for each in state.annotations)
    wrong = Counter(a.source for a, right in zip(state.boxes, matched, strict=True) if not right)
    caught = sources["rejected"] + sources["relabelled"]
    accepted = {"verify": "verified", "review": "reviewed"}
    total = max(sum(sources[source] for source in accepted.values()), 1)
    errors = {
        rate: (blame * wrong[source], caught * sources[source] / total)
        for rate, source in accepted.items()
    }
    overlooked = max(missing - wrong.total(), 0)
    return errors | {"overlook": (blame * overlooked, sum(sources[each] for each in ADDED))}


def measure_profile(team: Profile, time: WorkTime, errors: Errors) -> Profile:
    """Return a person's profile. Their times start from the `team`'s."""
    times = time.fitted(team.times)
    rates = {rate: bad / (bad + caught + PRIOR_CAUGHT) for rate, (bad, caught) in errors.items()}
    clicked = time.counts.get("click", 0)
    clicking = time.capped["click"] / clicked if clicked >= MIN_TIMED else 0
    costs = {"adjust": EDGES * times.click_seconds, "click": clicking}
    dropped = tuple(name for name, seconds in costs.items() if seconds > times.draw_seconds)
    return Profile(times, replace(team.errors, **rates), dropped)
