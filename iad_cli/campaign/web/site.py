"""A served campaign: the app of its current stage, and the work that goes on beside it."""

import asyncio
import socket
from collections.abc import Collection
from contextlib import ExitStack, suppress
from importlib import import_module
from pathlib import Path
from typing import Self

import uvicorn
from starlette.types import Receive, Scope, Send

from iad_cli.campaign.campaign import OpenCampaign
from iad_cli.campaign.images.mask_editor import MaskEditor
from iad_cli.campaign.learning.supervisor import Supervisor
from iad_cli.campaign.queue.stage import OpenStage
from iad_cli.campaign.setup.stages import begin_masks
from iad_cli.campaign.web.app import make_app
from iad_cli.core.errors import IadError
from iad_cli.storage.staging import remove_abandoned

TIDY_SECONDS = 0.5


class Site:
    """An ASGI app, which holds its campaign while it is used in `with`.

    Unless it `learns`, it starts no learning process, and loads no model ahead.
    """

    def __init__(
        self, folder: Path, hosts: Collection[str], exposed: bool, device: str, learns: bool = True
    ) -> None:
        self.folder, self.device, self.learns = folder, device, learns
        self._hosts, self._exposed = hosts, exposed

    def __enter__(self) -> Self:
        self._stage = OpenStage(self.folder, self.device, f"{self.folder} is being served already.")
        with ExitStack() as stack:
            stack.callback(self._stage.close)
            self._make_app()
            stack.pop_all()
        return self

    def __exit__(self, *error: object) -> None:
        self._stage.close()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self._refresh()
        await self._app(scope, receive, send)

    def make_server(self) -> uvicorn.Server:
        config = uvicorn.Config(
            self, log_level="warning", ws="none", lifespan="off", timeout_graceful_shutdown=3
        )
        return uvicorn.Server(config)

    async def run(self, server: uvicorn.Server, listener: socket.socket) -> None:
        """Serve until the `server` is told to exit."""
        async with asyncio.TaskGroup() as group:
            chores = group.create_task(self._work_through_stages())
            await server.serve([listener])
            chores.cancel()

    @property
    def campaign(self) -> OpenCampaign:
        return self._stage.campaign

    def _make_app(self) -> None:
        campaign = self.campaign
        remove_abandoned(campaign.folder)
        self._editor = editor = MaskEditor.of(campaign, self._stage.watch.decoder, self.device)
        self._app = make_app(self._stage.dispatcher, editor, self._hosts, self._exposed)
        if self.learns and (editor or campaign.spec.mask_settings):
            # Not in the thread that loads it, as SciPy fails on a half-imported PyTorch.
            import_module("iad_cli.detectors.masks.sam")

    def _refresh(self) -> None:
        with suppress(IadError, OSError):  # a request then says what is wrong
            if self._stage.refresh():
                self._make_app()

    async def _work_through_stages(self) -> None:
        while True:
            campaign, watch = self.campaign, self._stage.watch
            chores = [watch.run(), watch.find_copies()]
            if self.learns:
                chores.append(Supervisor(campaign, self.device).run())
            if self.learns and self._editor and self._editor.is_for_annotators:
                chores.append(asyncio.to_thread(self._editor.load_ahead))
            tasks = [asyncio.create_task(chore) for chore in chores]
            try:
                while self.campaign is campaign:
                    self._tidy_up()
                    await asyncio.sleep(TIDY_SECONDS)
            finally:
                for task in tasks:
                    task.cancel()
                await asyncio.wait(tasks)

    def _tidy_up(self) -> None:
        """Submit abandoned tasks, save a snapshot, and begin the masks once they are ready."""
        self._refresh()
        with suppress(IadError, OSError):  # if the disk is full, it is done later
            self._stage.dispatcher.leases.submit_abandoned()
            self.campaign.save_snapshot()
            if self.campaign.awaits_masks:
                begin_masks(self.campaign)
