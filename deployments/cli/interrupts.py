"""Ctrl-C and SIGTERM end a command, and every process that it started, within five seconds.

Prefect replaces signal handlers while a flow runs, and then waits for each running task. So the
signal is watched for on a thread of its own, which no handler can keep it from.
"""

import os
import signal
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil

# Windows has no SIGHUP.
_STOP_SIGNALS = [
    getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)
]
# Time for a run to tell its server that it crashed. The store is whole at every moment.
_GRACE_S = 4.0


@contextmanager
def ending_promptly() -> Iterator[None]:
    """After a stop signal, leave the block a moment to end by itself, then end everything."""
    for number in _STOP_SIGNALS:
        # nohup ignores the end of the terminal on purpose.
        if number.name != "SIGHUP" or signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)
    receiver, sender = socket.socketpair()
    sender.setblocking(False)
    # Both ends stay open until the process ends: it can also hang while Python shuts down.
    signal.set_wakeup_fd(sender.detach())
    has_left = threading.Event()
    watch = threading.Thread(target=_end_after_signal, args=(receiver, has_left), daemon=True)
    watch.start()
    try:
        yield
    except KeyboardInterrupt:
        has_left.set()
        watch.join()


def _end_after_signal(receiver: socket.socket, has_left: threading.Event) -> None:
    while (number := receiver.recv(1)[0]) not in _STOP_SIGNALS:
        pass
    # A child that ends in good order may leave orphans, so they are listed before and after.
    started = psutil.Process().children(recursive=True)
    has_left.wait(_GRACE_S)
    for process in *started, *psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            process.kill()
    print("Stopped. What was published before is intact.", file=sys.stderr, flush=True)
    os._exit(128 + number)
