"""Fetch, validate, align and decompose."""

from dataclasses import dataclass
from datetime import datetime

from prefect import flow

from slopecast.models.record.drivers import GROUNDWATER, NDVI, RAINFALL, RESERVOIR
from slopecast.models.record.periods import Step
from slopecast.models.record.record import Record
from slopecast.storage.site.file import Site, open_site
from slopecast.storage.store.lock import writing
from slopecast.storage.store.store import Outputs, Ref, Store
from slopecast.tasks.ingest.align import align_record, load_record, screen_readings
from slopecast.tasks.ingest.decompose import decompose
from slopecast.tasks.ingest.ndvi import load_ndvi
from slopecast.tasks.ingest.validate import load_displacement, load_driver
from slopecast.tasks.reports.run import report_validation
from slopecast.tasks.results import Results

from .parameters import SitePath

_COLUMNS = {"rainfall": RAINFALL, "reservoir_level": RESERVOIR, "groundwater_level": GROUNDWATER}


@dataclass(frozen=True)
class Screened:
    results: Results
    start: datetime
    clock: datetime


@dataclass(frozen=True)
class Prepared:
    results: Results
    record: Record
    # The stored form of the record.
    aligned: Outputs
    # NDVI with its gaps filled from later composites too. Only a study may use it.
    centred_ndvi: Ref | None


@flow(name="prepare", flow_run_name="prepare {site}")
def prepare(site: SitePath) -> Outputs:
    """Fetch, validate, align and decompose a site's records."""
    settings, store = open_site(site)
    with writing(store):
        prepared = prepare_stages(settings, store)
        prepared.results.add(decompose(store, prepared.record), "components")
        outputs = prepared.results.complete(settings)
        store.publish("prepare", outputs)
    report_validation(store, settings, outputs)
    return outputs


def prepare_stages(site: Site, store: Store, step: Step | None = None) -> Prepared:
    return alignment_stages(site, reading_stages(site, store), step or site.step)


def reading_stages(site: Site, store: Store) -> Screened:
    """All that an alert needs. Only these stages can stop a run on bad data."""
    results = Results(store)
    loaded = load_displacement(store, site.displacement, store.as_of)
    results.add(loaded, source="displacement")
    screened = results.add(screen_readings(store, loaded["table"], store.as_of), "readings")
    return Screened(results, *map(datetime.fromisoformat, store.get(screened["span"])))


def alignment_stages(site: Site, screened: Screened, step: Step) -> Prepared:
    results, store, clock = screened.results, screened.results.store, screened.clock
    drivers, centred_ndvi = {}, None
    for name, source in site.driver_tables.items():
        loaded = load_driver(store, name, source, store.as_of, clock)
        drivers[_COLUMNS[name]] = results.add(loaded, source=name)["table"]
    if site.ndvi:
        loaded = load_ndvi(store, site.ndvi, screened.start.date(), clock.date())
        centred_ndvi = loaded.get("centred")
        drivers[NDVI] = results.add(loaded, "ndvi", source="ndvi")["ndvi"]
        results.add({"ndvi_map": loaded["map"]} if "map" in loaded else {}, "ndvi_map")
    blank = site.rainfall.blank if site.rainfall else None
    aligned = align_record(store, results.outputs["readings"], drivers, step, clock, blank)
    results.add(aligned, "aligned")
    return Prepared(results, load_record(store, aligned, step), aligned, centred_ndvi)
