"""Fetch, validate, align and decompose."""

from prefect import flow

from slopecast.tasks import pipeline, publish
from slopecast.tasks.ingest.align import decompose
from slopecast.tasks.reports.run import report_validation

from .parameters import SitePath, open_run


@flow(name="prepare", flow_run_name="prepare {site}")
def prepare(site: SitePath) -> None:
    """Fetch, validate, align and decompose a site's records."""
    settings, store = open_run(site)
    readings = pipeline.read_and_screen(store, settings)
    prepared = pipeline.align_with_drivers(store, settings, readings, settings.step)
    components = decompose(store, prepared.record)
    outputs = publish.collect_outputs(store, readings, prepared, components)
    store.publish("prepare", outputs)
    report_validation(store, settings, outputs)
