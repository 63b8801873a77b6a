"""What a campaign has learnt. The learning process writes it, and the server takes it up."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import msgspec
import numpy as np

from iad_cli.agents.agent_file import read_agent
from iad_cli.campaign.events import Audit
from iad_cli.campaign.settings import BoxCampaignSettings
from iad_cli.core.errors import IadError
from iad_cli.core.records import Proposals
from iad_cli.engine.dialogs.answered import AnsweredProposals
from iad_cli.engine.dialogs.loop import Strategy
from iad_cli.engine.dialogs.questions import Costs
from iad_cli.storage import versions
from iad_cli.storage.tensors import (
    Tensors,
    read_tensors,
    with_prefix,
    without_prefix,
    write_tensors,
)

LEARNT, AGENT = "learnt.safetensors", "agent.safetensors"
"""Both files are made again if they are lost."""
_PROPOSALS = ("proposals.offsets", "proposals.boxes", "proposals.scores")


@dataclass(frozen=True)
class Learnt:
    """This is what a campaign plays by, once `stage` batches are done.

    Attributes:
        agent: This is the stored agent, if the strategy has one.
        answered: A trainer whose strategies cannot be stored is fitted on these by the server.
        costs: These were the measured times then.
        audit: IAD-Auto proposes this for the next batch.
        removal: It knows nothing of the work that this step of the owner's took out.
    """

    settings: BoxCampaignSettings
    stage: int
    proposals: Proposals
    costs: Costs
    agent: Strategy | None = None
    answered: AnsweredProposals | None = None
    audit: Audit | None = None
    removal: int = 0

    @cached_property
    def strategy(self) -> Strategy | None:
        """Return the strategy, or None if it learns and has had nothing to learn from."""
        method = self.settings.strategy()
        if not method.learns:
            return method.part
        if self.answered is None:
            return self.agent
        generator = method.part.stream.generator(self.settings.seed)
        return method.part.fit_copy(self.answered, self.costs, generator)


def pack_proposals(proposals: Proposals) -> Tensors:
    columns = proposals.offsets, proposals.boxes, proposals.scores
    return dict(zip(_PROPOSALS, columns, strict=True))


def unpack_proposals(tensors: Tensors, pairs: int) -> Proposals:
    """Return the proposals for so many pairs. Those that the job has gained since have none."""
    offsets, boxes, scores = (tensors[name] for name in _PROPOSALS)
    return Proposals(np.pad(offsets, (0, pairs + 1 - len(offsets)), "edge"), boxes, scores)


def write_learnt(learnt: Learnt, folder: Path) -> None:
    """The agent's own file must have been written first."""
    answered = with_prefix("answered", learnt.answered.to_tensors() if learnt.answered else {})
    header = {
        "stage": learnt.stage,
        "costs": [learnt.costs.verify_seconds, learnt.costs.draw_seconds],
        "has_agent": learnt.agent is not None,
        "audit": msgspec.to_builtins(learnt.audit),
        "removal": learnt.removal,
    }
    tensors = pack_proposals(learnt.proposals) | answered
    write_tensors(folder / LEARNT, tensors, versions.LEARNT.stamp(header))


def read_learnt(settings: BoxCampaignSettings, folder: Path, pairs: int) -> Learnt | None:
    try:
        tensors, header = read_tensors(folder / LEARNT)
        header = versions.LEARNT.upgrade(folder / LEARNT, {"format_version": 1} | header)
        is_expected = header["has_agent"] or (folder / AGENT).exists()
        agent = read_agent(folder / AGENT).agent if is_expected else None
    except IadError:
        return None
    answered = without_prefix("answered", tensors)
    return Learnt(
        settings,
        header["stage"],
        unpack_proposals(tensors, pairs),
        Costs(*header["costs"]) if header["costs"] else settings.costs,
        agent,
        AnsweredProposals.from_tensors(answered) if answered else None,
        msgspec.convert(header["audit"], Audit | None),
        header["removal"],
    )
