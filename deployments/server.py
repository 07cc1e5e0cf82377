"""Prefect's server, closed to web pages. `uvicorn --factory` starts it.

CORS alone is not enough: a page may still send a simple POST, open a websocket, or point its own
host name at the loopback address.
"""

import asyncio
import ipaddress
import json
import os
from http import HTTPStatus
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from .pages import PREFIX, pages_app

AUTH_VARIABLE = "PREFECT_SERVER_API_AUTH_STRING"
# The stores whose pages are served, as a JSON list of their roots.
ROOTS_VARIABLE = "SLOPECAST_SERVED_STORES"

_BUSY_DELAYS_S = 0.2, 0.5, 1.0, 2.0, 0.0


def is_loopback(host: str) -> bool:
    """Whether only this machine can reach a host name or address."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def create_app() -> ASGIApp:
    """Prefect's API and UI and the sites' pages, behind `same_origin_only`."""
    from prefect.server.api.server import create_app as create_prefect_app

    password = os.environ.get(AUTH_VARIABLE)
    pages = pages_app(json.loads(os.environ.get(ROOTS_VARIABLE, "[]")), password)
    prefect = retrying_when_busy(create_prefect_app(final=True))

    async def dispatch(scope: Scope, receive: Receive, send: Send) -> None:
        is_page = scope["type"] == "http" and f"{scope['path']}/".startswith(f"{PREFIX}/")
        await (pages if is_page else prefect)(scope, receive, send)

    return same_origin_only(dispatch, bool(password))


def retrying_when_busy(app: ASGIApp) -> ASGIApp:
    """Repeat a request that finds SQLite locked. Prefect's client does, but its UI does not."""

    async def retrying(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or "origin" not in Headers(scope=scope):
            return await app(scope, receive, send)
        body = await Request(scope, receive).body()
        for delay_s in _BUSY_DELAYS_S:
            answer = await _answer(app, scope, body, receive)
            if answer[0]["status"] != HTTPStatus.SERVICE_UNAVAILABLE:
                break
            await asyncio.sleep(delay_s)
        for message in answer:
            await send(message)
        return None

    return retrying


async def _answer(app: ASGIApp, scope: Scope, body: bytes, receive: Receive) -> list[Message]:
    unread: list[Message] = [{"type": "http.request", "body": body}]
    answer: list[Message] = []

    async def replay() -> Message:
        return unread.pop() if unread else await receive()

    async def keep(message: Message) -> None:
        answer.append(message)

    await app(dict(scope), replay, keep)
    return answer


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
