"""A simulated annotator who errs near alpha, draws imprecisely, and is slowed by switching."""

from dataclasses import dataclass, replace

import numpy as np

from iad_cli.core.arrays import Floats, Ints, offsets_from_lengths, owners, ranks
from iad_cli.core.boxes import iou
from iad_cli.core.errors import require, require_choice
from iad_cli.dialogs.annotator import Episodes, SimulatedAnnotator, pick
from iad_cli.dialogs.plans import Costs, Plan, fixed_plan
from iad_cli.dialogs.series import Series


@dataclass
class AnnotatorSettings:
    """The defaults are the paper's annotator."""

    uncertainty: float = 0.0
    """A box is accepted with probability sigmoid((IoU - alpha) / uncertainty)."""
    draw_error: float = 0.0
    """The standard deviation of each drawn edge, as a share of the box's side."""
    time_spread: float = 0.0
    """The standard deviation of the logarithm of an action's time. Its mean stays."""
    action_switch_seconds: float = 0.0
    class_switch_seconds: float = 0.0
    order: str = "image"
    """Dialogs are held one after another, by image or by class."""
    adjust_seconds: float | None = None
    """To mend a rejected box in an editor. Unset: as long as drawing."""

    def __post_init__(self) -> None:
        require_choice("annotator.order", self.order, ("image", "class"))
        for key, most in (("uncertainty", 1), ("draw_error", 0.25), ("time_spread", 2)):
            value = getattr(self, key)
            require(0 <= value <= most, f"annotator.{key}", value, f"from 0 to {most}")
        for key in ("action_switch_seconds", "class_switch_seconds", "adjust_seconds"):
            value = getattr(self, key)
            require(0 <= (value or 0) < np.inf, f"annotator.{key}", value, "a time of 0 or more")


@dataclass(frozen=True)
class ImperfectAnnotator(SimulatedAnnotator):
    """Its `iou` is what it perceives. Its luck is drawn once, so all strategies meet the same."""

    settings: AnnotatorSettings
    true_iou: Floats
    verify_pace: Floats
    """For every row of the `Proposals`, its time as a multiple of the mean."""
    draw_pace: Floats
    drawn_iou: Floats
    """Both (P,)."""

    @classmethod
    def sample(
        cls,
        exact: SimulatedAnnotator,
        pairs: int,
        settings: AnnotatorSettings,
        generator: np.random.Generator,
    ) -> "ImperfectAnnotator":
        rows, spread = len(exact.iou), settings.time_spread
        perceived = exact.iou + generator.logistic(0, settings.uncertainty, rows)
        verify, draw = (generator.lognormal(-(spread**2) / 2, spread, n) for n in (rows, pairs))
        # The errors scale with the box, so the IoU is that of a unit square's.
        square = np.array([0.0, 0, 1, 1])
        drawn = iou(square + generator.normal(0, settings.draw_error, (pairs, 4)), square)
        return cls(perceived, exact.alpha, exact.costs, settings, exact.iou, verify, draw, drawn)

    def follow(self, plan: Plan, series: Series) -> Episodes:
        played, rows = super().follow(plan, series), plan.rows(series)
        asked = offsets_from_lengths(played.verifications)
        pair = owners(asked)
        paces = self.verify_pace[rows[series.offsets[pair] + ranks(asked)]]
        seconds = (
            np.bincount(pair, paces, len(series.labels)) * self.costs.verify_seconds
            + played.drawn * self.draw_pace * self.costs.draw_seconds
            + self._switching(played, series.labels)
        )
        last = series.offsets[:-1] + np.maximum(played.verifications - 1, 0)
        delivered = np.where(played.drawn, self.drawn_iou, pick(self.true_iou[rows], last))
        return replace(played, seconds=seconds, iou=delivered)

    def adjust(self, series: Series) -> Episodes:
        """Look at the top box in an editor, and accept or mend it there."""
        played = self.without_action_switching().follow(fixed_plan(series, 1), series)
        if self.settings.adjust_seconds is None:
            return played
        saved = (self.costs.draw_seconds - self.settings.adjust_seconds) * self.draw_pace
        return replace(played, seconds=played.seconds - saved * played.drawn * played.verifications)

    def without_action_switching(self) -> "ImperfectAnnotator":
        return replace(self, settings=replace(self.settings, action_switch_seconds=0))

    def _switching(self, played: Episodes, labels: Ints) -> Floats:
        """Return each dialog's seconds of switching, within it and from the one before."""
        verified = played.verifications > 0
        held = np.flatnonzero(verified | played.drawn)
        if self.settings.order == "class":
            held = held[np.argsort(labels[held], kind="stable")]
        actions, classes = (verified & played.drawn).astype(int), np.zeros(len(labels))
        actions[held[1:]] += verified[held[1:]] == played.drawn[held[:-1]]
        classes[held[1:]] = labels[held[1:]] != labels[held[:-1]]
        s = self.settings
        return actions * s.action_switch_seconds + classes * s.class_switch_seconds


def costs_with_switching(exact: SimulatedAnnotator, series: Series, switch: float) -> Costs:
    """Return the times for an agent to plan by, where changing the action takes `switch` seconds.

    If a share a of dialogs starts by verifying and a share d ends in drawing, each costs
    2 * switch * a * d more. That is charged at the margin, around the best fixed strategy.
    """
    if not switch or not len(series.labels):
        return exact.costs
    trials = []
    for most in range(4):
        played = exact.follow(fixed_plan(series, most), series)
        a, d = np.mean(played.verifications > 0), played.drawn.mean()
        first = a / played.verifications.mean() if a else 1
        trials.append((played.seconds.mean() + 2 * switch * a * d, d * first, a))
    _, verifying, drawing = min(trials)
    return Costs(
        exact.costs.verify_seconds + 2 * switch * float(verifying),
        exact.costs.draw_seconds + 2 * switch * float(drawing),
    )
