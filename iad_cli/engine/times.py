"""What a person's actions cost: their mean seconds, and how often they go wrong."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from iad_cli.core.arrays import Floats
from iad_cli.core.boxes import area
from iad_cli.engine.dialogs.questions import Costs

Actions = Mapping[str, Any]
"""Counts of the actions in `Times.prices`. Expected counts may be arrays."""
PRICED_BY = {
    "verifications": "verify_seconds",
    "relabelled": "verify_seconds",
    "drawn": "draw_seconds",
    "reviewed": "glance_seconds",
    "clicks": "click_seconds",
    "scans": "scan_seconds",
}
"""The key that gives each action's seconds, by the name of its count."""
SMALL = 0.1
"""A box is small if its side is less than this share of its image's."""


@dataclass(frozen=True)
class Times(Costs):
    """The mean seconds of each action.

    Attributes:
        scan_seconds: Saying that an image lacks no box.
        glance_seconds: Looking at one box of a review.
        click_seconds: Picking or deleting a box, moving an edge, or clicking an extreme point.
        size_seconds: Added to find a small box in its image, for each halving of its side.
        crowding_seconds: Added to find a box in its image, for each other box that is shown.
        action_switch_seconds: Added when the kind of question changes.
        class_switch_seconds: Added when the class changes.
    """

    scan_seconds: float = 0
    glance_seconds: float = 0.7
    click_seconds: float = 1.75
    size_seconds: float = 0
    crowding_seconds: float = 0
    action_switch_seconds: float = 0
    class_switch_seconds: float = 0

    @property
    def prices(self) -> dict[str, float]:
        """Each action's seconds, by the name of its count."""
        return {name: getattr(self, key) for name, key in PRICED_BY.items()}

    def seconds(self, actions: Actions) -> Any:
        prices = self.prices
        return sum(prices[name] * count for name, count in actions.items())

    def search_seconds(self, boxes: Floats, size: Floats, others: int) -> Floats:
        """Return the time to find each of (N, 4) `boxes` in an image that shows some `others`.

        A verification and a grid need none, as they zoom to each box.
        """
        halvings = np.log2(SMALL / np.sqrt(area(boxes) / size.prod())).clip(min=0)
        return np.asarray(self.size_seconds * halvings + self.crowding_seconds * others)


@dataclass(frozen=True)
class ErrorRates:
    """How often a person errs, and how much time it is worth to prevent that.

    Attributes:
        verify: The share of wrong boxes that pass a verification.
        review: The share of wrong boxes that pass a review.
        overlook: The share of objects without a box that are not noticed.
        seconds: What one wrong or missing box costs.
    """

    verify: float = 0
    review: float = 0
    overlook: float = 0
    seconds: float = 0


@dataclass(frozen=True)
class Profile:
    """What an agent plans by for one annotator.

    Attributes:
        dropped: The names of the question types that do not pay for this person.
        method: The method that they are timed with, in a campaign that compares some.
    """

    times: Times
    errors: ErrorRates = ErrorRates()
    dropped: tuple[str, ...] = ()
    method: str = ""
