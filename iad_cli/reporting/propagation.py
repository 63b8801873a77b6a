"""The summary table of propagation runs."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from iad_cli.core.errors import some_of
from iad_cli.reporting.propagation_runs import CERTIFIED, PROPAGATION, TOP_SCORE, VERIFY_EACH, Seeds
from iad_cli.reporting.sheet import Sheet
from iad_cli.simulation.mask_metrics import total

_SHOWN = {
    "settings": ("Settings", ""),
    "method": ("Method", ""),
    "classes": ("Classes", ""),
    "questions": ("Asked", ",.0f"),
    "hours": ("Hours", ".2f"),
    "accepted": ("Masks", ",.0f"),
    "per_question": ("A question", ".2f"),
    "quality": ("Quality", ".3f"),
    "sq": ("SQ", ".3f"),
    "precision": ("Precision", ".3f"),
    "worst_per_question": ("Worst seed: a question", ".2f"),
    "worst_sq": ("Worst SQ", ".3f"),
    "worst_precision": ("Worst precision", ".3f"),
    "coverage": ("Coverage", ".1%"),
    "lower_bound": ("Bound", ".3f"),
}
_COMPARED = {"accepted": "masks", "quality": "quality", "sq": "SQ", "precision": "precision"}


def summarise(groups: Sequence[Seeds], missing: Sequence[str]) -> Sheet:
    rows, notes = [], []
    for group in groups:
        results = group.tables["results"]
        parts = [("", results), *_parts(group.tables["classes"])]
        rows += [
            {"settings": group.title * (len(groups) > 1), "method": method, "classes": part}
            | _over_seeds(seeds)
            for part, table in parts
            for method, seeds in table.groupby("method", sort=False)
        ]
        notes.append(
            f"{group.title}: {results.pool.max():,} masks, simulated annotator, mean over the seeds"
            f" {some_of(sorted(set(results.seed)), 10)}.{_losses(results)}{_audit(group)}"
            + _certified(results)
            + _failed_bounds(results, group.confidence)
        )
    notes.append(
        f"{VERIFY_EACH} gets as many questions as {PROPAGATION} asked, draw-each as many hours,"
        f" and {TOP_SCORE} as many masks as it accepted."
    )
    return Sheet(pd.DataFrame(rows, columns=list(_SHOWN)), _SHOWN, [*notes, *missing])


def _parts(classes: pd.DataFrame) -> list[tuple[str, pd.DataFrame]]:
    """Split the results into the most common class and the rest, because it can dominate."""
    if classes["class"].nunique() < 2:
        return []
    commonest = classes["class"].iloc[classes.pool.argmax()]
    main = classes[classes.method.isin([PROPAGATION, VERIFY_EACH, TOP_SCORE])]
    parts = []
    for is_other, part in main.groupby(main["class"] != commonest):
        runs = part.groupby(["method", "seed"], sort=False)
        rows = [{"method": method, **total(run)} for (method, _), run in runs]
        parts.append(("the others" if is_other else commonest, pd.DataFrame(rows)))
    return parts


def _over_seeds(seeds: pd.DataFrame) -> dict[str, Any]:
    """Average over seeds. Masks a question is a ratio of means, so lucky seeds do not bias it."""
    asked = seeds.questions.where(seeds.questions > 0)
    worst = seeds.assign(per_question=seeds.accepted / asked)[["per_question", "sq", "precision"]]
    return {
        **seeds.mean(numeric_only=True),
        "per_question": seeds.accepted.mean() / asked.mean(),
        **(worst.min().add_prefix("worst_") if len(seeds) > 1 else {}),
    }


def _losses(results: pd.DataFrame) -> str:
    means = results.groupby("method")[list(_COMPARED)].mean()
    note = ""
    for method in (VERIFY_EACH, TOP_SCORE):
        wins = means.loc[method] > means.loc[PROPAGATION]
        wins["accepted"] &= method != TOP_SCORE  # it gets as many masks by design
        if better := [word for name, word in _COMPARED.items() if wins[name]]:
            note += f" Propagation loses to {method} in {', '.join(better)}."
    return note


def _certified(results: pd.DataFrame) -> str:
    """Note the seeds that certified nothing: a bound of 1, and no more masks than questions."""
    rows = results[results.method == CERTIFIED]
    if not (failed := ((rows.lower_bound == 1) & (rows.accepted <= rows.questions)).sum()):
        return ""
    return (
        f" In {failed} of {len(rows)} seeds {CERTIFIED} could certify no mask, and delivers those"
        " that were verified."
    )


def _failed_bounds(results: pd.DataFrame, confidence: float) -> str:
    """Note the bounds that failed. A simulation can tell, as it knows the true precision."""
    note = ""
    for method, rows in results.dropna(subset="lower_bound").groupby("method", sort=False):
        if len(failed := rows[rows.precision < rows.lower_bound - 1e-6]):
            worst = failed.loc[(failed.lower_bound - failed.precision).idxmax()]
            note += (
                f" The bound of {method} failed in {len(failed)} of {len(rows)} seeds: at seed"
                f" {worst.seed} it is {worst.lower_bound:.3f}, and the true precision is"
                f" {worst.precision:.3f}. An audit is a random sample, so at {confidence * 100:g}%"
                f" confidence that may happen in up to {(1 - confidence) * 100:.3g}% of runs."
            )
    return note


def _audit(group: Seeds) -> str:
    audits = group.tables["audit"].dropna()
    if audits.empty:
        return ""
    bounds = audits.lower_bound
    spread = f" ({bounds.min():.3f} to {bounds.max():.3f} by seed)" * (len(bounds) > 1)
    return (
        f" The audit puts precision at {bounds.mean():.3f} or more{spread},"
        f" with {audits.confidence.iloc[0] * 100:g}% confidence."
    )
