"""Requests to one remote service: several at once, and no more once it is down or time is up."""

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, TypeVar

import requests
from pydantic import BaseModel, ValidationError

from slopecast.storage.site.ndvi import Services
from slopecast.storage.sources.http import TRANSIENT_STATUSES

from .patch import UnusableRasterError

Item = TypeVar("Item")
Result = TypeVar("Result")
Reply = TypeVar("Reply", bound=BaseModel)

# Such as a maintenance page that is served with status 200.
WRONG_FORMAT = "a reply that is not in the service's format"
RETRY_REMEDY = (
    "The next refresh tries again; if this lasts, check the network and `[ndvi.services]`."
)
# A service counts as down once this many requests in a row have used up their retries.
_FAILURES_WHEN_DOWN = 8


class ServiceError(Exception):
    """An HTTP status, or else words on what failed. They quote no address: it may be signed."""

    def __init__(self, cause: int | str) -> None:
        super().__init__(f"status {cause}" if isinstance(cause, int) else cause)
        # Any other status is about one item, such as a missing file.
        self.suggests_outage = isinstance(cause, str) or cause in TRANSIENT_STATUSES


@dataclass
class Service:
    """One run's dealings with one service. `faults` collects what went wrong."""

    name: str
    settings: Services
    session: requests.Session
    faults: set[str] = field(default_factory=set)
    _started_s: float = field(default_factory=time.monotonic)
    _failures_in_a_row: int = 0

    def get(self, url: str, reply_type: type[Reply], query: dict[str, Any] | None = None) -> Reply:
        """The JSON reply, checked against `reply_type`. Raises `ServiceError`."""
        headers, timeout_s = {"Accept": "application/json"}, self.settings.timeout_s
        try:
            response = self.session.get(url, params=query, headers=headers, timeout=timeout_s)
            if not response.ok:
                raise ServiceError(response.status_code)
            return reply_type.model_validate_json(response.content)
        except requests.RequestException as error:
            raise ServiceError(f"no answer ({type(error).__name__})") from None
        except ValidationError:
            raise ServiceError(WRONG_FORMAT) from None

    def map(self, request: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
        """Call `request` on several items at once. Yields the results of those that succeed."""

        def attempt(item: Item) -> Result | None:
            if time.monotonic() > self._started_s + self.settings.deadline_s:
                self.faults.add("`deadline_s` ran out")
            elif self._failures_in_a_row >= _FAILURES_WHEN_DOWN:
                self.faults.add("too many failures in a row")
            else:
                try:
                    result, self._failures_in_a_row = request(item), 0
                    return result
                except (ServiceError, UnusableRasterError) as fault:
                    self._failures_in_a_row += getattr(fault, "suggests_outage", False)
                    self.faults.add(str(fault))
            return None

        with ThreadPoolExecutor(self.settings.connections) as pool:
            yield from (result for result in pool.map(attempt, items) if result is not None)
