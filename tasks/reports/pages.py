"""The bulletin and the index, written from the store alone and judged by the clock.

They need no site file, run or lock, and draw no chart with matplotlib, so a server can make them
for each request.
"""

from collections.abc import Callable
from datetime import datetime

from slopecast.storage.store.store import Store

from .bulletin.page import render_bulletin
from .index import known_sites, most_urgent_first
from .rendering import render_page
from .situation import Situation

_MOST_REWRITES = 3


def bulletin_page(store: Store, now: datetime) -> str:
    """The site's bulletin as it reads at `now`, which is in UTC."""
    return render_bulletin(Situation.of(store, now))


def index_page(root_url: str, now: datetime, *other_roots: str) -> str:
    """The index of the store at this address, and of any others, as it reads at `now`."""
    sites = [site for root in (root_url, *other_roots) for site in known_sites(root, now)]
    return render_page("index.html", sites=most_urgent_first(sites), now=now)


def rewrite_pages(store: Store, now: datetime) -> None:
    """Bring the site's bulletin and the index up to date. A replay has only its bulletin."""
    # A store that refuses to be read may be another site's, or of a newer format.
    if not Situation.of(store, now).damage:
        _keep_current(store, store.bulletin_name, lambda: bulletin_page(store, now))
    if not store.as_of:
        rewrite_index(store.url.rpartition("/")[0], now)


def rewrite_index(root_url: str, now: datetime) -> None:
    """Bring the index of the store at this address up to date."""
    _keep_current(Store(root_url), "index.html", lambda: index_page(root_url, now))


def _keep_current(store: Store, name: str, render: Callable[[], str]) -> None:
    """Writers hold no lock, so each looks again, lest it has covered a newer page with its own."""
    written = ""
    for _ in range(_MOST_REWRITES):
        if (page := render()) == written:
            return
        store.write(name, page.encode())
        written = page
