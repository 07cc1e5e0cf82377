"""Read ranges of files in Azure storage, with a token that is neither stored nor logged."""

import threading
from datetime import UTC, datetime, timedelta

from .service import Service, ServiceError


class SignedStorage:
    def __init__(self, service: Service) -> None:
        self._service, self._lock = service, threading.Lock()
        self._token, self._expiry = "", datetime.now(UTC)

    def read(self, href: str, start: int, end: int) -> tuple[bytes, int]:
        """The bytes from `start` up to `end`, and the size of the whole file."""
        return self._service.patiently(lambda: self._read(href, start, end))

    def _read(self, href: str, start: int, end: int) -> tuple[bytes, int]:
        headers = {"Range": f"bytes={start}-{end - 1}", "Accept-Encoding": "identity"}
        token = self._current_token()
        try:
            response = self._service.get(href, params=token, headers=headers)
        except ServiceError as fault:
            if fault.status != 403:
                raise
            response = self._service.get(href, params=self._current_token(token), headers=headers)
        size = int(response.headers["Content-Range"].rpartition("/")[2])
        if len(response.content) != min(end, size) - start:
            raise ServiceError("a reply that was cut short")
        return response.content, size

    def _current_token(self, refused: str | None = None) -> str:
        with self._lock:
            if self._token == refused or self._expiry < datetime.now(UTC) + timedelta(minutes=1):
                reply = self._service.get(self._service.settings.token_url).json()
                expiry = datetime.fromisoformat(reply["msft:expiry"]).astimezone(UTC)
                self._token, self._expiry = reply["token"], expiry
            return self._token
