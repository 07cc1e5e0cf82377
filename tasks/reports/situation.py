"""What is true of a site now, from its store alone. Pages and `status` all begin here."""

from dataclasses import dataclass, replace
from datetime import datetime, time
from functools import cached_property
from typing import Any

import pandas as pd

from slopecast.models.alerts.levels import LEVELS, WARNING
from slopecast.models.alerts.status import SiteStatus, StationStatus, current_status, newest_rows
from slopecast.models.findings import unused_readings
from slopecast.storage.site.alerts import Actions
from slopecast.storage.store.store import Manifest, Store

from .overtaken import CurrentForecast, current_forecast
from .published import UNREADABLE, Published
from .wording import utc

# These are published ahead of the rest of a refresh, so the newest count.
_FROM_READINGS = "alerts", "readings", "findings", "checks", "inputs"
_NOT_JUDGED = "The last refresh failed, so newer readings may not have been judged."


@dataclass(frozen=True)
class Situation:
    store: Store
    now: datetime
    manifest: Manifest
    # Why the manifest cannot be read, if it cannot.
    damage: str = ""

    @classmethod
    def of(cls, store: Store, now: datetime) -> "Situation":
        """Read the store's manifest. Tables are read when they are first needed."""
        try:
            return cls(store, now, store.manifest())
        except (*UNREADABLE, KeyError, TypeError) as error:
            return cls.damaged(store, now, error)

    @classmethod
    def damaged(cls, store: Store, now: datetime, error: Exception) -> "Situation":
        """A site of which nothing is known but that reading its store gave this error."""
        return cls(store, now, Manifest(), f"Its store cannot be read: {error}")

    @property
    def name(self) -> str:
        """The site's name, which is that of its folder in the store."""
        return self.store.url.replace("\\", "/").rpartition("/")[2]

    @property
    def clock(self) -> datetime:
        """The time that readings are judged by. A replay shows what was said on its day."""
        return datetime.combine(self.store.as_of, time.max) if self.store.as_of else self.now

    @cached_property
    def last_refresh(self) -> Published:
        """What the last refresh that finished published. A backtest does not change it."""
        return Published(self.store, self.manifest.refreshes[-1] if self.manifest.refreshes else {})

    @cached_property
    def published(self) -> Published:
        """The last refresh, with whatever has been made of the readings since."""
        latest = self.manifest.current
        newer = {name: latest[name] for name in _FROM_READINGS if name in latest}
        return Published(self.store, self.last_refresh.outputs | newer)

    @property
    def is_ahead(self) -> bool:
        """Whether the levels are newer than the last refresh that finished."""
        return self.published.outputs.get("alerts") != self.last_refresh.outputs.get("alerts")

    @property
    def settings(self) -> dict[str, Any]:
        """The site's settings, as the last run read them."""
        return dict((self.published.get("inputs") or {}).get("settings", {}))

    @property
    def title(self) -> str:
        """The name, and whether the data is synthetic or the run a replay."""
        synthetic = " (synthetic data)" if self.settings.get("synthetic") else ""
        replay = f", replayed as of {self.store.as_of}" if self.store.as_of else ""
        return self.name + synthetic + replay

    @cached_property
    def acknowledgements(self) -> pd.DataFrame:
        """Every decision, oldest first."""
        return self.store.acknowledgements()

    @cached_property
    def status(self) -> SiteStatus | None:
        """The levels by the clock, the worst station first. None if there are none to read."""
        alerts = self.published.rows("alerts")
        if alerts.empty:
            return None
        status = current_status(alerts, self.clock, self.acknowledgements)
        if self.manifest.failure:
            status = _after_failure(status)
        stations = sorted(
            status.stations, key=lambda one: (danger(one), one.speed_mm_per_day), reverse=True
        )
        return replace(status, stations=stations)

    @property
    def stations(self) -> list[StationStatus]:
        """Each station's level, the worst first."""
        return self.status.stations if self.status else []

    @property
    def unacknowledged(self) -> list[str]:
        """The stations at `warning` or `alarm` on which no one has recorded a decision."""
        return [
            station.station
            for station in self.stations
            if LEVELS.index(station.level) >= WARNING and not station.acknowledgement
        ]

    @property
    def level(self) -> str:
        """The site's level. It is never `normal` after a failed refresh, or when overdue."""
        return self.status.level if self.status else "unknown"

    @property
    def reason(self) -> str:
        """Why the site has its level."""
        if self.status:
            return self.status.reason
        if "alerts" in self.published.outputs:
            return "The file of its levels is lost or damaged. Run `slopecast refresh`."
        if self.manifest.failure:
            return "No refresh has got as far as the levels."
        return self.damage or "It has not been refreshed yet."

    @property
    def action(self) -> str:
        """What the site's response plan says for its level."""
        actions = Actions().model_dump() | self.settings.get("alerts", {}).get("actions", {})
        return str(actions[self.level])

    @cached_property
    def forecast(self) -> CurrentForecast:
        """What stands of the last forecast."""
        then = self.last_refresh.rows("alerts") if self.is_ahead else None
        return current_forecast(
            self.published.rows("forecast"), self.published.rows("alerts"), then
        )

    @property
    def missing_inputs(self) -> list[str]:
        """The messages on sources that the run did without."""
        return list(self.published.rows("findings", severity="error").get("message", ()))

    @property
    def unused_readings(self) -> list[str]:
        """The messages on readings that could have changed a level, had they been used."""
        findings = self.published.rows("findings")
        return unused_readings(findings) if len(findings) else []

    @property
    def notices(self) -> list[tuple[str, str]]:
        """What whoever sees the level must be told, as titles and texts."""
        told = []
        if failure := self.manifest.failure:
            told.append(("Refresh failed", f"{utc(failure.failed_at)}. {failure.reason}"))
        for station in self.stations:
            if decision := station.acknowledgement:
                who = f"{decision.level} at {decision.station}, by {decision.by}"
                title = "Stood down" if decision.stand_down else "Acknowledged"
                told.append((title, f"{who}, {utc(decision.acknowledged_at)}. {decision.note}"))
        told += [("Missing input", message) for message in self.missing_inputs]
        return told + [("Not used", message) for message in self.unused_readings]


def worst_first(alerts: pd.DataFrame) -> list[str]:
    """The stations by their latest level, and then by their speed."""
    rows = newest_rows(alerts)
    ranked = rows.assign(
        rank=rows["level"].map(LEVELS.index), speed=rows["velocity_mm_per_day"].abs()
    )
    return list(ranked.sort_values(["rank", "speed"], ascending=False, kind="stable")["station"])


def danger(station: StationStatus) -> float:
    """A rank for sorting. What cannot be judged comes just before the level it was last at."""
    if station.level != "unknown":
        return LEVELS.index(station.level)
    return max(LEVELS.index(station.last_level), LEVELS.index("normal")) + 0.5


def _after_failure(status: SiteStatus) -> SiteStatus:
    """`normal` needs evidence, which a failed refresh has not given. A raised level stands."""
    stations = [
        replace(station, level="unknown", reason=_NOT_JUDGED)
        if station.level == "normal"
        else station
        for station in status.stations
    ]
    if status.level == "normal":
        status = replace(status, level="unknown", reason=_NOT_JUDGED)
    elif status.level == "unknown" and not status.stale:
        worst = max(status.stations, key=danger)
        status = replace(status, reason=f"{_NOT_JUDGED} {worst.station}: {worst.reason}")
    return replace(status, stations=stations)
