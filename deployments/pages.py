"""The index, bulletins and reports at `/sites/`. Nothing else in a store is served."""

import base64
import re
import secrets
from collections.abc import Mapping
from datetime import UTC, datetime

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.routing import Route

from slopecast.storage.store.store import Store

PREFIX = "/sites"

_STORED_PAGE = re.compile(r"(replays|reports)/\w[\w .-]*\.html")
_HEADERS = {
    # The pages hold users' text, and share an origin with an API that can run code.
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def pages_app(roots: list[str], password: str | None) -> Starlette:
    """Serve the sites in the stores at these roots. `password` is `user:password`.

    The index and the bulletins are written for each request, so they follow the clock.
    """
    from slopecast.tasks.reports.pages import bulletin_page, index_page

    def page(path: Mapping[str, str]) -> str | bytes:
        now = datetime.now(UTC)
        if not path and roots:
            return index_page(roots[0], now, *roots[1:])
        store = _store_of(path.get("site", ""), roots)
        if path["page"] == store.bulletin_name:
            return bulletin_page(store, now)
        if _STORED_PAGE.fullmatch(path["page"]):
            return store.read(path["page"])
        raise FileNotFoundError

    def answer(request: Request) -> Response:
        if password and not _knows(password, request):
            challenge = {"WWW-Authenticate": 'Basic realm="slopecast", charset="UTF-8"'}
            return PlainTextResponse("Give the Prefect server's user and password.", 401, challenge)
        try:
            return HTMLResponse(page(request.path_params), headers=_HEADERS)
        except FileNotFoundError:
            return PlainTextResponse(f"There is no such page. The index is at {PREFIX}/.", 404)

    paths = "/", "/index.html", "/{site}/{page:path}"
    return Starlette(routes=[Route(PREFIX + path, answer) for path in paths])


def _store_of(site: str, roots: list[str]) -> Store:
    for store in (Store(f"{root}/{site}") for root in roots):
        if re.fullmatch(r"\w[^/\\]*", site) and store.files.isdir(store.path("")):
            return store
    raise FileNotFoundError


def _knows(password: str, request: Request) -> bool:
    expected = b"Basic " + base64.b64encode(password.encode())
    return secrets.compare_digest(request.headers.get("authorization", "").encode(), expected)
