"""What a campaign has measured of its people: each method's seconds, and each action's."""

import numpy as np
import pandas as pd

from iad_cli.campaign.campaign import OpenCampaign
from iad_cli.campaign.export.log_table import log_table
from iad_cli.core.arrays import Floats, Ints
from iad_cli.core.errors import IadError
from iad_cli.engine.times import PRICED_BY
from iad_cli.engine.work_time import KEYS
from iad_cli.reporting.sheet import Sheet
from iad_cli.simulation.comparison import LEVEL, MAX_RESAMPLED_IMAGES, RESAMPLES

MIN_UNITS = 3
"""An estimate from fewer images and grids than this gets no interval."""
_VISIT = ["annotator", "image"]
_METHODS = {
    "method": ("Method", ""),
    "people": ("People", ","),
    "images": ("Images", ","),
    "objects": ("Objects", ","),
    "seconds": ("s an object", ".2f"),
    "low": ("From", ".2f"),
    "high": ("To", ".2f"),
    "ratio": ("Of the last's", ".2f"),
    "ratio_low": ("From", ".2f"),
    "ratio_high": ("To", ".2f"),
    "agreement": ("Agreement", ".0%"),
    "compared": ("Images compared", ","),
}
_TIMES = {
    "key": ("Key", ""),
    "actions": ("Actions", ",.0f"),
    "seconds": ("Seconds", ".2f"),
    "low": ("From", ".2f"),
    "high": ("To", ".2f"),
}


def timing_sheets(campaign: OpenCampaign) -> dict[str, Sheet]:
    """Return the fitted times, after a table of the methods if the campaign compares some."""
    log = log_table(campaign)
    if not (timed := log[log[list(PRICED_BY)].sum(axis=1) > 0]).size:
        raise IadError(f"{campaign.folder} has no timed answer yet.")
    methods = {"methods": _methods(campaign, log)} if campaign.spec.settings.compared else {}
    return methods | {"times": fit_times(timed)}


def _methods(campaign: OpenCampaign, log: pd.DataFrame) -> Sheet:
    """A person's image counts with all their steps on it, if it stands as they have finished it."""
    log = log[~log.check]
    visit = pd.MultiIndex.from_frame(log[_VISIT])
    done, compared = log[visit.isin(_finished(campaign))], campaign.spec.settings.compared
    visits = done.groupby(_VISIT)[["method"]].last().join(_agreement(campaign))
    rows, resampled, sizes, generator = [], [], [], np.random.default_rng(0)
    for method in compared:
        own, steps = visits[visits.method == method], done[done.method == method]
        units = steps[["seconds", "boxes"]].groupby(_units(steps)).sum().to_numpy(float)
        seconds, objects = _resample(units, generator).T
        resampled.append(seconds / np.where(objects > 0, objects, np.nan))
        sizes.append(len(units))
        people, boxes = steps.annotator.nunique(), own.compared.sum()
        rows.append(
            {"method": method, "people": people, "images": len(own), "objects": steps.boxes.sum()}
            | dict(
                zip(("seconds", "low", "high"), _interval(resampled[-1], sizes[-1]), strict=True)
            )
            | {"agreement": 1 - own.differ.sum() / boxes if boxes else np.nan}
            | {"compared": own.compared.count()}
        )
    for row, each, size in zip(rows[:-1], resampled, sizes, strict=False):
        found = _interval(each / resampled[-1], min(size, sizes[-1]))
        row |= zip(("ratio", "ratio_low", "ratio_high"), found, strict=True)
    notes = [
        f"The intervals are {LEVEL:.0%}, from resampling images and grids. They hold for these"
        f" people and photos, and need {MIN_UNITS} images or more.",
        f"Left out: {(visits.method == '').sum():,} images from before the detector was trained,"
        f" and {log.groupby(_VISIT).ngroups - len(visits):,} that were skipped, unfinished or"
        " sent back.",
        "Agreement is the share of boxes that match, between a method's and a control image's or"
        " a second look's."
        if visits.compared.count()
        else "No image was a control, or was looked at twice, so the agreement is not known.",
    ]
    shown = _METHODS | {"ratio": (f"Of {rows[-1]['method']}'s", ".2f")}
    return Sheet(pd.DataFrame(rows), shown, notes)


