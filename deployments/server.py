"""Prefect's server, closed to web pages. `uvicorn --factory` starts it.

CORS alone is not enough: a page may still send a simple POST, open a websocket, or point its own
host name at the loopback address.
"""

import ipaddress
import os
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocketClose

AUTH_VARIABLE = "PREFECT_SERVER_API_AUTH_STRING"


def is_loopback(host: str) -> bool:
    """Whether only this machine can reach a host name or address."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def create_app() -> ASGIApp:
    """Prefect's API and UI, behind `same_origin_only`."""
    from prefect.server.api.server import create_app as create_prefect_app

    return same_origin_only(create_prefect_app(final=True), bool(os.environ.get(AUTH_VARIABLE)))


def same_origin_only(app: ASGIApp, has_password: bool) -> ASGIApp:
    """Refuse requests from other web origins and, without a password, for other host names."""

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or _is_allowed(Headers(scope=scope), has_password):
            await app(scope, receive, send)
        elif scope["type"] == "websocket":
            await WebSocketClose()(scope, receive, send)
        else:
            refusal = PlainTextResponse("This server answers only its own pages.", 403)
            await refusal(scope, receive, send)

    return guarded


def _is_allowed(headers: Headers, has_password: bool) -> bool:
    host = headers.get("host", "")
    same_origin = "origin" not in headers or urlsplit(headers["origin"]).netloc == host
    return same_origin and (has_password or is_loopback(urlsplit(f"//{host}").hostname or ""))
