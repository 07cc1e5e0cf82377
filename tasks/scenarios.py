"""Run the built-in scenarios, and those in the user's files."""

from collections.abc import Mapping

from ..models.findings import findings_table
from ..models.forecasters.registry import ISSUED
from ..models.record import Record
from ..storage.errors import InputError, SourceUnavailableError
from ..storage.scenario_settings import ScenarioSource
from ..storage.sources import SourceFile
from ..storage.store import Outputs, Ref, Store
from ..storage.tables.read import read_scenario
from .fetch import fetch_files
from .stage import stage


def run_scenarios(
    store: Store, record: Record, forecast: Ref, sources: Mapping[str, ScenarioSource]
) -> Outputs:
    """`scenarios` and `findings`. A file that cannot be used is reported, and fails no run."""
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
) -> dict[str, object]:
    """The issued forecast under other rain and reservoir levels."""
    from ..models.issuing.scenarios import scenarios, skipped

    tables, faults = {}, dict(faults)
    for name, (files, source) in fetched.items():
        try:
            tables[name] = read_scenario(files, source)
        except InputError as error:
            faults[name] = str(error)
    rows = store.get(forecast)
    table, findings = scenarios(record, rows[rows["model"] == ISSUED], tables)
    findings += [skipped(name, fault) for name, fault in faults.items()]
    return {"scenarios": table, "findings": findings_table(findings)}
