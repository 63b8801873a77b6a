"""What an every-object job has learnt. In a campaign, files carry it from learner to server.

All of those files are made again if they are lost.
"""

from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from iad_cli.core.arrays import Floats, Ints
from iad_cli.core.errors import IadError
from iad_cli.engine.candidates import Candidates
from iad_cli.engine.log import AuditPlan, CheckPlan, ImageAuditPlan
from iad_cli.storage import versions
from iad_cli.storage.files import FileWatch
from iad_cli.storage.tensors import (
    Tensors,
    read_tensors,
    with_prefix,
    without_prefix,
    write_tensors,
)

MODEL, DISAGREEMENT, CANDIDATES = "plan.safetensors", "disagreement.safetensors", "candidates"
_HEADER = "images", "boxes", "audit", "removal", "ended_at", "curve", "forecasts", "validated"
_PLANS: dict[str, Any] = {"image_audit": ImageAuditPlan, "check": CheckPlan}
_COLUMNS = [each.name.replace("probability", "chance") for each in fields(Candidates)]
"""The stored names of the columns of `Candidates`."""


@dataclass(frozen=True)
class ObjectModel:
    """What the learner has fitted and decided so far.

    Attributes:
        probability: The probability model's arrays, once it has learnt.
        agent: The arrays that the agent has fitted.
        first: The images that go before the others.
        images: How many images the detector has learnt from.
        boxes: How many boxes they had.
        audit: An audit for images that nobody has begun.
        removal: The last removal of work that the detector has forgotten.
        ended_at: The log's entry at which the job was done and nothing was left to learn.
        curve: By batch, the hours at its end, and the detector's precision and recall on it.
        forecasts: The hours at each forecast, its total hours, and their interval's ends.
        to_label: The images that the detector is labelling for an audit.
        image_audit: The audit of those images.
        check: The next round of the check of existing labels.
        validated: How many boxes their images had when they were last cross-validated.
    """

    probability: Tensors = field(default_factory=dict)
    agent: Tensors = field(default_factory=dict)
    first: Ints = field(default_factory=lambda: np.zeros(0, dtype=int))
    images: int = 0
    boxes: int = 0
    audit: AuditPlan | None = None
    removal: int = 0
    ended_at: int | None = None
    curve: dict[str, list[float]] = field(default_factory=dict)
    forecasts: list[list[float]] = field(default_factory=list)
    to_label: Ints = field(default_factory=lambda: np.zeros(0, dtype=int))
    image_audit: ImageAuditPlan | None = None
    check: CheckPlan | None = None
    validated: int = 0


class ModelStore:
    """Holds the model and each image's candidates: in a `folder`, or else in memory.

    Attributes:
        disagreement: How much the detector disagrees with each annotation, by id, or NaN.
    """

    def __init__(self, folder: Path | None = None) -> None:
        self.folder, self.model = folder, ObjectModel()
        self.disagreement: Floats = np.zeros(0, np.float32)
        self._candidates: dict[int, Candidates] = {}
        self._watches = [FileWatch(folder / name) for name in (MODEL, DISAGREEMENT) if folder]
        self._read()

    def reload(self) -> None:
        if [watch for watch in self._watches if watch.has_changed()]:
            self._read()

    def update(self, **changes: Any) -> None:
        self.model = model = replace(self.model, **changes)
        if self.folder is None:
            return
        header = {name: msgspec.to_builtins(getattr(model, name)) for name in _HEADER}
        arrays = with_prefix("probability", model.probability) | with_prefix("agent", model.agent)
        for name in _PLANS:
            arrays[name] = np.frombuffer(msgspec.msgpack.encode(getattr(model, name)), np.uint8)
        self._write(MODEL, arrays | {"first": model.first, "to_label": model.to_label}, header)

    def save_disagreement(self) -> None:
        self._write(DISAGREEMENT, {"disagreement": self.disagreement}, {})

    def candidates(self, image: int) -> Candidates | None:
        if self.folder is None:
            return self._candidates.get(image)
        try:
            arrays, header = read_tensors(path := self._file(image))
            versions.CANDIDATES.upgrade(path, header)
        except (IadError, OSError):
            return None
        return Candidates(*(arrays[name] for name in _COLUMNS))

    def put_candidates(self, image: int, found: Candidates) -> None:
        if self.folder is None:
            self._candidates[image] = found
        else:
            arrays = dict(zip(_COLUMNS, vars(found).values(), strict=True))
            write_tensors(self._file(image), arrays, versions.CANDIDATES.stamp({}))

    def drop_candidates(self, image: int) -> None:
        self._candidates.pop(image, None)
        if self.folder:
            self._file(image).unlink(missing_ok=True)

    def _file(self, image: int) -> Path:
        assert self.folder
        return self.folder / CANDIDATES / f"{image}.safetensors"

    def _write(self, name: str, arrays: Tensors, header: dict[str, Any]) -> None:
        if self.folder:
            write_tensors(self.folder / name, arrays, versions.OBJECT_MODEL.stamp(header))

    def _read(self) -> None:
        if self.folder is None:
            return
        with suppress(IadError, OSError):
            self.disagreement = read_tensors(self.folder / DISAGREEMENT)[0]["disagreement"]
        with suppress(IadError, OSError):
            arrays, header = read_tensors(self.folder / MODEL)
            header = versions.OBJECT_MODEL.upgrade(self.folder / MODEL, header)
            header["audit"] = msgspec.convert(header["audit"], AuditPlan | None)
            probability, agent = (without_prefix(name, arrays) for name in ("probability", "agent"))
            known = {name: header[name] for name in _HEADER if name in header}
            known |= {name: arrays[name] for name in ("first", "to_label") if name in arrays}
            for name in _PLANS.keys() & arrays.keys():
                known[name] = msgspec.msgpack.decode(arrays[name].data, type=_PLANS[name] | None)
            self.model = ObjectModel(probability, agent, **known)
