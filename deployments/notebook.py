"""The Python API: from data frames to a forecast, with no site file, store or Prefect server.

The stages are those of `refresh`. They run in a process of their own, because the libraries that
they import set up logging and warning filters for whichever process imports them.
"""

import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from slopecast.models.forecasters.registry import DEFAULT_MODELS, ISSUED
from slopecast.models.record.drivers import DRIVERS
from slopecast.models.record.periods import Step
from slopecast.storage.errors import InputError
from slopecast.storage.site.file import parse_site
from slopecast.storage.store.store import Store
from slopecast.tasks.runtime.workers import in_own_process


def forecast(
    displacement: pd.DataFrame,
    *,
    step: Step = "month",
    horizon: int = 6,
    models: Sequence[str] = DEFAULT_MODELS,
    **drivers: pd.DataFrame,
) -> pd.DataFrame:
    """The `issued` rows of the `forecast` table, as a refresh of the same data gives them.

    `displacement` has date, station and displacement_mm. The drivers are `rainfall`,
    `reservoir_level` and `groundwater_level`, with the columns of their files. As in a refresh, a
    bad row is set aside and an unusable driver is done without; each such finding is raised as a
    warning. An unusable `displacement` raises `InputError`.
    """
    names = [driver.name for driver in DRIVERS]
    if unknown := drivers.keys() - names:
        raise InputError(f"{min(unknown)} is no driver. Choose from {', '.join(names)}.")
    settings = {"step": step, "horizon": int(horizon), "training": {"models": list(models)}}
    frames = {"displacement": displacement, **drivers}
    table, findings = in_own_process(_forecast_and_findings, frames, settings)
    for message in findings.loc[findings["severity"] != "note", "message"]:
        warnings.warn(message, stacklevel=2)
    return table[table["model"] == ISSUED].reset_index(drop=True)


def _forecast_and_findings(
    frames: Mapping[str, pd.DataFrame], settings: dict[str, Any]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Make a site of the frames in a temporary folder, and run the pipeline on it."""
    from slopecast.tasks import pipeline, publish

    with TemporaryDirectory() as folder:
        sources = {name: {"path": f"{name}.parquet"} for name in frames}
        site = parse_site({"name": "frames", **settings, **sources}, Path(folder), "forecast()")
        for name, frame in frames.items():
            table = frame if frame.index.name is None else frame.reset_index()
            # A column that mixes numbers and text goes in as text, as it would stand in a file.
            mixed = dict.fromkeys(table.columns[table.dtypes == "object"], "str")
            table.astype(mixed).to_parquet(Path(folder, sources[name]["path"]), index=False)
        store = Store(folder)
        readings = pipeline.read_and_screen(store, site)
        prepared = pipeline.align_with_drivers(store, site, readings, site.step)
        issued, _ = pipeline.train_and_forecast(store, site, prepared.record, site.training.members)
        outputs = publish.collect_outputs(store, readings, prepared, issued)
        return store.get(issued.forecast), store.get(outputs["findings"])
