"""The learning process. The server runs this module, and reads what it is doing from its output.

It imports its work late, when it has lowered its priority and is sure to end with the server.
"""

import os
import sys
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from threading import Thread

import psutil

from iad_cli.core.errors import IadError

IDLE, IDLE_SECONDS = "waiting for more answers", 0.2
FAILED = "failed: "
"""The process starts its last line with this, if it knows why it fails."""


def learn(folder: Path, device: str, tell: Callable[[str], None] = lambda activity: None) -> None:
    """Learn for as long as the campaign has a use for it."""
    from iad_cli.campaign.campaign import OpenCampaign
    from iad_cli.campaign.log.store import open_store
    from iad_cli.campaign.setup.stages import lacks_masks, prepare_masks

    with open_store(folder, read_only=True) as store:
        campaign = OpenCampaign(folder, store, device)

        def report(activity: str) -> None:
            tell(activity)
            campaign.catch_up()

        job = campaign.job
        job.report = report
        while not campaign.is_outdated:  # the server then starts another
            if lacks_masks(campaign):
                tell("making the masks")
                prepare_masks(campaign, device)
            elif not (job.learn_step() or job.prepare_step()):
                if not job.wants_learner:
                    return
                tell(IDLE)
                time.sleep(IDLE_SECONDS)
            campaign.catch_up()


@lru_cache(maxsize=1)
def _report(activity: str) -> None:
    """Print an activity when it begins."""
    try:
        print(" ".join(activity.split()), flush=True)
    except BrokenPipeError:  # the server was killed
        os._exit(0)


def _end_with(server: int) -> None:
    """Poll the server's process. On Windows, waiting on stdin instead would hang NumPy's import."""
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(server)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(IDLE_SECONDS)
    os._exit(0)


def main(folder: Path, device: str, server: int) -> None:
    psutil.Process().nice(getattr(psutil, "IDLE_PRIORITY_CLASS", 19))
    Thread(target=_end_with, args=[server], daemon=True).start()
    try:
        learn(folder, device, _report)
    except Exception as error:  # a model or a plug-in may raise anything
        if not isinstance(error, IadError | OSError):
            traceback.print_exc()
        _report(f"{FAILED}{error}")
        sys.exit(1)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], int(sys.argv[3]))
