"""Hand one message to Apprise, to a Prefect notification block, or to the Prefect server.

Libraries' errors and logs may quote an address, which is a secret. None of their text is passed on.
"""

import asyncio
import inspect
import logging
import os
import re
from typing import TYPE_CHECKING, Any

from slopecast.storage.errors import RunError
from slopecast.storage.store.outbox import Message

if TYPE_CHECKING:
    from apprise import Apprise


class UndeliveredError(RunError):
    """A receiver did not take a message. The text holds no secret."""


def send(message: Message) -> None:
    """Return once the receiver has taken the message, or raise `UndeliveredError`."""
    try:
        if message.event:
            from slopecast.tasks.runtime.events import send_event

            send_event(message.event, message.id)
        elif message.receiver.startswith("$"):
            _send_by_apprise(message)
        else:
            _send_by_block(message)
    except UndeliveredError:
        raise
    except Exception as error:
        status = getattr(getattr(error, "response", None), "status_code", None)
        cause = f"it answered {status}" if status else f"sending raised {type(error).__name__}"
        raise UndeliveredError(cause) from None


def apprise_client(receiver: str) -> "Apprise":
    """The client for the URL in a receiver's variable. The first call loads Apprise's plugins."""
    from apprise import Apprise, AppriseAsset

    _silence_apprise()
    if not (url := os.environ.get(receiver.removeprefix("$"), "").strip()):
        raise UndeliveredError("that variable is not set for this process")
    client = Apprise(asset=AppriseAsset(app_id="slopecast", app_desc="slopecast"))
    if not client.add(url):
        raise UndeliveredError("that variable holds no Apprise URL, such as mailtos://...")
    return client


def _send_by_apprise(message: Message) -> None:
    # As `text`, a station's name is escaped for the services that take HTML.
    result = apprise_client(message.receiver).notify(
        message.body, message.subject, body_format="text"
    )
    if not result:
        status = re.search(r"error=(\d{3})\b", " ".join(line.message for line in result.logs()))
        raise UndeliveredError(
            f"it answered {status[1]}" if status else "it could not be reached, or it refused"
        )


def _send_by_block(message: Message) -> None:
    from prefect.blocks.abstract import NotificationBlock
    from prefect.blocks.core import Block

    _silence_apprise()
    try:
        block: Any = Block.load(message.receiver)
    except ValueError:
        raise UndeliveredError("the Prefect server has no such block") from None
    if not isinstance(block, NotificationBlock):
        raise UndeliveredError("that block is not one for notifications")
    with block.raise_on_failure():
        # Blocks from other packages may only be asynchronous.
        if inspect.iscoroutine(sent := block.notify(message.body, message.subject)):
            asyncio.run(sent)


def _silence_apprise() -> None:
    log = logging.getLogger("apprise")
    log.propagate = False
    if not log.handlers:
        log.addHandler(logging.NullHandler())
