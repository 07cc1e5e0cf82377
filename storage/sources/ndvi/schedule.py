"""When composites start, and when they and their months can be used."""

from collections.abc import Iterator
from datetime import date, timedelta

from slopecast.storage.site.ndvi import NdviSource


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
