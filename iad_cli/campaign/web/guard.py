"""The guard refuses requests that come from another site's page, or are too large."""

import re
from collections.abc import Collection
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from iad_cli.campaign.web.responses import refusal

MAX_REQUEST_BYTES = 1_000_000
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",  # an address holds a token
    "X-Content-Type-Options": "nosniff",
}


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class Guard:
    def __init__(self, app: ASGIApp, hosts: Collection[str]) -> None:
        """Answer to `hosts`, to loopback's names, and to the address that was reached."""
        self.app, self.hosts = app, {host.lower() for host in hosts}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_safely(message: Message) -> None:
            if message["type"] == "http.response.start":
                for name, value in _HEADERS.items():
                    MutableHeaders(scope=message).setdefault(name, value)
            await send(message)

        if scope["type"] == "http" and (reason := self._refusal(scope)):
            return await refusal(scope, *reason)(scope, receive, send_safely)
        if "path" in scope:  # a link ends in a slash, and a route may be added with another
            scope["path"] = re.sub("//+", "/", scope["path"])
        return await self.app(scope, receive, send_safely)

    def _refusal(self, scope: Scope) -> tuple[int, str] | None:
        headers = Headers(scope=scope)
        host, origin = headers.get("host", "").lower(), headers.get("origin")
        try:
            name = urlsplit(f"//{host}").hostname or ""
        except ValueError:
            name = ""
        if not (is_loopback(name) or name in self.hosts or name == scope["server"][0]):
            return 403, "This host name is not allowed. `--allow-host` adds one."
        if origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}"):
            return 403, "Requests from other sites are refused."
        if "transfer-encoding" in headers:
            return 411, "A request must state its length."
        if int(headers.get("content-length", 0)) > MAX_REQUEST_BYTES:
            return 413, f"A request may have at most {MAX_REQUEST_BYTES:,} bytes."
        return None
