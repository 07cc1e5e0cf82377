"""The commands for people on duty. Like the others, each imports what it needs."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer

from slopecast.storage.errors import InputError, RunError

from .arguments import SiteFile, SiteFiles
from .terminal import require_server, say

app = typer.Typer()


@app.command()
def acknowledge(
    site: SiteFile,
    station: Annotated[str, typer.Option(help="The station whose level you have seen.")],
    by: Annotated[str, typer.Option(metavar="NAME", help="Who decides.")],
    note: Annotated[str, typer.Option(help="What you found or did.")],
    stand_down: Annotated[
        bool, typer.Option("--stand-down", help="Lower the level until new readings raise it.")
    ] = False,
) -> None:
    """Record who has seen a raised level, which stops the repeats of an alarm."""
    from slopecast.storage.site.file import open_site
    from slopecast.tasks.alerts.messages import decision_summary
    from slopecast.tasks.alerts.telling import record_decision, tell

    settings, store = open_site(site)
    say(decision_summary(record_decision(store, settings, station, by, note, stand_down)))
    tell(store, _has_server())


@app.command()
def test_message(site: SiteFile) -> None:
    """Send a test message to each of the site's [[notify]] receivers."""
    from slopecast.storage.site.file import open_site
    from slopecast.storage.store.links import page_address
    from slopecast.storage.store.outbox import Message
    from slopecast.tasks.alerts import messages
    from slopecast.tasks.alerts.channels import UndeliveredError, send

    settings, store = open_site(site)
    if not settings.notify:
        raise InputError(f'{site} has no receiver. Add [[notify]] with url_env = "DUTY_PHONE".')
    failed = []
    for receiver in settings.notify:
        subject, paragraphs = messages.trial_words(settings, receiver)
        body = messages.body(paragraphs, page_address(store), datetime.now(UTC))
        try:
            if receiver.block:
                require_server()
            send(Message(receiver=receiver.name, subject=subject, body=body))
            say(f"Sent to {receiver.name}.")
        except (UndeliveredError, InputError) as error:
            failed.append(f"Not sent to {receiver.name}: {str(error).rstrip('.')}.")
    if failed:
        raise RunError("\n".join(failed))


@app.command()
def lane(sites: SiteFiles) -> None:
    """Raise and send alerts as soon as data lands, beside your own server. `up` does this too."""
    from slopecast.storage.site.file import site_file

    require_server()
    from slopecast.deployments.lane import run_lane

    run_lane([site_file(site) for site in sites])


@contextmanager
def failure_recorded(site: Path, is_replay: bool) -> Iterator[None]:
    """A refresh that is refused before its flow starts has failed too, and must be heard of."""
    try:
        yield
    except InputError as error:
        if not is_replay and site.exists():
            from slopecast.tasks.alerts.telling import record_failure, tell

            if store := record_failure(site, str(error), _has_server()):
                tell(store, _has_server())
        raise


def _has_server() -> bool:
    return bool(os.environ.get("PREFECT_API_URL"))
