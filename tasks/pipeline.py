"""The runs of stages that the flows and the Python API share, from sources to a forecast."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from slopecast import __version__
from slopecast.models.record.drivers import NDVI
from slopecast.models.record.periods import Step
from slopecast.models.record.record import Record
from slopecast.storage.site.file import Site
from slopecast.storage.store.store import Outputs, Ref, Store

from .forecast.issue import Forecast, issue_forecast
from .forecast.members import Member, forecast_members, train_members
from .ingest.align import align_record, screen_readings
from .ingest.ndvi import load_ndvi
from .ingest.validate import load_displacement, load_driver
from .runtime.stage import FindingsRef, Parts, PublishedRef


@dataclass(frozen=True)
class Readings:
    """The screened displacement readings, which are all that an alert needs."""

    parts: Parts
    table: Ref
    start: datetime
    # The time that the record has reached, which is not the wall clock's.
    clock: datetime
    # The settings and the files that have been read so far.
    inputs: PublishedRef


@dataclass(frozen=True)
class Ndvi:
    ndvi: PublishedRef
    ndvi_map: PublishedRef
    findings: FindingsRef


@dataclass(frozen=True)
class Prepared:
    """The readings and the drivers on one calendar."""

    parts: Parts
    record: Record
    inputs: PublishedRef
    # The stored form of the record and `inputs`, which an issued forecast keeps for good.
    provenance: Outputs
    # NDVI with its gaps filled from later composites too. Only a study may use it.
    centred_ndvi: Ref | None


def read_and_screen(store: Store, site: Site) -> Readings:
    """Fetch, validate and screen the displacement. Only this can stop a run on bad data."""
    source = load_displacement(store, site.displacement, store.as_of)
    screened = screen_readings(store, source.table, store.as_of)
    start, clock = map(datetime.fromisoformat, store.get(screened.span))
    inputs = {
        "version": __version__,
        "settings": site.model_dump(mode="json", exclude_none=True),
        "files": {"displacement": store.get(source.files)},
    }
    return Readings([source, screened], screened.readings, start, clock, store.put(inputs))


def align_with_drivers(store: Store, site: Site, readings: Readings, step: Step) -> Prepared:
    """Read each driver, and align all of it to periods. A driver that fails is done without."""
    parts: list[Any] = []
    inputs, drivers, ndvi = store.get(readings.inputs), {}, {}
    for driver, settings in site.drivers.items():
        source = load_driver(store, driver.name, settings, store.as_of, readings.clock)
        parts.append(source)
        drivers[driver.column], inputs["files"][driver.name] = source.table, store.get(source.files)
    if site.ndvi:
        ndvi = load_ndvi(store, site.ndvi, readings.start.date(), readings.clock.date())
        parts.append(Ndvi(ndvi["ndvi"], ndvi.get("map", ""), ndvi["findings"]))
        drivers[NDVI], inputs["files"]["ndvi"] = ndvi["ndvi"], store.get(ndvi["files"])
    blank = site.rainfall.blank if site.rainfall else None
    aligned = align_record(store, readings.table, drivers, step, readings.clock, blank)
    record = Record(step, store.get(aligned.closing_readings), store.get(aligned.period_drivers))
    provenance = vars(aligned) | {"inputs": store.put(inputs)}
    return Prepared(
        [*parts, aligned], record, provenance["inputs"], provenance, ndvi.get("centred")
    )


def train_and_forecast(
    store: Store, site: Site, record: Record, models: Sequence[str]
) -> tuple[Forecast, list[Member]]:
    """Train these models, run them from every origin, and combine them into `issued`."""
    members = train_members(store, site, record, models)
    forecasts = forecast_members(store, record, members, site.horizon)
    return issue_forecast(store, record, forecasts, site.horizon), members
