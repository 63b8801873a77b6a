"""An adapter that lets a strategy for image-class pairs work on whole images."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from iad_cli.agents.fixed import VerifyAtMost
from iad_cli.agents.images.agent import ImageAgent
from iad_cli.agents.images.outcomes import CandidateOutcomes
from iad_cli.agents.trainer import Trainer
from iad_cli.core.arrays import Floats, Ints, offsets_from_owners
from iad_cli.core.records import Proposals
from iad_cli.engine.candidates import Candidates
from iad_cli.engine.dialogs.answered import ASKED, UNKNOWN, AnsweredProposals
from iad_cli.engine.dialogs.loop import Strategy, next_questions
from iad_cli.engine.dialogs.questions import DRAW, Costs
from iad_cli.engine.dialogs.series import Series, series_of_rows
from iad_cli.engine.dialogs.state import DialogState
from iad_cli.engine.image_state import ImageState
from iad_cli.engine.question import Option, Question
from iad_cli.storage.tensors import Tensors


class ByClass(ImageAgent):
    """Holds one dialog for each class of an image, and starts it again after each box.

    Drawing begins when the strategy would draw for every class. A `Trainer` is fitted in `load`,
    and until then one box is verified.
    """

    def __init__(self, part: Strategy | Trainer, costs: Costs, seed: int) -> None:
        self._part, self._costs, self._seed = part, costs, seed
        self._strategy = VerifyAtMost(1) if isinstance(part, Trainer) else part

    def choose_question(self, image: ImageState, options: Sequence[Option]) -> Question | None:
        if not len(image.candidates.labels):
            return None
        series, order = _series(image.candidates, image.size)
        state = DialogState.start(series)
        for each in image.judged:
            same = series.labels == each.label
            state.shown[same] = 0 if each.is_kept else state.shown[same] + 1
        asked = next_questions(self._strategy, state)
        chosen = order[asked.proposal[asked.action != DRAW]]
        return image.question("verify", int(chosen.min())) if len(chosen) else None

    def fit(self, images: Sequence[ImageState], generator: np.random.Generator) -> Tensors:
        parts = [self._answers(image) for image in images if len(image.proposed.labels)]
        is_needed = parts and isinstance(self._part, Trainer)
        return AnsweredProposals.join(parts).to_tensors() if is_needed else {}

    def load(self, arrays: Tensors) -> None:
        if arrays and isinstance(self._part, Trainer):
            answered = AnsweredProposals.from_tensors(arrays)
            generator = self._part.stream.generator(self._seed)
            self._strategy = self._part.fit_copy(answered, self._costs, generator)

    def _answers(self, image: ImageState) -> AnsweredProposals:
        series, order = _series(image.proposed, image.size)
        outcomes = CandidateOutcomes.of(image)
        accepted, (_, is_known) = outcomes.fits, outcomes.context(image)
        answers = (accepted & is_known)[order], np.where(is_known[order], ASKED, UNKNOWN)
        unknown = np.full(len(order), np.nan), np.full(len(order), -1)
        images = np.full(len(series.labels), image.state.item)
        return AnsweredProposals(series, images, *answers, *unknown)


def _series(found: Candidates, size: Floats) -> tuple[Series, Ints]:
    """Return a series with a dialog for each class, and the candidate behind each proposal."""
    order = np.lexsort((-found.scores, found.labels))
    labels, dialog = np.unique(found.labels, return_inverse=True)
    proposals = Proposals(offsets_from_owners(dialog, 0), found.boxes[order], found.scores[order])
    sizes = np.tile(size, (len(labels), 1))
    return series_of_rows(proposals, np.arange(len(order)), sizes, labels), order


def as_image_agent(part: Any, costs: Costs, seed: int) -> ImageAgent:
    """Return an agent, a strategy or a trainer, or the class of one, as an agent for images."""
    part = part() if isinstance(part, type) else part
    return part if isinstance(part, ImageAgent) else ByClass(part, costs, seed)
