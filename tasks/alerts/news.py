"""Work out what people have not been told yet, and put it into the manifest's outbox.

Each function changes only the manifest that it is given. The news is therefore saved in the same
step as the result that it tells of, and a rerun finds nothing to add.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import Any

import pandas as pd

from slopecast.models.alerts.levels import LEVELS, RAISED
from slopecast.models.alerts.status import (
    SiteStatus,
    current_status,
    is_in_service,
    newest_rows,
    recorded_statuses,
)
from slopecast.storage.errors import InputError
from slopecast.storage.site.file import Site, open_site
from slopecast.storage.site.notify import Receiver
from slopecast.storage.store.links import page_address
from slopecast.storage.store.outbox import PREFECT, Message
from slopecast.storage.store.store import Manifest, Store
from slopecast.tasks.runtime import events

from . import messages
from .messages import LevelNews, Words


def queue_news(
    manifest: Manifest, store: Store, site: Site, now: datetime, passed: pd.DataFrame | None = None
) -> None:
    """Queue changed levels, repeats of an alarm, decisions and overdue data.

    `passed` has the rows of levels that came and went since the alerts published before.
    """
    # A run that began before the site file was edited must not bring back its old receivers.
    with suppress(InputError):
        site = open_site(store.site_file)[0] if store.site_file else site
    known_receivers = manifest.told.receivers
    _keep_receivers(manifest, site)
    if not (ref := manifest.published.get("alerts")) or not store.has(ref):
        return
    alerts, decisions = store.get(ref), store.acknowledgements()
    status = current_status(alerts, now, decisions)
    recorded = recorded_statuses(alerts, decisions)
    rows = list(newest_rows(alerts).itertuples())
    standing = [
        replace(_news_of(row), level=station.level, reason=station.reason)
        for row, station in zip(rows, recorded, strict=True)
    ]
    past = [] if passed is None else [_news_of(row, is_past=True) for row in passed.itertuples()]
    stood_down = {
        item.station for item, row in zip(standing, rows, strict=True) if item.level != row.level
    }

    changes = list(_changes(manifest, [*past, *standing], stood_down))
    manifest.told.eased_alarms = {
        row.station: row.level_time.to_pydatetime()
        for row in rows
        if row.level == "alarm" and row.level_time < row.reading_time
    }
    for change in changes:
        if change.level != change.previous_level:
            queue_event(manifest, _change_event(site, change))
    _queue_decisions(manifest, site, status)

    by_clock = {station.station: station for station in status.stations}
    unanswered = [
        replace(item, reason=by_clock[item.station].reason)
        for item in standing
        if item.level == "alarm" and not by_clock[item.station].acknowledgement
    ]
    for receiver in site.notify:
        # A receiver that was just added has heard nothing, so all that stands is news to it.
        is_new = receiver.name not in known_receivers
        news = [*past, *standing] if is_new else changes
        news = [item for item in news if receiver.hears_of(item.level, item.previous_level)]
        repeat = not news and _is_due_a_repeat(manifest, receiver, now)
        if news := unanswered if repeat else news:
            words = messages.level_words(site, status.level, news, repeat)
            queue_message(manifest, store, [receiver.name], words, now)
        if any(item.level == "alarm" for item in news):
            manifest.told.reminded_at[receiver.name] = now
    _queue_overdue(manifest, store, site, status, now)


def _keep_receivers(manifest: Manifest, site: Site) -> None:
    """Note the site's receivers, and drop what waits for one that it no longer has."""
    names = manifest.told.receivers = [receiver.name for receiver in site.notify]
    manifest.outbox = [item for item in manifest.outbox if item.receiver in (PREFECT, *names)]


def queue_message(
    manifest: Manifest, store: Store, receivers: Sequence[str], words: Words, now: datetime
) -> None:
    """Add the same message for each of these receivers."""
    subject, body = " ".join(words[0].split()), messages.body(words[1], page_address(store), now)
    manifest.outbox += [Message(receiver=name, subject=subject, body=body) for name in receivers]


