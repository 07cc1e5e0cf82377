"""Read parts of a file in Azure storage, with a token that is neither stored nor logged."""

import io
import threading
from datetime import UTC, datetime, timedelta

from .service import Service, ServiceError

_BLOCK_BYTES = 65_536


class Token:
    """The signature for the rasters. It lives in memory only, and is renewed before it expires."""

    def __init__(self, service: Service) -> None:
        self._service, self._lock = service, threading.Lock()
        self._value, self._expiry = "", datetime.now(UTC)

    def current(self, refused: str | None = None) -> str:
        with self._lock:
            if self._value == refused or self._expiry < datetime.now(UTC) + timedelta(minutes=1):
                reply = self._service.get(self._service.settings.token_url).json()
                expiry = datetime.fromisoformat(reply["msft:expiry"]).astimezone(UTC)
                self._value, self._expiry = reply["token"], expiry
            return self._value


class SignedBlob:
    """A remote file, fetched in blocks. GDAL reads through it, and so never sees the token."""

    name = "layer.tif"

    def __init__(self, href: str, service: Service, token: Token) -> None:
        self._href, self._service, self._token = href, service, token
        self._blocks: dict[int, bytes] = {}
        self.fault: ServiceError | None = None
        self.size = 0
        service.patiently(lambda: self._fetch(0, 0))

    def open(self, name: str, mode: str = "rb") -> io.RawIOBase:
        if name != self.name:
            raise FileNotFoundError(name)
        return _Reader(self)

    def read(self, start: int, end: int) -> bytes:
        blocks = range(start // _BLOCK_BYTES, (min(end, self.size) - 1) // _BLOCK_BYTES + 1)
        if not self.fault and (missing := [each for each in blocks if each not in self._blocks]):
            try:
                self._service.patiently(lambda: self._fetch(missing[0], missing[-1]))
            except ServiceError as fault:
                self.fault = fault  # An exception cannot pass through GDAL.
        content = b"" if self.fault else b"".join(self._blocks[each] for each in blocks)
        return content[start % _BLOCK_BYTES :][: end - start]

    def _fetch(self, first: int, last: int) -> None:
        start, end = first * _BLOCK_BYTES, (last + 1) * _BLOCK_BYTES
        headers = {"Range": f"bytes={start}-{end - 1}", "Accept-Encoding": "identity"}
        signature = self._token.current()
        try:
            response = self._service.get(self._href, params=signature, headers=headers)
        except ServiceError as fault:
            if fault.status != 403:
                raise
            signature = self._token.current(refused=signature)
            response = self._service.get(self._href, params=signature, headers=headers)
        self.size = int(response.headers["Content-Range"].rpartition("/")[2])
        if len(response.content) != min(end, self.size) - start:
            raise ServiceError("a reply that was cut short")
        for block in range(first, last + 1):
            offset = (block - first) * _BLOCK_BYTES
            self._blocks[block] = response.content[offset : offset + _BLOCK_BYTES]


class _Reader(io.RawIOBase):
    def __init__(self, blob: SignedBlob) -> None:
        self._blob, self._position = blob, 0

    def read(self, size: int = -1, /) -> bytes:
        end = self._blob.size if size < 0 else self._position + size
        content = self._blob.read(self._position, end)
        self._position += len(content)
        return content

    def seek(self, offset: int, whence: int = io.SEEK_SET, /) -> int:
        self._position = offset + (0, self._position, self._blob.size)[whence]
        return self._position
