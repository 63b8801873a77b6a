"""Serving a campaign, with learning in the background."""

import asyncio
import gc
import signal
import socket
from collections.abc import Callable, Coroutine, Sequence
from contextlib import suppress
from pathlib import Path

import uvicorn

from iad_cli.campaign.campaign import open_campaign
from iad_cli.campaign.images.watch import ImageWatch
from iad_cli.campaign.learning.supervisor import Supervisor
from iad_cli.campaign.log.lock import sole_use
from iad_cli.campaign.log.store import require_campaign
from iad_cli.campaign.queue.dispatcher import Dispatcher
from iad_cli.campaign.web.app import make_app
from iad_cli.campaign.web.guard import is_loopback
from iad_cli.campaign.web.links import OWNERS, link
from iad_cli.core.errors import IadError
from iad_cli.storage.staging import remove_abandoned


def serve(
    folder: Path,
    host: str,
    port: int,
    allowed: Sequence[str],
    device: str,
    tell: Callable[[str], None],
) -> None:
    """Serve until interrupted. With other names `allowed`, a proxy may expose even loopback."""
    require_campaign(folder, to_change=True)
    with (
        sole_use(folder, f"{folder} is being served already."),
        open_campaign(folder, device) as campaign,
        _listen(host, port) as listener,
    ):
        if not (images := campaign.job.items.images.folder) or not images.is_dir():
            raise IadError(
                f"The campaign's images were in {images}. If they have moved,"
                " `iad campaign update --images FOLDER` finds them."
            )
        remove_abandoned(folder)
        campaign.job.make_ready()
        exposed = bool(allowed) or not is_loopback(host)
        names = [*allowed, socket.gethostname() if host in ("0.0.0.0", "::") else host]
        shown = f"[{names[0]}]" if ":" in names[0] else names[0]
        address = f"http://{shown}:{listener.getsockname()[1]}"
        how = "Add annotators with `iad campaign add`" if exposed else "Open it and give your name"
        dispatcher = Dispatcher(campaign, ImageWatch(campaign))
        app = make_app(dispatcher, names, exposed, device)
        config = uvicorn.Config(app, log_level="warning", ws="none", timeout_graceful_shutdown=3)
        server = uvicorn.Server(config)
        _stop_cleanly(server)
        tell(f"Serving at {address}\n{how}. Ctrl-C stops, and loses nothing.")
        tell(
            "Status and review, for the owner alone:"
            f" {address}{link(campaign.store.owner_token(), OWNERS)}"
        )
        for name, token in campaign.store.tokens().items():
            tell(f"{name}: {address}{link(token)}")
        gc.freeze()  # or each full collection would look through the whole log, and stall an answer
        asyncio.run(run(server, listener, dispatcher, Supervisor(campaign, device).run()))


def _stop_cleanly(server: uvicorn.Server) -> None:
    """Have the signals that ask for an end close the database and the learning process.

    One that is ignored, as under nohup, stays so.
    """
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        if (number := getattr(signal, name, None)) and signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda *_: setattr(server, "should_exit", True))


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise IadError(f"Cannot listen on {host}, port {port}: {error.strerror}.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


async def run(
    server: uvicorn.Server,
    listener: socket.socket,
    dispatcher: Dispatcher,
    *chores: Coroutine[None, None, None],
) -> None:
    """Serve, and meanwhile watch the images and the leases, and do any other `chores`."""
    assert dispatcher.watch
    chores = (*chores, dispatcher.watch.run(), dispatcher.watch.find_copies(), _tidy_up(dispatcher))
    tasks = [asyncio.create_task(chore) for chore in chores]
    await server.serve([listener])
    for task in tasks:
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task


async def _tidy_up(dispatcher: Dispatcher) -> None:
    while True:
        await asyncio.sleep(0.5)
        with suppress(IadError):  # if the disk is full, they are submitted later
            dispatcher.campaign.catch_up()
            dispatcher.leases.submit_abandoned()
            dispatcher.campaign.save_snapshot()
