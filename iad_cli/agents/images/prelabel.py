"""Pre-labelling, as labelling tools do it: verify what scores well, and draw the rest."""

from dataclasses import dataclass

from iad_cli.engine.candidates import Candidates
from iad_cli.engine.dialogs.image_state import ImageState
from iad_cli.engine.dialogs.questions import Questions

NMS, THRESHOLD = 0.5, 0.5


@dataclass(frozen=True)
class PreLabel:
    threshold: float = THRESHOLD

    def select(self, candidates: Candidates) -> Candidates:
        """Return the candidates that are to be verified."""
        kept = candidates.suppressed(NMS)
        return kept.take(kept.scores >= self.threshold)

    def wants_one_batch(self, images: int) -> bool:
        return False

    def strategy_for(self, state: ImageState, number: int, share: float) -> "PreLabel":
        """Return the same rule for every batch."""
        return self

    def observe(self, strategy: object, state: ImageState) -> None:
        """Learn nothing from a batch."""

    def choose(self, state: ImageState) -> Questions:
        return state.verify_best_or_draw(state.candidates.scores[state.remaining] - self.threshold)