def queue_event(manifest: Manifest, event: dict[str, Any]) -> None:
    """Add an event for the Prefect server."""
    manifest.outbox.append(Message(receiver=PREFECT, subject=event["event"], event=event))


def _news_of(row: Any, is_past: bool = False) -> LevelNews:
    speed = 0.0 if pd.isna(row.velocity_mm_per_day) else abs(row.velocity_mm_per_day)
    return LevelNews(row.station, row.level, row.level, row.reason, row.level_time, speed, is_past)


def _changes(
    manifest: Manifest, levels: Sequence[LevelNews], stood_down: set[str]
) -> Iterator[LevelNews]:
    """Each level that is news, which is then noted as announced."""
    has_forecast = manifest.published["alerts"] != manifest.raised_alerts
    for item in levels:
        before = manifest.announced_levels.get(item.station, "unknown")
        rose = LEVELS.index(item.level) > max(LEVELS.index(before), LEVELS.index("normal"))
        # The forecast may add one level, up to `warning`, so other falls wait for it.
        fell_surely = before == "alarm" or (before, item.level) == ("warning", "normal")
        is_sure = rose or fell_surely or has_forecast or item.station in stood_down
        # A period keeps its highest level, which must not hide a second surge within it.
        eased = manifest.told.eased_alarms.get(item.station)
        surges_again = item.level == "alarm" and eased is not None and item.level_time > eased
        if (is_sure and item.level != before) or surges_again:
            manifest.announced_levels[item.station] = item.level
            yield replace(item, previous_level=before)


def _change_event(site: Site, change: LevelNews) -> dict[str, Any]:
    payload = {
        "station": change.station,
        "level": change.level,
        "previous_level": change.previous_level,
        "date": f"{change.level_time:%Y-%m-%d}",
        "reason": change.reason,
    }
    title = f"{change.level.upper()} at {site.name}: {change.station}" * (change.level in RAISED)
    return events.site_event(events.ALERT_CHANGED, site.name, payload, title, level=change.level)


def _is_due_a_repeat(manifest: Manifest, receiver: Receiver, now: datetime) -> bool:
    """Repeats do not pile up behind an outage."""
    if not receiver.repeat_minutes or any(
        item.receiver == receiver.name for item in manifest.outbox
    ):
        return False
    last = manifest.told.reminded_at.get(receiver.name)
    return last is None or abs(now - last).total_seconds() >= 60 * receiver.repeat_minutes


def _queue_decisions(manifest: Manifest, site: Site, status: SiteStatus) -> None:
    told = manifest.told.acknowledged_at
    for decision in filter(None, (station.acknowledgement for station in status.stations)):
        if decision.station not in told or decision.acknowledged_at > told[decision.station]:
            told[decision.station] = pd.Timestamp(decision.acknowledged_at).to_pydatetime()
            names = "station", "level", "by", "note", "stand_down"
            payload = {name: getattr(decision, name) for name in names}
            queue_event(manifest, events.site_event(events.ALERT_ACKNOWLEDGED, site.name, payload))


def _queue_overdue(
    manifest: Manifest, store: Store, site: Site, status: SiteStatus, now: datetime
) -> None:
    """Each silence is told once, if it hides a raised level or leaves the site without a level."""
    told = manifest.told
    if status.stale and told.stale_since != status.reading_time:
        told.stale_since = status.reading_time
        payload = {"reason": status.reason, "last_level": status.last_level}
        queue_event(manifest, events.site_event(events.DATA_STALE, site.name, payload))
    silent = [
        station
        for station in status.stations
        if station.overdue
        and told.overdue.get(station.station) != station.reading_time
        and is_in_service(station, status.reading_time)
        and (status.stale or status.level == "unknown" or station.last_level in RAISED)
    ]
    if silent and told.receivers:
        told.overdue |= {station.station: station.reading_time for station in silent}
        words = messages.overdue_words(site, status, silent)
        queue_message(manifest, store, told.receivers, words, now)
