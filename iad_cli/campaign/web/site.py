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

from iad_cli.campaign.campaign import open_campaign
from iad_cli.campaign.images.mask_editor import MaskEditor
from iad_cli.campaign.images.watch import ImageWatch
from iad_cli.campaign.learning.supervisor import Supervisor
from iad_cli.campaign.log.lock import sole_use
from iad_cli.campaign.log.store import current_stage, require_campaign
from iad_cli.campaign.queue.dispatcher import Dispatcher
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
        self._hosts, self._exposed, self._resources = hosts, exposed, ExitStack()

    def __enter__(self) -> Self:
        self._open_stage()
        return self

    def __exit__(self, *error: object) -> None:
        self._resources.close()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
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

    def _open_stage(self) -> None:
        require_campaign(stage := current_stage(self.folder), to_change=True)
        with ExitStack() as stack:
            stack.enter_context(sole_use(stage, f"{self.folder} is being served already."))
            campaign = stack.enter_context(open_campaign(stage, self.device))
            remove_abandoned(stage)
            campaign.job.make_ready()
            self.campaign, self._watch = campaign, ImageWatch(campaign)
            self._dispatcher = Dispatcher(campaign, self._watch)
            self._editor = MaskEditor.of(campaign, self._watch.decoder, self.device)
            self._app = make_app(self._dispatcher, self._editor, self._hosts, self._exposed)
            if self.learns and (self._editor or campaign.spec.mask_settings):
                # Not in the thread that loads it, as SciPy fails on a half-imported PyTorch.
                import_module("iad_cli.detectors.masks.sam")
            self._resources.push(stack.pop_all())

    async def _work_through_stages(self) -> None:
        while True:
            chores = [self._watch.run(), self._watch.find_copies()]
            if self.learns:
                chores.append(Supervisor(self.campaign, self.device).run())
            if self.learns and self._editor:
                chores.append(asyncio.to_thread(self._editor.load_ahead))
            tasks = [asyncio.create_task(chore) for chore in chores]
            try:
                while not self._tidy_up():
                    await asyncio.sleep(TIDY_SECONDS)
                self._open_stage()  # with no wait, so that no answer goes to the old stage
            finally:
                for task in tasks:
                    task.cancel()
                await asyncio.wait(tasks)

    def _tidy_up(self) -> bool:
        """Submit abandoned tasks and save a snapshot. Tell whether the next stage has begun."""
        campaign = self.campaign
        with suppress(IadError, OSError):  # if the disk is full, it is done later
            campaign.catch_up()
            self._dispatcher.leases.submit_abandoned()
            campaign.save_snapshot()
            return campaign.awaits_masks and begin_masks(campaign)
        return False
