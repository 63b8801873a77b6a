"""The files through which the learning process hands its results to the server.

All of them are made again if they are lost.
"""

from dataclasses import dataclass, field
from pathlib import Path

import msgspec
import numpy as np

from iad_cli.campaign.events import Audit
from iad_cli.core.arrays import Floats, Ints
from iad_cli.core.errors import IadError
from iad_cli.engine.candidates import Candidates
from iad_cli.storage import versions
from iad_cli.storage.tensors import read_tensors, write_tensors

PLAN, DOUBTS, CANDIDATES = "plan.safetensors", "doubts.safetensors", "candidates"
_HEADER = ("images", "boxes", "audit", "removal", "ended_at")
"""A plan's other fields are stored under these names."""


@dataclass(frozen=True)
class Plan:
    """This is what the server plays by.

    Attributes:
        weights: These are the agent's. There are none before it has learnt.
        first: These images go before the others.
        images: The detector has learnt from so many.
        boxes: They had so many boxes.
        audit: This is proposed for images that nobody has begun.
        removal: The detector knows nothing of the work that this step of the owner's took out.
        ended_at: The job was done, and nothing was left to learn, at this row of the log.
    """

    weights: Floats = field(default_factory=lambda: np.zeros(0))
    first: Ints = field(default_factory=lambda: np.zeros(0, dtype=int))
    images: int = 0
    boxes: int = 0
    audit: Audit | None = None
    removal: int = 0
    ended_at: int | None = None


def write_plan(plan: Plan, folder: Path) -> None:
    header = {name: msgspec.to_builtins(getattr(plan, name)) for name in _HEADER}
    tensors = {"weights": plan.weights, "first": plan.first}
    write_tensors(folder / PLAN, tensors, versions.LIVE_PLAN.stamp(header))


def read_plan(folder: Path) -> Plan:
    try:
        tensors, header = read_tensors(folder / PLAN)
        header = versions.LIVE_PLAN.upgrade(folder / PLAN, header)
    except (IadError, OSError):
        return Plan()
    header["audit"] = msgspec.convert(header["audit"], Audit | None)
    return Plan(tensors["weights"], tensors["first"], **{name: header[name] for name in _HEADER})


@dataclass
class Doubts:
    """This is how much the detector disagrees with finished images, from 0 to 1, or NaN.

    Attributes:
        boxes: There is one for each row of the log, and so for the box that it gave.
        images: (I,) is the score of the likeliest object that each image has no box on.
    """

    boxes: Floats
    images: Floats

    def grow(self, rows: int, images: int) -> None:
        for name, size in (("boxes", rows + 1), ("images", images)):
            known = getattr(self, name)
            setattr(
                self, name, np.pad(known, (0, max(size - len(known), 0)), constant_values=np.nan)
            )


def write_doubts(doubts: Doubts, folder: Path) -> None:
    write_tensors(folder / DOUBTS, vars(doubts), versions.LIVE_PLAN.stamp({}))


def read_doubts(folder: Path) -> Doubts:
    try:
        tensors, header = read_tensors(folder / DOUBTS)
        versions.LIVE_PLAN.upgrade(folder / DOUBTS, header)
    except (IadError, OSError):
        return Doubts(*np.zeros((2, 0), np.float32))
    return Doubts(**tensors)


def candidates_file(folder: Path, image: int) -> Path:
    return folder / CANDIDATES / f"{image}.safetensors"


def write_candidates(candidates: Candidates, folder: Path, image: int) -> None:
    write_tensors(candidates_file(folder, image), vars(candidates), versions.CANDIDATES.stamp({}))


def read_candidates(folder: Path, image: int) -> Candidates | None:
    try:
        tensors, header = read_tensors(path := candidates_file(folder, image))
        versions.CANDIDATES.upgrade(path, header)
    except (IadError, OSError):
        return None
    return Candidates(**tensors)