def _finished(campaign: OpenCampaign) -> list[tuple[str, str]]:
    """Return each annotator's finished images."""
    names, rows = campaign.names(), campaign.annotations.rows("finished")
    return [
        (names[who], campaign.job.items.name(i)) for who, i in rows[["annotator", "item"]].tolist()
    ]


def _units(log: pd.DataFrame) -> Ints:
    """Number the units of resampling: each grid, and the rest of each person's image."""
    return np.where(log.step.duplicated(keep=False), -log.step, log.groupby(_VISIT).ngroup())


def _agreement(campaign: OpenCampaign) -> pd.DataFrame:
    names, items = campaign.names(), campaign.job.items
    rows = [
        (names[annotator], items.name(each.item), *each.tally["differ"])
        for annotator in campaign.team.people
        for each in campaign.records.standing(annotator)
        if "differ" in each.tally
    ]
    return pd.DataFrame(rows, columns=[*_VISIT, "differ", "compared"]).groupby(_VISIT).sum()


def fit_times(log: pd.DataFrame) -> Sheet:
    """Fit as `WorkTime` does, with no prior. An action that nobody took is left out."""
    counts = log[list(PRICED_BY)].T.groupby(PRICED_BY).sum().T
    counts = counts[[key for key in KEYS if counts[key].any()]]
    x = counts.to_numpy(float)
    weighted = x / x.sum(axis=1, keepdims=True)
    terms = weighted[:, :, None] * np.c_[x, log.seconds][:, None]
    unit = _units(log)
    by_unit = pd.DataFrame(terms.reshape(len(x), -1)).groupby(unit).sum().to_numpy()
    sums = _resample(by_unit, np.random.default_rng(0)).reshape(-1, *terms.shape[1:])
    fits = (np.linalg.pinv(sums[..., :-1]) @ sums[..., -1:])[..., 0]
    fits[sums.diagonal(axis1=1, axis2=2) == 0] = np.nan
    rows = [
        (key, counts[key].sum(), *_interval(fit, len(np.unique(unit[counts[key] > 0]))))
        for key, fit in zip(counts, fits.T, strict=True)
    ]
    keys = " ".join(f"{key}={seconds:.2f}" for key, _, seconds, *_ in rows if seconds >= 0.005)
    notes = [
        f"Least squares on all answers, with {LEVEL:.0%} intervals from resampling.",
        f"To simulate these people: {keys}",
    ]
    return Sheet(pd.DataFrame(rows, columns=list(_TIMES)), _TIMES, notes)


def _resample(rows: Floats, generator: np.random.Generator) -> Floats:
    """Return the sum of (N, K) `rows`, and then its bootstrap replicates."""
    total, size = rows.sum(axis=0), min(len(rows), MAX_RESAMPLED_IMAGES)
    if not size:
        return np.zeros((1 + RESAMPLES, rows.shape[1]))
    picks: list[Ints] = list(generator.integers(len(rows), size=(RESAMPLES, size)))
    errors = np.array([rows[each].sum(axis=0) for each in picks]) - total * size / len(rows)
    return np.asarray(np.r_[[total], total + errors * np.sqrt(len(rows) / size)])


def _interval(replicates: Floats, units: int) -> list[float]:
    """Return an estimate and its interval, by Student's t on the replicates' deviation."""
    from scipy.special import stdtrit

    found, others = float(replicates[0]), replicates[1:][np.isfinite(replicates[1:])]
    if units < MIN_UNITS or not len(others):
        return [found, np.nan, np.nan]
    error = others.std() * np.sqrt(units / (units - 1)) * stdtrit(units - 1, (1 + LEVEL) / 2)
    return [found, max(found - error, 0), found + error]
