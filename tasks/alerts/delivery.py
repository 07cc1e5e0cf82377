"""Empty a site's outbox. A message leaves it only after its receiver has taken it."""

import hashlib
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context

from slopecast.storage.errors import RunError
from slopecast.storage.store.outbox import PREFECT, Message
from slopecast.storage.store.store import Store
from slopecast.tasks.runtime.progress import run_logger

from .channels import UndeliveredError, send

# A message that is refused must not keep back the next, but a receiver that hangs is soon left.
_LONGEST_FAILING_S = 5.0


@contextmanager
def delivering(store: Store, has_server: bool = True) -> Iterator[None]:
    """Send to all receivers side by side while the block runs, and then wait for them.

    Without a Prefect server, events and blocks' messages stay for a process that has one.
    """
    receivers = {message.receiver for message in store.manifest().outbox}
    reachable = [name for name in receivers if has_server or name.startswith("$")]
    with ThreadPoolExecutor(len(reachable) or 1) as threads:
        for receiver in reachable:
            threads.submit(copy_context().run, deliver_to, store, receiver)
        yield


def deliver_to(store: Store, receiver: str) -> bool:
    """Send a receiver its messages, oldest first. Returns whether none is left. It never raises."""
    try:
        # Two processes must not send the same message. The lock holds up no other receiver.
        with store.lock(f"receiver-{hashlib.sha256(receiver.encode()).hexdigest()[:12]}"):
            _send_waiting(store, receiver)
    except (RunError, OSError) as error:
        run_logger().warning("Not sent to %s: %s. It will be tried again.", receiver, error)
        return False
    return True


def _send_waiting(store: Store, receiver: str) -> None:
    waiting = [message for message in store.manifest().outbox if message.receiver == receiver]
    refusal, started = None, time.monotonic()
    # A site of many stations has many events, which are struck off together.
    sent_events: list[Message] = []
    for message in waiting:
        try:
            send(message)
        except UndeliveredError as error:
            refusal = error
            if time.monotonic() - started > _LONGEST_FAILING_S:
                break
            continue
        if receiver == PREFECT:
            sent_events.append(message)
        else:
            _strike_off(store, [message])
            run_logger().info("Sent to %s: %s", receiver, message.subject)
    if sent_events:
        _strike_off(store, sent_events)
    if refusal:
        raise refusal


def _strike_off(store: Store, sent: list[Message]) -> None:
    ids = {message.id for message in sent}
    with store.editing() as manifest:
        manifest.outbox = [message for message in manifest.outbox if message.id not in ids]
