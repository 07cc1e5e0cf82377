"""When composites start, and when they and their months can be used."""

from collections.abc import Iterator
from datetime import UTC, date, datetime, timedelta

import pandas as pd

from slopecast.storage.site.ndvi import NdviSource


def today() -> date:
    """The wall clock's day in UTC, which decides what a service can have by now."""
    return datetime.now(UTC).date()


def record_span(start: date, clock: date) -> tuple[date, date]:
    """The first and last day of the months that a record from `start` to `clock` needs."""
    # The first forecast uses a month from before the first reading.
    return (pd.Period(start, "M") - 2).start_time.date(), pd.Period(clock, "M").end_time.date()


def composite_starts(first: date, composite_days: int, last: date = date.max) -> Iterator[date]:
    """Every start from `first` to `last`. The cycle begins anew each January, on the same day."""
    phase = (first.timetuple().tm_yday - 1) % composite_days
    start = first
    while start <= last:
        yield start
        following = start + timedelta(composite_days)
        start = following if following.year == start.year else date(following.year, 1, 1 + phase)


def publication_lag(source: NdviSource) -> timedelta:
    """From a composite's first day until it is in hand.

    A month waits as long after its last day, on which a composite may still start. So its date
    follows from the settings alone, whichever files exist or appear later.
    """
    return timedelta(source.composite_days - 1 + source.publication_delay_days)
