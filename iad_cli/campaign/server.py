"""Serving a campaign, with learning in the background."""

import asyncio
import logging
import socket
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import uvicorn
from filelock import FileLock, Timeout

from iad_cli.campaign.boxes import BoxWork
from iad_cli.campaign.campaign import Campaign, open_campaign
from iad_cli.campaign.guard import is_loopback
from iad_cli.campaign.learnt import Learnt, read_learnt
from iad_cli.campaign.store import open_store
from iad_cli.campaign.web import link, make_app
from iad_cli.core.errors import IadError

POLL_SECONDS = 0.1


def serve(
    folder: Path, host: str, port: int, allowed: Sequence[str], tell: Callable[[str], None]
) -> None:
    """Serve until interrupted. With other names `allowed`, a proxy may expose even loopback."""
    lock = FileLock(folder / ".serving")
    with open_store(folder):  # says so if there is no campaign to lock
        try:
            lock.acquire(blocking=False)
        except Timeout:
            raise IadError(f"{folder} is being served already.") from None
    with open_campaign(folder) as campaign, _listen(host, port) as listener:
        if not (images := campaign.job.items.images.folder) or not images.is_dir():
            raise IadError(f"The campaign's images were in {images}. Put them, or a link, there.")
        if isinstance(campaign.work, BoxWork):
            campaign.work.settings.strategy()  # says so if its plug-in has gone
            campaign.work.learnt = _make_ready(campaign.work)
        exposed = bool(allowed) or not is_loopback(host)
        names = [*allowed, socket.gethostname() if host in ("0.0.0.0", "::") else host]
        shown = f"[{names[0]}]" if ":" in names[0] else names[0]
        address = f"http://{shown}:{listener.getsockname()[1]}"
        how = "Add annotators with `iad campaign add`" if exposed else "Open it and give your name"
        tell(f"Serving at {address}\n{how}. Ctrl-C stops, and loses nothing.")
        for name, token in campaign.store.tokens().items():
            tell(f"{name}: {address}{link(token)}")

        app = make_app(campaign, names, exposed)
        config = uvicorn.Config(app, log_level="warning", ws="none", timeout_graceful_shutdown=3)
        with suppress(KeyboardInterrupt):
            asyncio.run(_run(uvicorn.Server(config), listener, campaign))


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise IadError(f"Cannot listen on {host}, port {port}: {error.strerror}.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


async def _run(server: uvicorn.Server, listener: socket.socket, campaign: Campaign) -> None:
    work = campaign.work
    learning = None
    if isinstance(work, BoxWork):
        learning = asyncio.create_task(_keep_learning(campaign, work))
    await server.serve([listener])
    if learning:
        learning.cancel()


async def _keep_learning(campaign: Campaign, work: BoxWork) -> None:
    tried = work.learnt.stage
    while True:
        await asyncio.sleep(POLL_SECONDS)
        if work.stage_due > tried:
            tried = work.stage_due
            command = "-P", "-m", "iad_cli.campaign.learning", str(work.folder), str(tried)
            # In a group of its own, as Ctrl-C is for the server. Not in a session of its own:
            # Linux would give that an equal share of the processor, however nice it is.
            process = await asyncio.create_subprocess_exec(
                sys.executable, *command, process_group=0
            )
            try:
                await process.wait()
            finally:
                with suppress(ProcessLookupError):
                    process.kill()
            work.learnt = await asyncio.to_thread(_make_ready, work)
            campaign.begin_due_audit()


def _make_ready(work: BoxWork) -> Learnt:
    """Read what was learnt, and fit a strategy that could not be stored."""
    for learnt in (read_learnt(work.settings, work.folder), work.learnt):
        try:
            if learnt and learnt.strategy is not None:
                return learnt
        except Exception:  # a plug-in's fault must not end the work or later learning
            logging.exception("The campaign goes on as planned, as learning failed.")
    return replace(work.learnt, answered=None)
