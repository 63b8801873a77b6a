"""Models of the person: how they judge, draw and pace themselves, and what switching costs."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np
from annotated_types import Interval

from iad_cli.core.arrays import Floats, Ints
from iad_cli.core.registry import Registry
from iad_cli.core.settings import NonNegative, Share, check_declared
from iad_cli.engine.dialogs.questions import ACCEPT, VERIFY, Questions

DrawError = Annotated[float, Interval(ge=0, le=0.25)]
TimeSpread = Annotated[float, Interval(ge=0, le=2)]


@dataclass
class AnnotatorModel:
    """The defaults are the paper's annotator, who is never wrong and always as fast.

    Its fields are the keys `annotator.*`. A subclass may add some, and override the three
    methods. Each is called once for all proposals or pairs, so all strategies meet one person.
    """

    kind: str = "exact"
    """The value of the key `annotator`: the model's name in the table."""
    uncertainty: Share = 0.0
    """A box is accepted with probability sigmoid((IoU - alpha) / uncertainty)."""
    draw_error: DrawError = 0.0
    """The standard deviation of each drawn edge, as a share of the box's side."""
    time_spread: TimeSpread = 0.0
    """The standard deviation of the logarithm of an action's time. Its mean stays."""
    action_switch_seconds: NonNegative = 0.0
    class_switch_seconds: NonNegative = 0.0
    order: Literal["image", "class"] = "image"
    """Dialogs are held one after another, by image or by class."""
    adjust_seconds: NonNegative | None = None
    """The time to edit a rejected box. If unset, it is the time to draw."""
    verify_error: Share = 0.0
    """The share of wrong boxes that pass a verification."""
    review_error: Share = 0.0
    """The share of wrong boxes that pass a review."""
    overlook: Share = 0.0
    """The share of an image's objects without a box that are not noticed."""

    def perceive(self, iou: Floats, boxes: Floats, generator: np.random.Generator) -> Floats:
        """Return the IoU that each of (N, 4) proposed `boxes` seems to have, given its true one.

        A box is accepted if that reaches alpha.
        """
        return iou + generator.logistic(0, self.uncertainty, len(iou)) if self._errs else iou

    def verify(self, iou: Floats, boxes: Floats, generator: np.random.Generator) -> Floats:
        """Return what `perceive` does, but 1 for the boxes that pass a verification unexamined."""
        seen = np.asarray(self.perceive(iou, boxes, generator))
        if not self.verify_error:
            return seen
        return np.where(generator.random(len(iou)) < self.verify_error, 1, seen)

    def pace(self, count: int, generator: np.random.Generator) -> Floats:
        """Return the times of `count` actions, as multiples of the mean."""
        if not self._errs:
            return np.broadcast_to(1.0, count)
        return generator.lognormal(-(self.time_spread**2) / 2, self.time_spread, count)

    def draw(self, boxes: Floats, generator: np.random.Generator) -> Floats:
        """Return what is drawn of (P, 4) true `boxes`. In `iad run`, all are unit squares."""
        if not self._errs:
            return boxes
        sides = np.tile(boxes[:, 2:] - boxes[:, :2], 2)
        return boxes + sides * generator.normal(0, self.draw_error, boxes.shape)

    def switching_seconds(self, asked: Questions, labels: Ints) -> Floats | float:
        """Return each of P dialogs' seconds of switching, within it and from the one before.

        Drawing and editing are both done in an editor, so there is no switch between them.
        """
        if not (self.action_switch_seconds or self.class_switch_seconds):
            return 0
        seen = asked.action != ACCEPT
        dialog, verifying = asked.dialog[seen], asked.action[seen] == VERIFY
        order = np.lexsort((dialog, labels[dialog] * (self.order == "class")))
        dialog, verifying = dialog[order], verifying[order]
        seconds = self.action_switch_seconds * (verifying[1:] != verifying[:-1])
        seconds = seconds + self.class_switch_seconds * (np.diff(labels[dialog]) != 0)
        return np.bincount(dialog[1:], seconds, len(labels)).astype(float)

    @property
    def _errs(self) -> bool:
        """If any fault is set, all draw their numbers, so that none shifts another's."""
        return bool(self.uncertainty or self.draw_error or self.time_spread)


@dataclass
class NoisyAnnotator(AnnotatorModel):
    """An annotator who errs. The values are an illustration, and not measured on people."""

    uncertainty: Share = 0.05
    draw_error: DrawError = 0.04
    time_spread: TimeSpread = 0.4
    action_switch_seconds: NonNegative = 1.0
    class_switch_seconds: NonNegative = 0.5


@dataclass
class FallibleAnnotator(AnnotatorModel):
    """An annotator who lets wrong boxes pass, and overlooks objects. The values are assumptions."""

    verify_error: Share = 0.05
    review_error: Share = 0.3
    overlook: Share = 0.15


def _adopt(plugin: Any) -> type[AnnotatorModel]:
    if not (isinstance(plugin, type) and issubclass(plugin, AnnotatorModel)):
        raise TypeError("it must be a subclass of iad_cli.extend.AnnotatorModel.")
    check_declared(plugin)
    return plugin


ANNOTATORS: Registry[type[AnnotatorModel]] = Registry(
    "iad.annotators",
    {"exact": AnnotatorModel, "noisy": NoisyAnnotator, "fallible": FallibleAnnotator},
    _adopt,
)
