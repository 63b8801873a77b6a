"""Serving a campaign, with learning in the background."""

import asyncio
import gc
import signal
import socket
from collections.abc import Callable, Sequence
from pathlib import Path

import uvicorn

from iad_cli.campaign.web.guard import is_loopback
from iad_cli.campaign.web.links import OWNERS, link
from iad_cli.campaign.web.site import Site
from iad_cli.core.errors import IadError


def serve(
    folder: Path,
    host: str,
    port: int,
    allowed: Sequence[str],
    device: str,
    tell: Callable[[str], None],
    learns: bool = True,
    when_ready: Callable[[str], None] = lambda address: None,
) -> None:
    """Serve until interrupted. With other names `allowed`, a proxy may expose even loopback."""
    exposed = bool(allowed) or not is_loopback(host)
    names = [*allowed, socket.gethostname() if host in ("0.0.0.0", "::") else host]
    with Site(folder, names, exposed, device, learns) as site, _listen(host, port) as listener:
        store, images = site.campaign.store, site.campaign.job.items.images.folder
        if not (images and images.is_dir()):
            raise IadError(
                f"The campaign's images were in {images}. If they have moved,"
                " `iad campaign update --images FOLDER` finds them."
            )
        shown = f"[{names[0]}]" if ":" in names[0] else names[0]
        address = f"http://{shown}:{listener.getsockname()[1]}"
        how = "Add annotators with `iad campaign add`" if exposed else "Open it and give your name"
        server = site.make_server()
        _stop_cleanly(server)
        tell(f"Serving at {address}\n{how}. Ctrl-C stops, and loses nothing.")
        tell(
            f"Status and review, for the owner alone: {address}{link(store.owner_token(), OWNERS)}"
        )
        for name, token in store.tokens().items():
            tell(f"{name}: {address}{link(token)}")
        when_ready(address)
        gc.freeze()  # or each full collection would look through the whole log, and stall an answer
        asyncio.run(site.run(server, listener))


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
