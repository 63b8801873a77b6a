"""The file of a trained agent: its strategy's name, its arrays and plain data."""

from dataclasses import asdict, dataclass
from pathlib import Path

from iad_cli.agents.table import STRATEGIES, Method
from iad_cli.agents.trainer import Agent
from iad_cli.core.errors import IadError
from iad_cli.core.settings import validate
from iad_cli.engine.dialogs.loop import Strategy
from iad_cli.engine.dialogs.questions import Costs
from iad_cli.storage import versions
from iad_cli.storage.tensors import read_tensors, write_tensors


@dataclass(frozen=True)
class StoredAgent:
    """An agent, with the classes and the NMS threshold that it was trained with."""

    agent: Agent
    classes: list[str]
    nms: float


def write_agent(
    method: Method, agent: Strategy, classes: list[str], alpha: float, nms: float, path: Path
) -> None:
    """Write an agent that a storable `method` has trained."""
    assert isinstance(agent, Agent)
    costs = {"verify_seconds": agent.costs.verify_seconds, "draw_seconds": agent.costs.draw_seconds}
    header = {
        "strategy": method.agent_name,
        "settings": asdict(method.part),
        "classes": classes,
        "alpha": alpha,
        "nms": nms,
        "costs": costs,
    }
    write_tensors(path, agent.model.to_tensors(), versions.AGENT.stamp(header))


def read_agent(path: Path) -> StoredAgent:
    tensors, header = read_tensors(path)
    if "strategy" not in header:
        raise IadError(f"{path} is not an agent.")
    header = versions.AGENT.upgrade(path, header)
    trainer = validate(STRATEGIES.find("strategy", header["strategy"]).part, header["settings"])
    costs = Costs(header["costs"]["verify_seconds"], header["costs"]["draw_seconds"])
    return StoredAgent(trainer.load(tensors, costs), header["classes"], header["nms"])
