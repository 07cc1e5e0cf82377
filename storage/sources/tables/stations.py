"""Which stations are read, and what is said of those that are not."""

from collections.abc import Iterable, Iterator
from datetime import datetime

import pandas as pd

from slopecast.models.findings import Finding, some_of
from slopecast.storage.errors import InputError
from slopecast.storage.site.tables import DisplacementSource, TableSource

from .channels import Unread
from .clocks import when


def chosen_stations(names: pd.Categorical, source: TableSource) -> pd.Categorical:
    """One spelling for names that differ in case, and null for stations that are not wanted.

    A driver's rows all get the name "".
    """
    wanted = _listed(source)
    seen = names.categories[pd.unique(names.codes)]
    spelling = {name.casefold(): name for name in [*seen[::-1], *wanted]}
    if wanted and not seen.str.casefold().isin([name.casefold() for name in wanted]).any():
        raise InputError(
            f"[{source.quantity.section}] names {', '.join(wanted)}, but the table's stations are "
            f"{', '.join(seen[:30])}. Correct the name."
        )

    def chosen(name: str) -> str | None:
        is_wanted = (not wanted or name in wanted) and not source.ignores(name)
        if isinstance(source, DisplacementSource):
            return name if is_wanted or not name else None
        return "" if is_wanted else None

    renamed = [chosen(spelling.get(name.casefold(), name)) for name in names.categories]
    return pd.Categorical(pd.array(renamed, dtype="str")).take(names.codes)


def newcomers(
    unread: list[Unread], source: DisplacementSource, start: datetime, until: datetime | None
) -> Iterator[Finding]:
    """What is not read although it began on a later day than `start`, and before `until`."""
    by_header = source.layout == "wide" and not source.stations
    remedy = "Give its unit of length in its header" if by_header else "List it in `stations`"
    newest_first = sorted(unread, key=lambda first: first.date, reverse=True)
    for name, first in {first.name: first for first in newest_first}.items():
        if pd.Timestamp(first.date).normalize() > start and first.date < (until or datetime.max):
            message = (
                f"{first.address}: `{name}` has numbers from {when(first.date)} on, and is not "
                f'read. {remedy}, or leave it out on purpose with `ignore = ["{name}"]`.'
            )
            yield Finding("displacement", "unread station", "warning", message, date=first.date)


def unmatched_names(present: list[str], source: DisplacementSource) -> Iterator[Finding]:
    """The stations that the site file names and the table lacks."""
    named: dict[str, Iterable[str | None]] = {
        "stations": _listed(source),
        "resets": [reset.station for reset in source.resets],
        "exclusions": [exclusion.station for exclusion in source.exclusions],
        "downslope": source.downslope if isinstance(source.downslope, dict) else [],
    }
    known = {name.casefold() for name in present}
    return (
        Finding(
            "displacement",
            "unread station" if setting == "stations" else "station",
            "warning",
            f"`{setting}` names {name}, but the table's stations are {some_of(present)}. Correct "
            "the name, or remove it.",
        )
        for setting, names in named.items()
        for name in names
        if name and name.casefold() not in known
    )


def _listed(source: TableSource) -> list[str]:
    return [source.station] if source.station else list(getattr(source, "stations", None) or [])
