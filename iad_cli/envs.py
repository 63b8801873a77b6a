"""The paper's dialog as a Gymnasium environment. Importing this module registers it."""

from typing import Any, Literal

import numpy as np

try:
    import gymnasium
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "iad_cli.envs needs Gymnasium. Install the extra rl: pip install 'iad-cli[rl]'.",
        name=error.name,
    ) from error

from iad_cli.agents.fixed import VerifyAtMost
from iad_cli.agents.networks.models import Scaler
from iad_cli.agents.networks.scikit import with_one_hot
from iad_cli.config import load_settings
from iad_cli.core.arrays import Floats
from iad_cli.core.errors import IadError, require, require_choice
from iad_cli.engine.dialogs.loop import next_questions
from iad_cli.engine.dialogs.questions import DRAW
from iad_cli.engine.dialogs.series import FEATURES
from iad_cli.engine.dialogs.state import DialogState
from iad_cli.experiments.table.experiment import Experiment

_ACTIONS = VerifyAtMost(), VerifyAtMost(0)
"""For each action, the strategy that always takes it."""


class DialogEnv(gymnasium.Env[Floats, Any]):
    """Get one box for an image-class pair of VOC 2007, in as few seconds as possible.

    Action 0 verifies the next proposal, and action 1 draws the box. The reward is minus the
    seconds spent. The observation is the next proposal's five scaled features, then the one-hot
    class. See docs/gymnasium.md.

    Args:
        scenario: The detector and the drawing time, as in `iad run`.
        alpha: The IoU at which a proposal is accepted.
        split: The images of the first fold ("train"), or those of all others ("test").
        folds: The number of folds. With 10, the split is that of fold 0 in `iad run`.

    Attributes:
        pairs: The numbers of the split's pairs.
        task: The same data, annotator and folds as `iad run` has with these settings.
    """

    def __init__(
        self,
        scenario: str = "weak_fast",
        alpha: float = 0.7,
        split: Literal["train", "test"] = "train",
        folds: int = 2,
        render_mode: None = None,
    ) -> None:
        require_choice("split", split, ("train", "test"))
        settings = load_settings([f"scenario={scenario}", f"alpha={alpha}", f"folds={folds}"])
        self.task = task = Experiment(settings).task
        self.pairs = np.flatnonzero(task.learns_from(0) == (split == "train"))
        scaler = Scaler.fit(task.training_sets[0].series.features)  # the same for both splits
        self._features = scaler(task.series.features)
        self._state = DialogState.start(task.series, self.pairs[:0])

        limits, classes = abs(scaler.values).max(axis=1), len(task.classes)
        low, high = np.r_[-limits, np.zeros(classes)], np.r_[limits, np.ones(classes)]
        self.observation_space = gymnasium.spaces.Box(low.astype("f"), high.astype("f"))
        self.action_space = gymnasium.spaces.Discrete(len(_ACTIONS))

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Floats, dict[str, Any]]:
        """Start the dialog of a random pair of the split, or that of `options["pair"]`."""
        super().reset(seed=seed)
        for option in options or {}:
            require_choice("option", option, ["pair"])
        pair = options["pair"] if options else self.np_random.choice(self.pairs)
        require(np.ndim(pair) == 0 and pair in self.pairs, "pair", pair, "one of the env's pairs")
        self._pair = int(pair)
        self._state = DialogState.start(self.task.series, np.array([self._pair]))
        return self._observe(), {"pair": self._pair}

    def step(self, action: int) -> tuple[Floats, float, bool, bool, dict[str, Any]]:
        """Ask one question. If no proposal is left after it, draw the box in the same step."""
        require(self.action_space.contains(action), "action", action, "0 (verify) or 1 (draw)")
        if not len(self._state.open):
            raise IadError("No dialog is open. Call reset first.")
        seconds = self._ask(_ACTIONS[int(action)])
        if not self._state.has_proposal.all():
            seconds += self._ask(_ACTIONS[DRAW])
        return self._observe(), -seconds, not len(self._state.open), False, {"pair": self._pair}

    def _ask(self, strategy: VerifyAtMost) -> float:
        """Play one turn in the engine, and return its seconds."""
        questions = next_questions(strategy, self._state)
        answers = self.task.annotator.answer(questions)
        self._state.advance(questions, answers)
        return float(answers.seconds[0])

    def _observe(self) -> Floats:
        """Return the observation. Its features are 0 when there is no next proposal."""
        features: Floats = np.zeros((1, len(FEATURES)))
        if self._state.has_proposal.any():
            features = self._features[self._state.next_proposal]
        labels = self.task.series.labels[[self._pair]]
        return with_one_hot(features, labels, len(self.task.classes))[0]


gymnasium.register("iad/Dialog-v0", entry_point="iad_cli.envs:DialogEnv")
