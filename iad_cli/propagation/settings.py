"""The settings of the tree, the search, the budget and the audit."""

from dataclasses import dataclass
from math import inf

from iad_cli.core.errors import require, require_choice

FEATURES = ("weighted-score", "weighted", "backbone", "random")
ORDERS = ("best", "breadth", "depth", "flat")
MAX_EXACT = 30_000


@dataclass
class TreeSettings:
    features: str = FEATURES[0]
    exact_limit: int = 5000
    """A class with more masks than this is clustered in two steps."""

    def __post_init__(self) -> None:
        require_choice("tree.features", self.features, FEATURES)
        limit = self.exact_limit
        require(10 <= limit <= MAX_EXACT, "tree.exact_limit", limit, f"from 10 to {MAX_EXACT}")


@dataclass
class SearchSettings:
    n_s: int | None = 15
    """How many members of a cluster are verified. Unset: all."""
    k_a: float = 0.85
    """This share of yeses accepts a cluster, and this share of noes rejects it."""
    k_pa: float = 0.7
    """A cluster with a lower mean score is split without a question."""
    order: str = "best"
    flat_size: int = 60
    """The flat order verifies the largest clusters of at most this size, and splits none."""
    min_size: int = 1
    """Smaller clusters are skipped."""
    keep_no: bool = False
    """Whether an accepted cluster keeps its members that were answered no."""
    round_clusters: int | None = None
    """A round asks about so many clusters of each class. Unset: one cluster in all."""
    rounds: int | None = None

    def __post_init__(self) -> None:
        require(0.5 < self.k_a <= 1, "search.k_a", self.k_a, "above 0.5 and at most 1")
        require(0 <= self.k_pa <= 1, "search.k_pa", self.k_pa, "from 0 to 1")
        require_choice("search.order", self.order, ORDERS)
        for key in ("n_s", "flat_size", "min_size", "round_clusters", "rounds"):
            value = getattr(self, key)
            require(value is None or value >= 1, f"search.{key}", value, "1 or more")


@dataclass
class BudgetSettings:
    """The tighter of the two holds."""

    questions: int | None = None
    hours: float | None = None

    def __post_init__(self) -> None:
        for key, value in vars(self).items():
            require(value is None or 0 <= value < inf, f"budget.{key}", value, "0 or more")


@dataclass
class AuditSettings:
    size: int = 100
    confidence: float = 0.95

    def __post_init__(self) -> None:
        require(self.size >= 0, "audit.size", self.size, "0 or more")
        require(0 < self.confidence < 1, "audit.confidence", self.confidence, "between 0 and 1")
