"""The interface of an agent for whole images, our agent, and the pre-labelling baseline."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from iad_cli.engine.candidates import Candidates
from iad_cli.engine.image_state import ImageState
from iad_cli.engine.question import Option, Question
from iad_cli.storage.tensors import Tensors

PRE_LABEL_NMS = 0.5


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
    """IAD: asks the question that is expected to save most time against drawing, if any saves some.

    For verification this is the paper's Theorem 1, with a probability that depends on the image's
    boxes and rejections so far.
    """

    def choose_question(self, image: ImageState, options: Sequence[Option]) -> Question | None:
        def saving(option: Option) -> float:
            return option.boxes * image.times.draw_seconds - option.seconds

        best = max(options, key=saving, default=None)
        return best.question if best and saving(best) >= 0 else None


@dataclass(frozen=True)
class PreLabel(ImageAgent):
    """What labelling tools do: verify every box from some score on, and draw the rest."""

    threshold: float = 0.5

    def select(self, candidates: Candidates) -> Candidates:
        kept = candidates.suppressed(PRE_LABEL_NMS)
        return kept.take(kept.scores >= self.threshold)

    def choose_question(self, image: ImageState, options: Sequence[Option]) -> Question | None:
        scores = image.candidates.scores
        return image.question("verify", int(scores.argmax())) if len(scores) else None
