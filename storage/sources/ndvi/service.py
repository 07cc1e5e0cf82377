"""Patience with a remote service: timeouts, backoff, and knowing when to give up."""

import logging
import re
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import requests
from requests.adapters import HTTPAdapter

from slopecast.storage.site.ndvi import Services
from slopecast.storage.sources.files import PASSING_STATUSES

from .patch import UnusableRasterError

Item = TypeVar("Item")
Result = TypeVar("Result")

_LONGEST_PAUSE_S = 60.0
# A service counts as down once this many requests in a row have used up their retries.
_FAILURES_WHEN_DOWN = 8


class ServiceError(Exception):
    """Why a request failed, in words that never quote an address, which may be signed."""

    def __init__(self, cause: str, status: int | None = None, retry_after_s: float = 0.0) -> None:
        super().__init__(cause)
        self.status, self.retry_after_s = status, retry_after_s

    @property
    def may_pass(self) -> bool:
        return self.status is None or self.status >= 500 or self.status in PASSING_STATUSES


class Service:
    """One run's dealings with one service."""

    def __init__(self, name: str, settings: Services) -> None:
        self.name, self.settings = name, settings
        self.faults: list[str] = []
        self.session = requests.Session()
        for scheme in "http://", "https://":
            self.session.mount(scheme, HTTPAdapter(pool_maxsize=settings.connections))
        self._deadline = time.monotonic() + settings.deadline_s
        self._failures_in_a_row = 0

    def get(self, url: str, **options: Any) -> requests.Response:
        """One attempt."""
        try:
            response = self.session.get(url, timeout=self.settings.timeout_s, **options)
        except requests.RequestException as error:
            raise ServiceError(f"no answer ({type(error).__name__})") from None
        if not response.ok:
            wait = response.headers.get("Retry-After", "")
            status = response.status_code
            raise ServiceError(f"status {status}", status, float(wait) if wait.isdecimal() else 0)
        return response

    def patiently(self, request: Callable[[], Result]) -> Result:
        attempt = 0
        while True:
            if time.monotonic() > self._deadline:
                raise ServiceError("`deadline_s` ran out")
            if self._failures_in_a_row >= _FAILURES_WHEN_DOWN:
                raise ServiceError("too many failures in a row")
            try:
                result = _checked(request)
            except ServiceError as fault:
                if not fault.may_pass or attempt == self.settings.retries:
                    self._failures_in_a_row += fault.may_pass
                    raise
                pause_s = max(self.settings.backoff_s * 2**attempt, fault.retry_after_s)
                time.sleep(min(pause_s, _LONGEST_PAUSE_S))
                attempt += 1
            else:
                self._failures_in_a_row = 0
                return result

    def each(
        self, work: Callable[[Item], list[Result]], items: Sequence[Item]
    ) -> Iterator[list[Result]]:
        """Work on several items at once. One that fails gives nothing, and its fault is noted."""

        def guarded(item: Item) -> list[Result]:
            try:
                return work(item)
            except (ServiceError, UnusableRasterError) as fault:
                self.faults.append(str(fault))
                return []

        with ThreadPoolExecutor(self.settings.connections) as pool:
            yield from pool.map(guarded, items)


def _checked(request: Callable[[], Result]) -> Result:
    try:
        return request()
    # Such as a maintenance page that is served with status 200.
    except (ValueError, LookupError, TypeError, AttributeError):
        raise ServiceError("a reply that is not in the service's format") from None


def _hide_signatures(record: logging.LogRecord) -> bool:
    record.msg, record.args = re.sub(r"\?\S*sig=\S*", "?<signature>", record.getMessage()), ()
    return True


for _name in "urllib3.connection", "urllib3.connectionpool":
    logging.getLogger(_name).addFilter(_hide_signatures)
