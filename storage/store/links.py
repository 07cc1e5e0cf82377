"""Where people open a store's pages."""

import os
from pathlib import Path
from urllib.parse import quote

from .store import Store

# The address at which the store's root is served. `slopecast up` sets it, unless the user has.
PAGES_VARIABLE = "SLOPECAST_PAGES_URL"


def page_address(store: Store, name: str = "bulletin.html") -> str:
    """The link to one of a site's pages, such as `reports/NAME.html`."""
    root, _, site = store.url.rpartition("/")
    return _address(root, f"{site}/{name}")


def index_address(root: str) -> str:
    """The link to the index of all sites in the store at `root`."""
    return _address(root, "index.html")


def _address(root: str, page: str) -> str:
    if served_at := os.environ.get(PAGES_VARIABLE):
        return f"{served_at.rstrip('/')}/{quote(page)}"
    return f"{root}/{page}" if "://" in root else Path(root, page).absolute().as_uri()
