"""The agents' settings."""

from dataclasses import dataclass, field
from itertools import pairwise

from iad_cli.core.errors import require, require_choice

CLASSIFIERS = ("mlp", "logistic", "forest")


@dataclass
class DescentSettings:
    steps: int = 300
    batch_size: int = 128
    learning_rate: float = 0.02
    l2: float = 20.0
    """The penalty on the weights, against the loss summed over the training proposals."""

    def check(self, section: str) -> None:
        rate = self.learning_rate
        require(0 < rate <= 1, f"{section}.learning_rate", rate, "above 0 and at most 1")
        for key in ("steps", "batch_size"):
            require(getattr(self, key) > 0, f"{section}.{key}", getattr(self, key), "above 0")
        require(self.l2 >= 0, f"{section}.l2", self.l2, "0 or more")


@dataclass
class ProbSettings(DescentSettings):
    classifier: str = "mlp"
    sort: bool = False
    """Verify by falling probability, as in Algorithm 1, instead of by falling score."""
    layers: list[int] = field(default_factory=lambda: [2, 3, 5])
    units: list[int] = field(default_factory=lambda: [5, 20, 50])
    """Cross-validation chooses among every `layers` by `units`."""
    cv_folds: int = 3

    def __post_init__(self) -> None:
        require_choice("prob.classifier", self.classifier, CLASSIFIERS)
        for key in ("layers", "units"):
            sizes = getattr(self, key)
            require(sizes and min(sizes) > 0, f"prob.{key}", sizes, "a list of sizes above 0")
        self.check("prob")
        require(self.cv_folds >= 2, "prob.cv_folds", self.cv_folds, "2 or more")


@dataclass
class PlusSettings(DescentSettings):
    steps: int = 1000
    batch_size: int = 256
    l2: float = 10.0
    units: int = 32
    softness: float = 0.06
    """A training target is sigmoid((IoU - alpha) / softness)."""
    refit_at: list[float] = field(default_factory=lambda: [0.1, 0.25, 0.5])
    """When these shares of a job are done, train again with the answers so far."""

    def __post_init__(self) -> None:
        self.check("plus")
        for key in ("units", "softness"):
            require(getattr(self, key) > 0, f"plus.{key}", getattr(self, key), "above 0")
        rising = all(a < b for a, b in pairwise([0, *self.refit_at, 1]))
        require(rising, "plus.refit_at", self.refit_at, "rising shares above 0 and below 1")


@dataclass
class AutoSettings:
    precision: float | None = None
    """The share of correct boxes to certify among those accepted unasked. Unset: no IAD-Auto."""

    def __post_init__(self) -> None:
        valid = self.precision is None or 0 < self.precision < 1
        require(valid, "auto_accept.precision", self.precision, "above 0 and below 1, such as 0.95")


@dataclass
class RlSettings:
    layers: int = 2
    units: int = 30
    epsilon: float = 0.2
    """The share of actions that are taken at random while learning."""
    batch_size: int = 64
    learning_rate: float = 0.0005
    episodes: int = 10
    updates: int = 30
    """An iteration plays `episodes` dialogs, then takes `updates` steps of gradient descent."""
    start_depth: int = 5
    """A training dialog starts at any of its series' first so many proposals. Otherwise the later
    ones, where the choice is closest, would seldom be met."""
    min_iterations: int = 500
    """Validation starts here. On its few images, a half-trained network often wins by luck."""
    max_iterations: int = 1000
    patience: int = 100
    """Stop when this many iterations brought no faster validation dialogs."""
    validation: float = 0.25
    """The share of the training images that is held out for early stopping."""
    l2: float = 3.0
    """The penalty on the weights, against the squared error summed over the training pairs."""
    replay_size: int = 50_000

    def __post_init__(self) -> None:
        for key, value in vars(self).items():
            require(value > 0 or (key, value) == ("l2", 0), f"rl.{key}", value, "above 0")
        for key in ("epsilon", "learning_rate"):
            require(getattr(self, key) <= 1, f"rl.{key}", getattr(self, key), "at most 1")
        require(self.validation < 1, "rl.validation", self.validation, "below 1")
        require(
            self.max_iterations >= self.min_iterations,
            "rl.max_iterations",
            self.max_iterations,
            f"at least rl.min_iterations, which is {self.min_iterations}",
        )
