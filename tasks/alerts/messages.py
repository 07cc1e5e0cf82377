"""The words of messages. Each stands alone, since it may be read late, and on a small screen."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from slopecast.models.alerts.decisions import Acknowledgement
from slopecast.models.alerts.levels import LEVELS
from slopecast.models.alerts.status import SiteStatus, StationStatus
from slopecast.models.findings import some_of
from slopecast.storage.site.file import Site
from slopecast.storage.site.notify import Receiver

# Chat and SMS services cut a long message short, and the link must survive that.
_STATIONS_IN_FULL = 3
_LONGEST_REASON = 600

# A subject, and the paragraphs of a body.
Words = tuple[str, list[str]]


@dataclass(frozen=True)
class LevelNews:
    """One station's level, and the level that was last announced for it."""

    station: str
    level: str
    previous_level: str
    reason: str
    level_time: datetime
    speed_mm_per_day: float
    # The level came and went between two reads of the data.
    is_past: bool = False


def level_words(site: Site, site_level: str, news: Sequence[LevelNews], repeat: bool) -> Words:
    """The worst station first: by its level, and then by its speed."""
    ordered = sorted(news, key=lambda item: (-LEVELS.index(item.level), -item.speed_mm_per_day))
    worst = ordered[0]
    stations = some_of([item.station for item in ordered if item.level == worst.level])
    subject = f"{worst.level.upper()} at {site_title(site)}: {stations}"
    if repeat:
        subject += " (not yet acknowledged)"
    elif worst.is_past:
        subject += " (since passed)"
    elif LEVELS.index(worst.level) < LEVELS.index(worst.previous_level):
        subject = (
            f"{site_title(site)}: {stations} down from {worst.previous_level} to {worst.level}"
        )
    lines = [_level_line(item) for item in ordered[:_STATIONS_IN_FULL]]
    if others := ordered[_STATIONS_IN_FULL:]:
        lines.append(f"Also: {some_of([f'{item.station} ({item.level})' for item in others])}.")
    return subject, [*lines, _action(site, site_level)]


def overdue_words(site: Site, status: SiteStatus, stations: Sequence[StationStatus]) -> Words:
    """For stations whose readings have stopped, that with the highest last level first."""
    ordered = sorted(stations, key=lambda station: -LEVELS.index(station.last_level))
    names = some_of([station.station for station in ordered])
    lines = [f"{item.station}: {item.level}. {item.reason}" for item in ordered[:_STATIONS_IN_FULL]]
    subject = f"Data overdue at {site_title(site)}: {names}"
    return subject, [*lines, _action(site, status.level)]


def failure_words(site_name: str, reason: str) -> Words:
    """For a refresh that failed."""
    action = "Action: put this right. Until then, the site's level and forecast may be out of date."
    return f"Refresh failed at {site_name}", [reason[:_LONGEST_REASON], action]


def trial_words(site: Site, receiver: Receiver) -> Words:
    """For a message that only tries a receiver out."""
    return f"Test message from {site_title(site)}", [
        f"This is a test, and needs no action. You will be told of {receiver.least_level} and "
        "above, of failed refreshes and of overdue data."
    ]


def decision_summary(decision: Acknowledgement) -> str:
    """What a decision has done, for the person who took it."""
    if decision.stand_down:
        return (
            f"{decision.station} is stood down from {decision.level}, until new readings raise it."
        )
    return f"{decision.by} acknowledged the {decision.level} at {decision.station}."


def body(paragraphs: Sequence[str], link: str, now: datetime) -> str:
    """The text of a message, which ends with its link and with when it was written."""
    return "\n\n".join([*paragraphs, f"Bulletin: {link}", f"As of {now:%Y-%m-%d %H:%M} UTC."])


def site_title(site: Site) -> str:
    """The site's name, and a label if its data is synthetic."""
    return site.name + " (synthetic data)" * site.synthetic


def _level_line(item: LevelNews) -> str:
    was = f", was {item.previous_level}" * (item.previous_level != item.level)
    read = f"{item.level_time:%Y-%m-%d %H:%M}".removesuffix(" 00:00")
    return f"{item.station}: {item.level}{was}. {item.reason} Reading of {read}."


def _action(site: Site, level: str) -> str:
    return f"Action, with the site at {level}: {getattr(site.alerts.actions, level)}"
