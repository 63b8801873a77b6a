"""Clicking: a missing object's top point is completed to a box, which further points improve."""

from collections import Counter
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np

from iad_cli.core.arrays import Floats
from iad_cli.core.box_prior import BoxPrior
from iad_cli.core.boxes import area, clip, edges_to_move, iou, move_worst_edge, sort_corners
from iad_cli.core.errors import IadError
from iad_cli.engine.annotations import Box
from iad_cli.engine.effects import AddBox, Effect
from iad_cli.engine.image_state import ImageState, corners
from iad_cli.engine.question import Answer, Question
from iad_cli.engine.question_type import SimulatedPerson
from iad_cli.questions.complete import Complete
from iad_cli.questions.draw import drawn_box

FIT_SPREAD, NEAR_SPREAD, SIZE_SPREAD = 0.08, 0.2, 0.12
"""How far an object's edges are from those of a candidate that fits, of one that is near, and of
another object's box, as a share of the side."""
OWN_IMAGE, OTHER_CLASS = 40, 0.05
"""The weight of another object's size if it is in the same image, and if it has another class."""
SAMPLES, CHOICES = 500, 40
"""The offer is the box that fits most of these samples of the object, of twice `CHOICES`."""
SOFTNESS, OTHERWISE = 0.05, 0.05
"""The width in IoU of the step to a fit, and the weight of a sample that the clicks contradict."""


class Clicks(msgspec.Struct):
    """What is known of a missing object.

    Attributes:
        x: Where its top point lies.
        edges: x0, y0, x1, y1, each None unless it was clicked.
        offers: The boxes that were offered for it so far.
    """

    label: int
    x: float
    edges: tuple[float | None, float, float | None, float | None]
    offers: Annotated[list[Box], msgspec.Meta(max_length=4)] = []

    @classmethod
    def read(cls, data: Any, size: Floats) -> "Clicks":
        try:
            clicks = msgspec.convert(data, cls)
        except msgspec.ValidationError as error:
            raise IadError(f"These clicks cannot be read: {error}.") from None
        places = np.array([[e or 0 for e in clicks.edges], [clicks.x, 0, 0, 0], *clicks.offers])
        if not (np.abs(places - np.tile(size, 2) / 2) <= np.tile(size, 2)).all():
            raise IadError("These clicks lie outside the image.")
        return clicks


class Click(Complete):
    answers = *Complete.answers, "clicked"
    page_module = Path(__file__).with_name("complete.js")

    def preview(self, image: ImageState, data: Any) -> list[float] | None:
        """Return the box to offer for some `Clicks`, or None if drawing on should be quicker."""
        from scipy.special import expit

        clicks = Clicks.read(data, image.size)
        edges, x = np.array(clicks.edges, dtype=float), clicks.x
        if (prior := _prior(image, clicks.label, x, edges[1])) is None:
            return None
        for edge in np.flatnonzero(~np.isnan(edges)):
            prior = prior.given(np.eye(4)[edge], edges[edge])
        objects = _boxes(prior.sample(SAMPLES, np.random.default_rng(0)), edges, x, image.size)
        if not len(objects):
            return None
        weights = _agreement(objects, clicks.offers, edges, image.alpha)
        means = prior.means[np.argsort(-prior.log_weights)[:CHOICES]]
        offers = np.r_[
            _boxes(means, edges, x, image.size),
            objects[np.argsort(-weights, kind="stable")[:CHOICES]],
            [np.where(np.isnan(edges), np.average(objects, 0, weights), edges)],
        ]
        fitting = expit((iou(offers[:, None], objects) - image.alpha) / SOFTNESS)
        best = offers[(fitting @ weights).argmax()]
        if not clicks.offers:
            moves = edges_to_move(np.tile(best, (len(objects), 1)), objects, image.alpha).mean()
            seconds = image.times.seconds({"clicks": 1 + moves, "verifications": 1})
            if seconds > image.times.draw_seconds:
                return None
        return list(best.tolist())

    def simulate(self, question: Question, person: SimulatedPerson) -> Answer:
        return self.finish(question, person.click(question), person)

    def effects(self, question: Question, answer: Answer) -> list[Effect]:
        if answer.value != "clicked":
            return super().effects(question, answer)
        return [AddBox(drawn_box(answer).proposal, "clicked", answer.placed)]

    def actions(self, question: Question, answer: Answer) -> Counter[str]:
        if answer.value != "clicked":
            return super().actions(question, answer)
        return Counter(clicks=sum(answer.placed) or 1, verifications=1)

    def activity(self, answer: Answer) -> str:
        return "click" if answer.value == "clicked" else super().activity(answer)


def _prior(image: ImageState, label: int, x: float, y: float) -> BoxPrior | None:
    """Return what is known of an object whose top point lies at `x`, before its height is used.

    It is one of the candidates, or else it has the size of one of the boxes so far. One object an
    image is expected to be of that second sort.
    """
    found, context = image.unjudged
    e, examples = image.model(found, context), image.model.examples
    others = np.r_[corners(image.boxes), examples[:, 1:] * np.tile(image.size, 2)]
    if not len(others):
        return None
    labels = np.r_[[each.label for each in image.boxes], examples[:, 0]]
    weights = np.where(labels == label, 1, OTHER_CLASS)
    weights[: len(image.boxes)] *= OWN_IMAGE
    here = (others[:, 2:] - others[:, :2]) @ [[-0.5, 0, 0.5, 0], [0, 0, 0, 1]] + [x, y, x, y]
    sized = BoxPrior.around(here, weights / weights.sum(), SIZE_SPREAD)
    alike = np.where(found.labels == label, e.right_class, 1 - e.right_class)
    prior = BoxPrior.join(
        [
            BoxPrior.around(found.boxes, e.fits * alike, FIT_SPREAD),
            BoxPrior.around(found.boxes, e.near * alike, NEAR_SPREAD),
            sized.anywhere_in(image.size),
        ]
    )
    widths = prior.means[:, 2] - prior.means[:, 0]
    return prior.given(np.array([0.5, 0, 0.5, 0]), x, widths**2 / 12)  # anywhere on the top edge


def _agreement(objects: Floats, refused: list[Box], edges: Floats, alpha: float) -> Floats:
    """Weigh (N, 4) samples: each earlier offer did not fit, and had its worst edge clicked."""
    weights = np.ones(len(objects))
    for box in refused:
        offer = np.tile(box, (len(objects), 1))
        was_clicked = (move_worst_edge(offer, objects) != offer) @ ~np.isnan(edges)
        weights *= np.where(was_clicked & (iou(offer, objects) < alpha), 1, OTHERWISE)
    return weights


def _boxes(boxes: Floats, edges: Floats, x: float, size: Floats) -> Floats:
    """Return those of (N, 4) `boxes` that have an area, once they agree with the clicks."""
    boxes = clip(sort_corners(boxes), size)
    boxes[:, 0], boxes[:, 2] = boxes[:, 0].clip(max=x), boxes[:, 2].clip(min=x)
    boxes = np.where(np.isnan(edges), boxes, edges)
    return boxes[area(boxes) > 0]
