"""Settings of the tree, the search, the budget and the audit."""

from dataclasses import dataclass
from typing import Annotated, Literal, get_args

from annotated_types import Interval

from iad_cli.core.settings import Count, Natural, NonNegative, OpenShare, Positive, Share

Features = Literal["weighted-score", "weighted", "backbone", "random"]
Order = Literal["best", "breadth", "depth", "flat"]
FEATURES, ORDERS = get_args(Features), get_args(Order)


@dataclass
class TreeSettings:
    features: Features = "weighted-score"
    exact_limit: Annotated[int, Interval(ge=10, le=30_000)] = 5000
    """A class with more masks than this is clustered in two steps."""


@dataclass
class SearchSettings:
    n_s: Count | None = 15
    """How many members of a cluster are verified. If unset, all are."""
    k_a: Annotated[float, Interval(gt=0.5, le=1)] = 0.85
    """The share of equal answers that accepts or rejects a cluster."""
    k_pa: Share = 0.7
    """A cluster with a lower mean score is split without a question."""
    order: Order = "best"
    flat_size: Count = 60
    """The flat order verifies the largest clusters of at most this size, and splits none."""
    min_size: Count = 1
    """Smaller clusters are skipped."""
    keep_no: bool = False
    """If true, an accepted cluster keeps its members that were answered no."""
    round_clusters: Count | None = None
    """The clusters of each class in a round. If unset, a round has a single cluster."""
    rounds: Count | None = None


@dataclass
class BudgetSettings:
    """The tighter of the two limits holds."""

    questions: Natural | None = None
    hours: NonNegative | None = None


@dataclass
class AuditSettings:
    size: Natural = 100
    confidence: OpenShare = 0.95


@dataclass
class CertifySettings:
    precision: OpenShare | None = None
    """With this set, the method `certified` bounds the precision of all that it delivers."""
    thrift: Positive = 0.75
    """The further correct masks that a question must promise. Verifying gives at most 1."""
    verify_rest: bool = False
    """If true, the masks that are left then are verified one by one."""
