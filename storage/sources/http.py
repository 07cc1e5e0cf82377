"""The HTTP client for every source: requests, with the retries of urllib3."""

import logging
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import requests
from requests.adapters import HTTPAdapter
from urllib3 import Retry

# The statuses with which a server says that a later request may succeed.
TRANSIENT_STATUSES = {408, 425, 429, *range(500, 600)}

_LONGEST_PAUSE_S = 60
# These quote the addresses that they fetch, whose query may be a signature or a token.
_LOGGERS = (
    *("urllib3.connection", "urllib3.connectionpool", "urllib3.util.retry"),
    *("rasterio._env", "rasterio._err"),
)


@contextmanager
def http_session(
    retries: int = 0, backoff_s: float = 0.0, connections: int = 1
) -> Iterator[requests.Session]:
    """A session that repeats a request after a transient status or a failed connection.

    While it is open, the logs of urllib3 and GDAL show no query string. The text of an exception
    from requests still may, so callers report only its class.
    """
    retry = Retry(
        total=retries,
        backoff_factor=backoff_s,
        backoff_max=_LONGEST_PAUSE_S,
        retry_after_max=_LONGEST_PAUSE_S,
        status_forcelist=TRANSIENT_STATUSES,
        # A STAC search is a POST, and is as safe to repeat as a GET.
        allowed_methods=None,
        raise_on_status=False,
    )
    query_filter = _QueryFilter()
    with requests.Session() as session, ExitStack() as cleanup:
        for scheme in "http://", "https://":
            session.mount(scheme, HTTPAdapter(pool_maxsize=connections, max_retries=retry))
        for logger in map(logging.getLogger, _LOGGERS):
            logger.addFilter(query_filter)
            cleanup.callback(logger.removeFilter, query_filter)
        yield session


class _QueryFilter(logging.Filter):
    def filter(self, record: logging.LogRecord) -> bool:
        record.msg, record.args = re.sub(r"\?\S+", "?<hidden>", record.getMessage()), ()
        return True
