"""Run the built-in scenarios, and those in the user's files."""

from collections.abc import Mapping
from dataclasses import dataclass

from slopecast.models.findings import findings_table
from slopecast.models.forecasters.registry import ISSUED
from slopecast.models.record.record import Record
from slopecast.storage.errors import InputError, SourceUnavailableError
from slopecast.storage.site.scenarios import ScenarioSource
from slopecast.storage.sources.files import SourceFile
from slopecast.storage.sources.tables.read import read_scenario
from slopecast.storage.store.store import Ref, Store
from slopecast.tasks.ingest.fetch import fetch_files
from slopecast.tasks.runtime.stage import FindingsRef, PublishedRef, stage


@dataclass(frozen=True)
class Scenarios:
    scenarios: PublishedRef
    findings: FindingsRef


def run_scenarios(
    store: Store, record: Record, forecast: Ref, sources: Mapping[str, ScenarioSource]
) -> Scenarios:
    """Fetch and run the scenarios. A file that cannot be used is reported, and fails no run."""
    fetched, faults = {}, {}
    for name, source in sources.items():
        try:
            files = fetch_files(f"scenario {name}", source.path)
            fetched[name] = files, source.model_copy(update={"path": ""})
        except (InputError, SourceUnavailableError) as error:
            faults[name] = str(error)
    return forecast_scenarios(store, record, forecast, fetched, faults)


@stage
def forecast_scenarios(
    store: Store,
    record: Record,
    forecast: Ref,
    fetched: dict[str, tuple[list[SourceFile], ScenarioSource]],
    faults: dict[str, str],
) -> Scenarios:
    """The issued forecast under other rain and reservoir levels."""
    from slopecast.models.issuing.scenarios import scenarios, skipped

    plans, faults = {}, dict(faults)
    for name, (files, source) in fetched.items():
        try:
            plans[name] = read_scenario(files, source)
        except InputError as error:
            faults[name] = str(error)
    rows = store.get(forecast)
    table, findings = scenarios(record, rows[rows["model"] == ISSUED], plans)
    findings += [skipped(name, fault) for name, fault in faults.items()]
    return Scenarios(store.put(table), store.put(findings_table(findings)))
