"""Which stations are read, and what is said of those that are not."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime

import numpy as np
import pandas as pd

from slopecast.models.findings import Finding, some_of
from slopecast.storage.errors import InputError
from slopecast.storage.site.tables import DisplacementSource, TableSource

from .expectations import when


@dataclass(frozen=True)
class Unread:
    """The first number, in one file, of a column or a station that is not read."""

    name: str
    date: datetime
    address: str
    remedy: str = "Add it to `stations`"


def station_spans(table: pd.DataFrame) -> Iterator[tuple[str, slice]]:
    """Each station's rows, in a table that is ordered by station."""
    stations = table["station"].array
    edges = np.searchsorted(stations.codes, np.arange(len(stations.categories) + 1)).tolist()
    for name, start, stop in zip(stations.categories, edges, edges[1:], strict=False):
        if stop > start:
            yield name, slice(start, stop)


def chosen_stations(names: pd.Categorical, source: TableSource) -> pd.Categorical:
    """One spelling for names that differ in case, and NaN for stations that are not wanted."""
    wanted = _listed(source)
    seen = names.categories[pd.unique(names.codes)]
    spelling = {name.casefold(): name for name in [*seen[::-1], *wanted]}
    if wanted and not seen.str.casefold().isin([name.casefold() for name in wanted]).any():
        raise InputError(
            f"[{source.quantity.section}] names {', '.join(wanted)}, but the table's stations are "
            f"{', '.join(seen[:30])}. Correct the name."
        )
    renamed = [spelling.get(name.casefold(), name) for name in names.categories]
    if not isinstance(source, DisplacementSource):
        renamed = ["" if not wanted or name in wanted else None for name in renamed]
    elif wanted:
        renamed = [name if name in wanted or not name else None for name in renamed]
    renamed = [None if name and source.ignores(name) else name for name in renamed]
    return pd.Categorical(pd.array(renamed, dtype="str")).take(names.codes)


def newcomers(unread: list[Unread], start: datetime, until: datetime | None) -> list[Finding]:
    """What is not read although it began after `start`, when the site file could not know it."""
    first = {each.name: each for each in sorted(unread, key=lambda each: each.date, reverse=True)}
    return [
        Finding(
            "displacement",
            "unread station",
            "warning",
            f"{each.address}: `{name}` has numbers from {when(each.date)} on, and is not read. "
            f'{each.remedy}, or leave it out on purpose with `ignore = ["{name}"]`.',
            date=each.date,
        )
        for name, each in first.items()
        if each.date.date() > start.date() and not (until and each.date >= until)
    ]


def unmatched_names(present: list[str], source: DisplacementSource) -> list[Finding]:
    """Stations that the site file names and the table lacks, and the other way round."""
    named: dict[str, Iterable[str | None]] = {
        "stations": _listed(source),
        "resets": [reset.station for reset in source.resets],
        "exclusions": [exclusion.station for exclusion in source.exclusions],
        "downslope": source.downslope if isinstance(source.downslope, dict) else [],
    }
    known = {name.casefold() for name in present}
    findings = [
        Finding(
            "displacement",
            "unread station" if setting == "stations" else "station",
            "warning",
            f"`{setting}` names {name}, but the table's stations are {some_of(present)}. Correct "
            "the name, or remove it.",
        )
        for setting, names in named.items()
        for name in dict.fromkeys(names)
        if name and name.casefold() not in known
    ]
    if isinstance(source.azimuth_deg, dict):
        aimed = {name.casefold() for name in source.azimuth_deg}
        for name in present:
            if name and name.casefold() not in aimed and source.has_components(name):
                message = (
                    f"`azimuth_deg` gives no direction for {name}, so the length of its "
                    "horizontal movement is taken. Add it."
                )
                findings.append(Finding("displacement", "direction", "warning", message, name))
    return findings


def _listed(source: TableSource) -> list[str]:
    return [source.station] if source.station else list(getattr(source, "stations", None) or [])
