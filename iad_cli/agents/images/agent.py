"""The interface of an agent for whole images, our agent, and the baselines."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from iad_cli.core.suppression import suppress_in_one_image
from iad_cli.engine.candidates import Candidates
from iad_cli.engine.image_state import ImageState
from iad_cli.engine.question import Option, Question
from iad_cli.storage.tensors import Tensors

NMS = 0.5
"""Of two boxes that overlap more than this, only the better is a pre-label, or is in a review."""
STRICT_NMS = 0.3
"""An editor shows all its pre-labels at once, and does best with this stricter suppression."""
THRESHOLD = 0.5
"""A pre-label has at least this score."""


class ImageAgent(ABC):
    """Chooses the next question about an image. If it is a dataclass, its fields are keys."""

    @abstractmethod
    def choose_question(self, image: ImageState, options: Sequence[Option]) -> Question | None:
        """Return the question to ask, or None to have the remaining objects drawn."""

    def select(self, candidates: Candidates) -> Candidates:
        """Return those of an image's candidates that may be asked about."""
        return candidates

    def fit(self, images: Sequence[ImageState], generator: np.random.Generator) -> Tensors:
        """Return the arrays that the agent has learnt from the latest finished images."""
        return {}

    def load(self, arrays: Tensors) -> None:
        """Take the arrays that `fit` has returned, perhaps in another process."""
        return


class MostTimeSaved(ImageAgent):
    """IAD: asks about each box in the way that is expected to save most time, if any saves some.

    The time is saved against leaving its object to be drawn or clicked, and an error counts as
    time. For verification alone this is the paper's Theorem 1, with a probability that depends on
    the image's boxes and rejections so far. A review goes first, as its answers inform the rest.
    """

    def choose_question(self, image: ImageState, options: Sequence[Option]) -> Question | None:
        if not options:
            return None
        errors, missing = image.errors, image.model.missing_seconds(image.times)
        found = image.candidates.boxes
        search = image.times.search_seconds(found, image.size, len(image.boxes))
        searches = dict(zip(map(tuple, found.tolist()), search.tolist(), strict=True))
        best: dict[object, tuple[float, Option]] = {}
        for option in options:
            boxes = tuple(each.box for each in option.question.proposals)
            by_hand = missing + (searches.get(boxes[0], 0) if boxes else 0)
            worth = by_hand + errors.overlook * (errors.seconds - by_hand)
            saving = option.boxes * worth - option.seconds - option.errors * errors.seconds
            if saving >= best.get(key := boxes or id(option), (0,))[0]:
                best[key] = saving, option
        ranked = sorted(best.values(), key=lambda pair: -pair[0])
        joinable = [option for _, option in ranked if option.group is not None]
        return _joined(joinable, image.candidates) if joinable else _worth_its_switch(ranked, image)


def _joined(options: list[Option], found: Candidates) -> Question:
    """Return one question about the first option's group, with one box on each object."""
    first = options[0]
    alike = (o for o in options if (o.question.kind, o.group) == (first.question.kind, first.group))
    shown = [each for option in alike for each in option.question.proposals]
    distinct = set(map(tuple, found.boxes[found.are_distinct].tolist()))
    boxes = [each.box for each in shown]
    kept = suppress_in_one_image(np.array(boxes), NMS, np.array([b in distinct for b in boxes]))
    return replace(first.question, proposals=tuple(shown[row] for row in kept))


def _worth_its_switch(ranked: list[tuple[float, Option]], image: ImageState) -> Question | None:
    """Keep to the last kind and class. Switch only to questions that together pay for that."""

    def subject(question: Question) -> tuple[str, int | None]:
        return question.kind, question.proposal.label if question.proposals else None

    times, saved = image.times, defaultdict[tuple[str, int | None], float](float)
    for saving, option in ranked:
        saved[subject(option.question)] += saving
    kind, label = subject(image.previous) if image.previous else (None, None)
    cost = {
        each: times.action_switch_seconds * (each[0] != kind)
        + times.class_switch_seconds * (each[1] != label)
        for each in saved
    }
    paying = (o.question for _, o in ranked if saved[s := subject(o.question)] >= cost[s])
    return min(paying, key=lambda question: cost[subject(question)], default=None)


class VerifyAll(ImageAgent):
    """Verifies every candidate, by falling score, and has the rest drawn."""

    def choose_question(self, image: ImageState, options: Sequence[Option]) -> Question | None:
        scores = image.candidates.scores
        return image.question("verify", int(scores.argmax())) if len(scores) else None


class PreLabel(VerifyAll):
    """What labelling tools do: verify every pre-label."""

    def select(self, candidates: Candidates) -> Candidates:
        kept = candidates.suppressed(NMS)
        return kept.take(kept.scores >= THRESHOLD)


class ReviewAll(ImageAgent):
    """What people do in an editor: review every candidate on its image, and draw the rest."""

    def choose_question(self, image: ImageState, options: Sequence[Option]) -> Question | None:
        count = 0 if image.judged else len(image.candidates.labels)
        return image.question("review", *range(count)) if count else None


@dataclass(frozen=True)
class ReviewPreLabels(ReviewAll):
    """Reviews the boxes that have at least this score, with one box on each object."""

    threshold: float = THRESHOLD

    def select(self, candidates: Candidates) -> Candidates:
        kept = candidates.suppressed(STRICT_NMS)
        return kept.take(kept.scores >= self.threshold)
