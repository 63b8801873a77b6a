"""The server keeps a learning process running, takes up what it learns, and notes how it fares."""

import asyncio
import logging
import os
import sys
from contextlib import suppress
from dataclasses import replace
from subprocess import DEVNULL, PIPE

from iad_cli.campaign.campaign import OpenCampaign
from iad_cli.campaign.learning.process import FAILED, IDLE
from iad_cli.campaign.log.learner_report import FAILING, REPORT, LearnerReport
from iad_cli.campaign.setup.stages import lacks_masks
from iad_cli.core.errors import IadError
from iad_cli.storage.files import write_json

POLL_SECONDS = 0.1
FIRST_PAUSE, LONGEST_PAUSE = 1, 300
"""After a failure the process starts again this many seconds later, and then ever more slowly."""


class Supervisor:
    def __init__(self, campaign: OpenCampaign, device: str) -> None:
        self.campaign, self.device, self.report = campaign, device, LearnerReport()

    async def run(self) -> None:
        """Run until cancelled, which ends the learning process too."""
        following, pause = asyncio.create_task(self._follow()), FIRST_PAUSE
        try:
            while True:
                self._note(activity=IDLE)
                while not (self.campaign.job.wants_learner or lacks_masks(self.campaign)):
                    await asyncio.sleep(5 * POLL_SECONDS)
                failure = await self._learn()
                await self._take_up()
                if failure is None:
                    pause = FIRST_PAUSE
                else:
                    logging.warning("Learning failed, and the work goes on without it. %s", failure)
                    count = self.report.failures + 1
                    self._note(activity=FAILING, failures=count, failure=failure)
                    pause = min(2 * pause, LONGEST_PAUSE)
                await asyncio.sleep(pause / 2)
        finally:
            following.cancel()

    async def _learn(self) -> str | None:
        """Run the process once, and say why it failed if it did."""
        self._note(activity="starting")
        command = sys.executable, "-P", "-X", "utf8", "-m", "iad_cli.campaign.learning.process"
        # A library that spins while it waits would keep the cores that `nice` gives away.
        environment = {"OMP_WAIT_POLICY": "PASSIVE", **os.environ}
        # In a group of its own, as Ctrl-C is for the server. Not in a session of its own: Linux
        # would give that an equal share of the processor, however nice it is.
        process = await asyncio.create_subprocess_exec(
            *command,
            self.campaign.folder,
            self.device,
            str(os.getpid()),
            stdin=DEVNULL,
            stdout=PIPE,
            env=environment,
            process_group=0,
        )
        failure = None
        try:
            assert process.stdout
            async for line in process.stdout:
                if (said := line.decode(errors="replace").strip()).startswith(FAILED):
                    failure = said.removeprefix(FAILED)
                else:
                    self._note(activity=said)
            code = await process.wait()
        finally:
            with suppress(ProcessLookupError):
                process.kill()
            await process.wait()
        return (failure or f"Its process ended with the code {code}.") if code else None

    async def _follow(self) -> None:
        while True:
            await asyncio.sleep(POLL_SECONDS)
            await self._take_up()

    async def _take_up(self) -> None:
        await asyncio.to_thread(self.campaign.job.load_learnt)
        with suppress(IadError):  # if the disk is full, the audit begins later
            self.campaign.catch_up()
            self.campaign.settle()

    def _note(self, **changes: object) -> None:
        self.report = replace(self.report, **changes)  # type: ignore[arg-type]
        with suppress(IadError, OSError):  # the work goes on without a report
            write_json(self.campaign.folder / REPORT, vars(self.report))
