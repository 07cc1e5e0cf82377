"""When composites start, and when they and their months can be used."""

from collections.abc import Iterator
from datetime import date, timedelta
from itertools import takewhile
from typing import NamedTuple

from slopecast.storage.site.ndvi import NdviSource

MODIS_DAYS = 16


class Slot(NamedTuple):
    """A place in a product's calendar of composites."""

    start: date
    product: str

    def __str__(self) -> str:
        return f"{self.product}.A{self.start:%Y%j}"


_FIRST_SLOTS = {
    "terra": Slot(date(2000, 2, 18), "MOD13Q1"),
    "aqua": Slot(date(2002, 7, 4), "MYD13Q1"),
}


def modis_slots(source: NdviSource, first: date, last: date) -> list[Slot]:
    """The composites that start in this span, newest first."""
    slots = {
        Slot(start, product)
        for mission_start, product in map(_FIRST_SLOTS.__getitem__, source.satellites)
        for start in takewhile(last.__ge__, composite_starts(mission_start, MODIS_DAYS))
        if start >= first
    }
    return sorted(slots, reverse=True)


def composite_starts(first: date, days: int) -> Iterator[date]:
    """Every start from `first` on. The cycle begins anew each January, on the same day."""
    phase = (first.timetuple().tm_yday - 1) % days
    start = first
    while True:
        yield start
        following = start + timedelta(days)
        start = following if following.year == start.year else date(following.year, 1, 1 + phase)


def publication_lag(source: NdviSource) -> timedelta:
    """From a composite's first day until it is in hand.

    A month waits as long after its last day, on which a composite may still start. So its date
    follows from the settings alone, whichever files exist or appear later.
    """
    return timedelta(source.composite_days - 1 + source.publication_delay_days)
