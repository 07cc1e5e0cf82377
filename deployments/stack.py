"""`slopecast up`: a server, workers, the deployments, a watcher and the alert lane."""

import json
import logging
import os
import signal
import socket
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psutil

from slopecast.storage.errors import InputError
from slopecast.storage.site.file import store_root
from slopecast.storage.store.links import PAGES_VARIABLE

from .pages import PREFIX
from .server import AUTH_VARIABLE, ROOTS_VARIABLE, create_app, is_loopback

_LOOK_EVERY_S = 2.0
_SERVER = "server"
# Together they leave room within the five seconds that a command has to end.
_WORKERS_GRACE_S, _SERVER_GRACE_S = 2.0, 0.7
_log = logging.getLogger(__name__)


def up(files: Sequence[Path], host: str, port: int, pickup_deadline_s: float) -> None:
    """Run until Ctrl-C or SIGTERM, or until one of the parts dies."""
    address = _configure(host, port, files)
    with suppress(KeyboardInterrupt), _processes() as parts:
        factory = f"{create_app.__module__}:{create_app.__name__}"
        serve = ["uvicorn", "--factory", factory, "--host", host, "--port", str(port)]
        serve += ["--log-level", "warning", "--timeout-graceful-shutdown", "3"]
        parts[_SERVER] = _start(*serve)
        # Prefect reads its settings when it is imported, so only now.
        from .register import local_workers, register
        from .watcher import Watcher

        while not _is_healthy(address):
            _check_alive(parts)
            time.sleep(0.2)
        register(files, pickup_deadline_s)
        parts["alert lane"] = _start("slopecast.deployments.cli", "lane", *map(str, files))
        for name, options in local_workers().items():
            parts[name] = _start("prefect", "worker", "start", *options)
        watchers = [Watcher(file) for file in files]
        print(f"slopecast is up. The Prefect UI is at {address} (Ctrl-C stops it).")
        print(f"The bulletins are at {os.environ[PAGES_VARIABLE].rstrip('/')}/", flush=True)

        while True:
            time.sleep(_LOOK_EVERY_S)
            _check_alive(parts)
            for watcher in watchers:
                try:
                    watcher.check()
                except httpx.HTTPError as error:
                    _log.warning("Will announce %s's data again: %s", watcher.name, error)


def _configure(host: str, port: int, files: Sequence[Path]) -> str:
    """Set what the server, the workers and this process share. Returns the UI's address."""
    password = os.environ.get(AUTH_VARIABLE)
    if not is_loopback(host) and not password:
        raise InputError(
            f"Whoever reaches {host} could run code on this machine. "
            f"Set {AUTH_VARIABLE}=user:password, or leave out --host."
        )
    try:
        socket.create_server((host, port)).close()
    except OSError as error:
        raise InputError(
            f"Cannot listen on {host}:{port}: {os.strerror(error.errno or 0)}. "
            "Choose another with --port."
        ) from None
    address = f"http://{'127.0.0.1' if host == '0.0.0.0' else host}:{port}"
    os.environ |= {
        "PREFECT_API_URL": f"{address}/api",
        "PREFECT_SERVER_UI_API_URL": "/api",
        **({"PREFECT_API_AUTH_STRING": password} if password else {}),
    }
    os.environ[ROOTS_VARIABLE] = json.dumps(list(dict.fromkeys(map(store_root, files))))
    # A link in a message is opened on another machine, if any can reach this one.
    named = address if host != "0.0.0.0" else f"http://{socket.gethostname()}:{port}"
    os.environ.setdefault(PAGES_VARIABLE, f"{named}{PREFIX}")
    # Leases in memory are lost in a restart, which crashes healthy runs and strands dead ones.
    leases = "prefect.server.concurrency.lease_storage.filesystem"
    os.environ.setdefault("PREFECT_SERVER_CONCURRENCY_LEASE_STORAGE", leases)
    os.environ.setdefault("PREFECT_WORKER_QUERY_SECONDS", "2")
    return address


def _is_healthy(address: str) -> bool:
    try:
        return httpx.get(f"{address}/api/health", trust_env=False).is_success
    except httpx.TransportError:
        return False


def _check_alive(parts: dict[str, psutil.Popen]) -> None:
    for name, process in parts.items():
        if process.poll() is not None:
            raise InputError(f"The {name} stopped. Its last lines above say why.")


def _start(module: str, *arguments: str) -> psutil.Popen:
    """In a session of its own, so that Ctrl-C reaches it only through `_processes`."""
    command = [sys.executable, "-m", module, *arguments]
    return psutil.Popen(command, stdout=sys.stderr, start_new_session=True)


@contextmanager
def _processes() -> Iterator[dict[str, psutil.Popen]]:
    """The parts by name. The server is stopped last, so that the others can report to it."""
    parts: dict[str, psutil.Popen] = {}
    try:
        yield parts
    finally:
        _stop([part for name, part in parts.items() if name != _SERVER], _WORKERS_GRACE_S)
        _stop([part for name, part in parts.items() if name == _SERVER], _SERVER_GRACE_S)


def _stop(processes: list[psutil.Popen], grace_s: float) -> None:
    descendants = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            descendants += process.children(recursive=True)
            # A worker ignores SIGTERM while it has runs; SIGINT makes it end them, and report it.
            process.send_signal(signal.SIGINT)
    psutil.wait_procs(processes, grace_s)
    for survivor in *processes, *descendants:
        with suppress(psutil.NoSuchProcess):
            survivor.kill()
