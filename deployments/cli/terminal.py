"""How commands meet the terminal and find their Prefect server."""

import errno
import logging
import os
import secrets
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from io import TextIOWrapper
from typing import cast

from slopecast.storage.errors import InputError, RunError

_DEFAULT_API_URL = "http://127.0.0.1:4200/api"


def say(message: str) -> None:
    print(message, file=sys.stderr)


def configure_terminal() -> None:
    # A station's name that the terminal cannot show must not fail a run that has finished.
    cast(TextIOWrapper, sys.stdout).reconfigure(errors="backslashreplace")
    # Prefect takes over the root logger later; this keeps slopecast's own lines in view.
    log = logging.getLogger("slopecast")
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    log.propagate = False


@contextmanager
def explained_failures() -> Iterator[None]:
    """End with a message for what the user can put right. A bug keeps its traceback."""
    try:
        yield
    except RunError as error:
        sys.exit(f"error: {error}")
    except OSError as error:
        if error.errno is None:
            raise
        full = " Free some space, or run `slopecast prune`." if error.errno == errno.ENOSPC else ""
        sys.exit(f"error: {error}.{full} What was published before is intact.")


def with_any_server() -> None:
    """Use the configured Prefect server, or else let Prefect embed one."""
    from prefect.logging.configuration import setup_logging
    from prefect.settings import get_current_settings

    if get_current_settings().api.url:
        with_server()
    else:
        # The embedded server listens on loopback too, where any web page could call it.
        password = f"slopecast:{secrets.token_hex(16)}"
        _set(
            PREFECT_SERVER_EPHEMERAL_ENABLED="true",
            PREFECT_SERVER_API_AUTH_STRING=password,
            PREFECT_API_AUTH_STRING=password,
        )
    setup_logging()
    for handler in logging.getLogger().handlers:
        # A bar shows the progress of training; the UI has a line for each fit.
        handler.addFilter(
            lambda line: getattr(line, "task_name", "") != "train" or line.levelno > logging.INFO
        )


def with_server() -> None:
    """Require the configured Prefect server, or else the one that `slopecast up` starts."""
    import httpx
    from prefect.client.orchestration import get_client
    from prefect.settings import get_current_settings

    from slopecast.storage.addresses import shown

    url = get_current_settings().api.url or _DEFAULT_API_URL
    _set(PREFECT_API_URL=url)
    try:
        with get_client(sync_client=True) as client:
            client.hello()
    except httpx.TransportError:
        raise InputError(
            f"No Prefect server answers at {shown(url)}. "
            "Start one with `slopecast up`, or correct PREFECT_API_URL."
        ) from None
    except httpx.HTTPStatusError as error:
        raise InputError(
            f"{shown(url)} answers {error.response.status_code}. PREFECT_API_URL should end in "
            "/api, and PREFECT_API_AUTH_STRING should hold the server's user:password."
        ) from None


def _set(**variables: str) -> None:
    """Set Prefect's variables for child processes, and for the Prefect that is imported already."""
    from prefect import context
    from prefect.settings import Settings

    os.environ |= variables
    profile = context.get_settings_context().profile
    # Threads that carry no context of their own fall back on this one.
    context.GLOBAL_SETTINGS_CONTEXT = context.SettingsContext(profile=profile, settings=Settings())
