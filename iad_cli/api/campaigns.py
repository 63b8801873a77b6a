"""Campaigns from Python, with no server."""

import os
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import msgspec

from iad_cli.api.campaign_options import CampaignOptions, init_campaign
from iad_cli.campaign.campaign import OpenCampaign
from iad_cli.campaign.export.export import export_campaign
from iad_cli.campaign.export.splits import parse_shares
from iad_cli.campaign.queue.replies import Reply
from iad_cli.campaign.queue.stage import OpenStage
from iad_cli.campaign.review.status import survey_status
from iad_cli.campaign.setup.stages import begin_masks, lacks_masks, prepare_masks
from iad_cli.campaign.spec.sources import parse_classes
from iad_cli.core.errors import IadError, require
from iad_cli.engine.annotations import Box
from iad_cli.experiments.settings import require_device

StrPath = str | os.PathLike[str]


class Campaign:
    """An open campaign. Get one from `create` or `open`, and close it or use it in `with`."""

    def __init__(self, folder: StrPath, learn: bool = True, device: str = "auto") -> None:
        self.folder, self._learns, self._is_closed = Path(folder), learn, False
        require_device("device", device)
        self._device = device
        self._stage = OpenStage(self.folder, device, f"{self.folder} is being served, or is open.")

    @classmethod
    def create(
        cls,
        folder: StrPath,
        *overrides: str,
        images: StrPath | None = None,
        objects: Sequence[str] | None = None,
        classes: Sequence[str] | None = None,
        masks: bool = False,
        compare: Sequence[str] = (),
        check: bool = False,
        frames: bool = False,
        learn: bool = True,
        device: str = "auto",
        **files: StrPath | None,
    ) -> Self:
        """Make a campaign as `iad campaign init` does, and open it.

        The `files` are its options `existing`, `labels`, `detections`, `controls`, `guide` and
        `boxes`.
        """
        for name in files.keys() - {
            "existing",
            "labels",
            "detections",
            "controls",
            "guide",
            "boxes",
        }:
            raise IadError(f"Campaign.create has no argument {name}.")
        require_device("device", device)
        named = [
            None if each is None else parse_classes("The list", each) for each in (objects, classes)
        ]
        paths = {name: Path(path) for name, path in files.items() if path}
        options = CampaignOptions(
            Path(images) if images else None,
            named[0],
            named[1],
            masks,
            compare=compare,
            check=check,
            frames=frames,
            **paths,
        )
        for note in init_campaign(Path(folder), options, overrides)[1]:
            warnings.warn(note, stacklevel=2)
        return cls(folder, learn, device)

    @classmethod
    def open(cls, folder: StrPath, *, learn: bool = True, device: str = "auto") -> Self:
        """Open a campaign that no server is serving. With `learn`, models are refitted as due."""
        return cls(folder, learn, device)

    def ask(self, annotator: str) -> dict[str, Any]:
        """Return an annotator's question as the route does, with its image's `path`.

        A name that is new is added.
        """
        campaign = self._campaign
        if lacks_masks(campaign):
            prepare_masks(campaign, self._device)
        if campaign.awaits_masks:
            begin_masks(campaign)
            campaign = self._campaign
        if self._learns:
            campaign.job.learn()
        number = self._number(annotator)
        question = msgspec.json.decode(msgspec.json.encode(self._stage.dispatcher.next(number)))
        if "image" in question:
            question["path"] = Path(str(campaign.job.items.images.folder), question["image"])
        return dict(question)

    def answer(
        self,
        annotator: str,
        question: dict[str, Any],
        answer: str,
        *,
        seconds: float,
        box: Sequence[float] | None = None,
        label: str | None = None,
        boxes: Sequence[dict[str, Any] | None] = (),
        placed: Sequence[bool] = (),
        data: Any = None,
    ) -> dict[str, Any]:
        """Record one of a question's `answers`, with the route's fields. Return the next one."""
        require(0 <= seconds < float("inf"), "seconds", seconds, "a number from 0 on")
        require(len(placed) in (0, 4), "placed", placed, "four flags, for x0, y0, x1, y1")
        valid = "a list of None or dictionaries with box and class"
        require(all(isinstance(each, dict | None) for each in boxes), "boxes", boxes, valid)
        kept = [None if b is None else (_corners(b.get("box")), b.get("class")) for b in boxes]
        more = {"data": data, "boxes": kept, "placed": tuple(map(bool, placed))}
        reply = Reply(answer, _corners(box), float(seconds), label, **more)
        number = self._known(annotator)
        self._stage.dispatcher.answer(number, question["id"], reply)
        return self.ask(annotator)

    def preview(self, annotator: str, question: dict[str, Any], data: Any) -> Any:
        """Return what the machine offers for a part of an answer, such as a click."""
        number = self._known(annotator)
        return self._stage.dispatcher.preview(number, question["id"], data)

    def status(self) -> dict[str, Any]:
        """Return what `iad campaign status --json` prints."""
        return survey_status(self._campaign)

    def export(
        self,
        to: StrPath,
        format: str,
        *,
        split: Sequence[float] | None = None,
        detector: bool = True,
    ) -> None:
        """Write the boxes or masks so far. What they lack comes as warnings."""
        require(not isinstance(split, str), "split", split, "numbers, such as (80, 10, 10)")
        shares = None if split is None else parse_shares(",".join(map(str, split)))
        for note in export_campaign(self._campaign, format, Path(to), shares, detector).warnings:
            warnings.warn(note, stacklevel=2)

    def close(self) -> None:
        self._stage.close()
        self._is_closed = True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    @property
    def _campaign(self) -> OpenCampaign:
        if self._is_closed:
            raise IadError(f"{self.folder} has been closed. Campaign.open opens it again.")
        self._stage.refresh()
        return self._stage.campaign

    def _known(self, name: str) -> int:
        if (number := self._campaign.store.find_annotator(name)) is None:
            raise IadError(f"{name} has not been asked a question.")
        return number

    def _number(self, name: str) -> int:
        number = self._campaign.store.annotator(self._campaign.store.enrol(name))
        assert number
        return number


def _corners(box: Sequence[float] | None) -> Box | None:
    require(box is None or len(box) == 4, "box", box, "x0, y0, x1, y1")
    return None if box is None else (box[0], box[1], box[2], box[3])
