"""The simulated annotator: the one part of a dialog that knows the ground truth."""

from dataclasses import dataclass

import numpy as np

from iad_cli.core.arrays import Bools, Floats, Ints, leading_false, owners
from iad_cli.core.matching import Matcher
from iad_cli.core.records import Dataset, Proposals
from iad_cli.dialogs.plans import Costs, Plan
from iad_cli.dialogs.series import Series


def measure_iou(proposals: Proposals, dataset: Dataset) -> Floats:
    """Return each proposal's best IoU with an object of its pair."""
    match = Matcher(dataset.truth.boxes, dataset.truth.pair, len(dataset.pairs))
    return match(proposals.boxes, owners(proposals.offsets))[0]


@dataclass(frozen=True)
class Episodes:
    """How each of P dialogs went."""

    verifications: Ints
    drawn: Bools
    seconds: Floats
    iou: Floats
    """Of the delivered box."""


@dataclass(frozen=True)
class SimulatedAnnotator:
    """Accepts a proposal exactly when its IoU reaches `alpha`."""

    iou: Floats
    """Of every row of the `Proposals`; see `measure_iou`."""
    alpha: float
    costs: Costs

    def accepts(self, series: Series) -> Bools:
        """Return the answer to each entry."""
        return self.iou[series.rows] >= self.alpha

    def follow(self, plan: Plan, series: Series) -> Episodes:
        """Play every pair's dialog to its end."""
        overlap = self.iou[plan.rows(series)]
        rejections = leading_false(series.offsets, overlap >= self.alpha)
        drawn = rejections >= plan.verifications
        verifications = np.where(drawn, plan.verifications, rejections + 1)
        if plan.unasked is not None:
            drawn, verifications = drawn & ~plan.unasked, verifications * ~plan.unasked

        last = series.offsets[:-1] + np.maximum(verifications - 1, 0)
        delivered = np.where(drawn, 1, pick(overlap, last))
        seconds = verifications * self.costs.verify_seconds + drawn * self.costs.draw_seconds
        return Episodes(verifications, drawn, seconds, delivered)

    def best_plan(self, series: Series) -> Plan:
        """Return the lower bound's plan: the cheapest in score order, with the answers known."""
        needed = leading_false(series.offsets, self.accepts(series)) + 1
        cheaper = needed * self.costs.verify_seconds < self.costs.draw_seconds
        return Plan(np.where((needed <= series.lengths) & cheaper, needed, 0))

    def best_plan_in_any_order(self, series: Series) -> Plan:
        """Return the oracle's plan: ask about an acceptable entry at once, if there is one."""
        accepted = self.accepts(series)
        has_one = leading_false(series.offsets, accepted) < series.lengths
        order = np.lexsort((~accepted, owners(series.offsets)))
        return Plan((has_one & (self.costs.threshold < 1)).astype(int), order)


def pick(values: Floats, entries: Ints) -> Floats:
    """Index like `values[entries]`, but let a last pair without entries point past the end."""
    return np.append(values, 0)[entries]
