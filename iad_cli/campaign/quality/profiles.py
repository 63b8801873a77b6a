"""What the agent plans by for each annotator: their measured times and error rates."""

from dataclasses import replace

from iad_cli.campaign.quality.records import Marks, total
from iad_cli.engine.times import Profile
from iad_cli.engine.work_time import WorkTime

RATES = "verify", "review", "overlook"
PRIOR_CAUGHT = 10
"""Everybody starts as if they had passed this many checks of each kind."""
RECENT = 100
"""The rates are those of this many of a person's latest items with marks."""
MIN_TIMED = 10
"""Clicking is dropped only once this many of a person's clicked boxes are timed."""
EDGES = 2
"""A loose box takes about this many edges to adjust."""


def measure_profile(team: Profile, time: WorkTime, marks: list[Marks]) -> Profile:
    """Return a person's profile. Their times start from the `team`'s."""
    times = time.fitted(team.times)
    counts = {rate: total(marks[-RECENT:], rate) for rate in RATES}
    rates = {rate: failed / (trials + PRIOR_CAUGHT) for rate, (failed, trials) in counts.items()}
    clicked = time.counts.get("click", 0)
    clicking = time.capped["click"] / clicked if clicked >= MIN_TIMED else 0
    costs = {"adjust": EDGES * times.click_seconds, "click": clicking}
    dropped = tuple(name for name, seconds in costs.items() if seconds > times.draw_seconds)
    return Profile(times, replace(team.errors, **rates), dropped)
