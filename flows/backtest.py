"""Scores from rolling origins."""

from collections.abc import Sequence
from datetime import date
from typing import Annotated

from prefect import flow
from pydantic import Field

from slopecast.models.forecasters.registry import ISSUED, NAIVE_RULES, Model
from slopecast.models.record.record import Record
from slopecast.storage.site.file import Site, check_model_names, open_site
from slopecast.storage.store.lock import writing
from slopecast.storage.store.store import Outputs, Store
from slopecast.tasks.forecast.issue import issue_forecast, score
from slopecast.tasks.forecast.members import Block, forecast_models, load_models, train_models
from slopecast.tasks.reports.run import report_metrics

from .parameters import SitePath
from .prepare import prepare_stages


@flow(name="backtest", flow_run_name="backtest {site}")
def backtest(
    site: SitePath,
    first_origin: Annotated[date | None, Field(description="Leave out earlier origins.")] = None,
    models: Annotated[list[str] | None, Field(description="The models to show.")] = None,
) -> Outputs:
    """Score a site's models. The arguments choose rows; they never change what `issued` says."""
    settings, store = open_site(site)
    check_model_names(models or [])
    members = settings.training.members
    guests = [name for name in models or [] if name not in (ISSUED, *members)]
    with writing(store):
        if "backtest" not in store.manifest().published:
            load_models(settings.training)
        record = prepare_stages(settings, store).record
        # A model that the site does not use gets its intervals in a run of its own.
        groups = [members, [*NAIVE_RULES, *guests]] if guests else [members]
        runs = [forecasting_stages(settings, store, record, names)[0] for names in groups]
        outputs = score(store, [run["backtest"] for run in runs], first_origin, models)
        store.publish("backtest", outputs)
    report_metrics(store, settings, outputs)
    return outputs


def forecasting_stages(
    site: Site, store: Store, record: Record, names: Sequence[str]
) -> tuple[Outputs, dict[Model, list[Block]]]:
    models = [site.training.model(name) for name in names]
    served = train_models(store, record, models, site.horizon, site.training.seeds)
    members = forecast_models(store, record, served, site.horizon)
    return issue_forecast(store, record, members, site.horizon), served
