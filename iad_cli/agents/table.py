"""The strategies by name. Other modules know a strategy by its role."""

from dataclasses import dataclass, is_dataclass
from enum import Enum, auto
from typing import Any

from iad_cli.agents.fixed import Adjust, VerifyAtMost
from iad_cli.agents.images.agent import ImageAgent
from iad_cli.agents.plus import PlusTrainer
from iad_cli.agents.prob import ProbTrainer
from iad_cli.agents.rl import RlTrainer
from iad_cli.agents.trainer import Trainer
from iad_cli.core.registry import Registry
from iad_cli.core.settings import check_declared
from iad_cli.engine.dialogs.loop import Strategy

DRAW_ALL, FIRST_ONLY, PROB, RL, AUTO = "D", "V1D", "IAD-Prob", "IAD-RL", "IAD-Auto"
"""The strategies that a table, figure, command or key refers to by name."""


class Role(Enum):
    FIXED = auto()
    """One of the paper's five fixed strategies. The best of them is every agent's baseline."""
    BASELINE = auto()
    AGENT = auto()
    AUTO_ACCEPT = auto()
    """A strategy that auto-accepts boxes. It is not ranked with those that check every box."""
    BOUND = auto()


@dataclass(frozen=True)
class Row:
    """A strategy's entry in the table, before its settings are applied.

    Attributes:
        part: A `Strategy` or a `Trainer`, or the class of one.
        keys: The config section for `part`'s dataclass fields. Default: the strategy's name.
        in_score_order: Whether the paper's lower bound holds for it.
        note: A sentence for the reports that include the strategy.
    """

    part: Any
    role: Role = Role.AGENT
    keys: str | None = None
    in_score_order: bool = False
    note: str = ""

    @property
    def has_keys(self) -> bool:
        return isinstance(self.part, type) and is_dataclass(self.part)


VALID = "an object with a method choose and no fit, or a subclass of iad_cli.extend.Trainer"


def is_strategy(part: object) -> bool:
    """Return whether an object or class is `VALID`. Only a `Trainer`'s `fit` is ever called."""
    kind = part if isinstance(part, type) else type(part)
    return issubclass(kind, Trainer | ImageAgent) or (
        issubclass(kind, Strategy) and not hasattr(kind, "fit")
    )


def _adopt(plugin: Any) -> Row:
    if not is_strategy(plugin):
        raise TypeError(f"it must be {VALID} or ImageAgent.")
    row = Row(plugin)
    if row.has_keys:
        check_declared(plugin)
    return Row(plugin()) if isinstance(plugin, type) and not row.has_keys else row


STRATEGIES: Registry[Row] = Registry(
    "iad.strategies",
    {
        DRAW_ALL: Row(VerifyAtMost(0), Role.FIXED),
        FIRST_ONLY: Row(VerifyAtMost(1), Role.FIXED),
        "V2D": Row(VerifyAtMost(2), Role.FIXED),
        "V3D": Row(VerifyAtMost(3), Role.FIXED),
        "V*D": Row(VerifyAtMost(), Role.FIXED),
        "Adjust": Row(
            Adjust(),
            Role.BASELINE,
            note="Adjust looks at the top box and accepts or edits it. Editing takes as long as"
            " drawing, unless annotator.adjust_seconds is set.",
        ),
        PROB: Row(ProbTrainer, keys="prob", in_score_order=True),
        RL: Row(RlTrainer, keys="rl", in_score_order=True),
        "IAD-Plus": Row(PlusTrainer, keys="plus"),
        AUTO: Row(
            PlusTrainer,
            Role.AUTO_ACCEPT,
            keys="plus",
            note="IAD-Auto auto-accepts boxes, and certifies only the share that is correct.",
        ),
    },
    _adopt,
)

FIXED = tuple(name for name, row in STRATEGIES.built_in.items() if row.role is Role.FIXED)


@dataclass(frozen=True)
class Method:
    """A named strategy with its settings, ready to run or to train.

    Attributes:
        part: A `Strategy` or a `Trainer`. For a bound, the bound's class.
        agent_name: The name that its agents are stored under. IAD-Auto uses IAD-Plus's.
        precision: If set, boxes are auto-accepted when an audit certifies this precision.
    """

    name: str
    part: Any
    role: Role = Role.AGENT
    agent_name: str = ""
    precision: float | None = None

    @property
    def learns(self) -> bool:
        return isinstance(self.part, Trainer)

    @property
    def is_storable(self) -> bool:
        return self.learns and bool(self.agent_name) and self.part.is_storable
