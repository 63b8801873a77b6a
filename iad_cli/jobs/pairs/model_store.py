"""What a job on pairs has learnt, and its files, which are made again if they are lost."""

from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np

from iad_cli.agents.agent_file import read_agent
from iad_cli.core.errors import IadError
from iad_cli.core.records import Proposals
from iad_cli.engine.dialogs.answered import AnsweredProposals
from iad_cli.engine.dialogs.loop import Strategy
from iad_cli.engine.dialogs.questions import Costs
from iad_cli.engine.log import AuditPlan
from iad_cli.storage import versions
from iad_cli.storage.tensors import (
    Tensors,
    read_tensors,
    with_prefix,
    without_prefix,
    write_tensors,
)

MODEL, AGENT = "learnt.safetensors", "agent.safetensors"


@dataclass(frozen=True)
class PairModel:
    """The proposals and the agent once `stage` batches are done. Before any proposal it is -1.

    Attributes:
        costs: The times that the agent plans by.
        agent: The fitted strategy, if it can be stored.
        answered: What a strategy that cannot be stored is fitted on.
        audit: IAD-Auto's audit for the next batch.
        removal: The last removal of work that has been forgotten.
    """

    stage: int
    proposals: Proposals
    costs: Costs | None = None
    agent: Strategy | None = None
    answered: AnsweredProposals | None = None
    audit: AuditPlan | None = None
    removal: int = 0


def pack_proposals(proposals: Proposals) -> Tensors:
    return with_prefix("proposals", vars(proposals))


def unpack_proposals(tensors: Tensors, pairs: int) -> Proposals:
    """Return the proposals for this many pairs. Those that the job has gained since have none."""
    stored = without_prefix("proposals", tensors)
    offsets = np.pad(stored["offsets"], (0, pairs + 1 - len(stored["offsets"])), "edge")
    return Proposals(offsets, stored["boxes"], stored["scores"])


def write_model(model: PairModel, folder: Path) -> None:
    """Write the model. The agent's own file must have been written first."""
    answered = with_prefix("answered", model.answered.to_tensors() if model.answered else {})
    header = {
        "stage": model.stage,
        "costs": model.costs and [model.costs.verify_seconds, model.costs.draw_seconds],
        "has_agent": model.agent is not None,
        "audit": msgspec.to_builtins(model.audit),
        "removal": model.removal,
    }
    tensors = pack_proposals(model.proposals) | answered
    write_tensors(folder / MODEL, tensors, versions.PAIR_MODEL.stamp(header))


def read_model(folder: Path, pairs: int) -> PairModel | None:
    try:
        tensors, header = read_tensors(folder / MODEL)
        header = versions.PAIR_MODEL.upgrade(folder / MODEL, {"format_version": 1} | header)
        is_expected = header["has_agent"] or (folder / AGENT).exists()
        agent = read_agent(folder / AGENT).agent if is_expected else None
    except IadError:
        return None
    answered = without_prefix("answered", tensors)
    return PairModel(
        header["stage"],
        unpack_proposals(tensors, pairs),
        header["costs"] and Costs(*header["costs"]),
        agent,
        AnsweredProposals.from_tensors(answered) if answered else None,
        msgspec.convert(header["audit"], AuditPlan | None),
        header["removal"],
    )
