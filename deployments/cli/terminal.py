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
from slopecast.tasks.runtime.logs import VERBOSE_VARIABLE, tidy_logs

_DEFAULT_API_URL = "http://127.0.0.1:4200/api"
# For any server that a command starts, embedded or under `up`.
_SERVER_DEFAULTS = {
    # Prefect's own default lets any web page call a server on this machine.
    "PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS": "https://none.invalid",
    "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
    # The embedded server migrates its database on first use, which a busy machine is slow to do.
    "PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS": "180",
}


def say(message: str) -> None:
    """Print a remark, apart from the output that a user may pipe elsewhere."""
    print(message, file=sys.stderr)


def be_verbose(wanted: bool) -> bool:
    """Have this process, and the runs that it starts, show the state of each task."""
    if wanted:
        os.environ[VERBOSE_VARIABLE] = "1"
    return wanted


def configure_process() -> None:
    """Set up the process of a command, before Prefect is imported and reads its settings."""
    os.environ |= _SERVER_DEFAULTS | dict(os.environ)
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


def use_any_server() -> None:
    """Use the configured Prefect server, or else let Prefect embed one."""
    from prefect.logging.configuration import setup_logging
    from prefect.settings import get_current_settings

    if get_current_settings().api.url:
        require_server()
    else:
        # The embedded server listens on loopback too, where any web page could call it.
        password = f"slopecast:{secrets.token_hex(16)}"
        _set_prefect_variables(
            PREFECT_SERVER_EPHEMERAL_ENABLED="true",
            PREFECT_SERVER_API_AUTH_STRING=password,
            PREFECT_API_AUTH_STRING=password,
        )
    setup_logging()
    tidy_logs()
    if not os.environ.get(VERBOSE_VARIABLE):
        # Which run or task a line comes from matters only in the UI.
        for handler in logging.getLogger().handlers:
            handler.setFormatter(logging.Formatter("%(message)s"))


def require_server() -> None:
    """Require the configured Prefect server, or else the one that `slopecast up` starts."""
    import httpx
    from prefect.client.orchestration import get_client
    from prefect.settings import get_current_settings

    from slopecast.storage.addresses import shown

    url = get_current_settings().api.url or _DEFAULT_API_URL
    _set_prefect_variables(PREFECT_API_URL=url)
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


def _set_prefect_variables(**variables: str) -> None:
    """Set them for child processes, and for every thread of the Prefect that is imported here."""
    from prefect.context import refresh_global_settings_context

    os.environ |= variables
    refresh_global_settings_context()
