import json
import os
import subprocess
import sys

import pandas as pd
import pytest
from sites import make_site, published, replace_in

from slopecast import forecast
from slopecast.flows.refresh import refresh
from slopecast.models.simulation.synthetic import simulate
from slopecast.storage.errors import InputError

# Prints what each step changed. Libraries that a step loads anyway are imported beforehand.
GLOBALS = """
import json, logging, os, sys, warnings
from importlib import import_module
import fsspec, httpx, loky, matplotlib, pandas as pd, scipy.stats

def additions(logger):
    # Prefect puts a filter of its own on each of its loggers.
    added = *logger.handlers, *logger.filters
    return [each for each in added if not each.__module__.startswith("prefect")]

def settings():
    loggers = {"": logging.root, **logging.root.manager.loggerDict}
    states = {
        f"logger {name}": (logger.level, additions(logger), logger.propagate)
        for name, logger in loggers.items()
        if isinstance(logger, logging.Logger) and not name.startswith("slopecast")
    }
    return {
        **{name: state for name, state in states.items() if state != (0, [], True)},
        **os.environ,
        "matplotlib": dict.copy(matplotlib.rcParams),
        "warnings": list(warnings.filters),
    }

def changed_by(step):
    before = settings()
    step()
    after = settings()
    return sorted(name for name in before | after if before.get(name) != after.get(name))

def call_the_api():
    import slopecast
    from slopecast.models.alerts.station import replay
    from slopecast.storage.site import open_site

    assert len(slopecast.forecast(pd.read_csv("displacement.csv"), models=[])) == 18
    assert len(replay(range(0, 10**6, 86400), range(12))) == 12
    open_site(".")[1].manifest()
    assert "prefect" not in sys.modules

def import_the_flows_and_draw():
    for name in "flows.fleet", "flows.study", "tasks.reports.bulletin.plots":
        import_module(f"slopecast.{name}")
    from slopecast.models.studies.result import Figure, Panel, Series
    from slopecast.tasks.study.figures import draw

    assert draw(Figure("a", "", [Panel("", "", [Series("", [1, 2], [1, 2])])], 1))

api = changed_by(call_the_api)
import prefect.main, prefect.deployments, prefect.runtime, rasterio.warp, requests, shapely
print(json.dumps([api, changed_by(import_the_flows_and_draw)]))
"""


@pytest.fixture
def site(tmp_path):
    return make_site(tmp_path, simulate(years=2), ["arima"])


def test_dirty_frames_give_the_forecast_that_a_refresh_gives(site, prefect_server):
    readings = site.with_name("displacement.csv")
    replace_in(readings, readings.read_text().splitlines()[9], "2024-03-31,SYN-3,2.5O")
    site.with_name("reservoir_level.csv").write_text("date,colour\n2024-01-31,blue\n")
    refresh(str(site))
    names = "displacement", "rainfall", "reservoir_level", "groundwater_level"
    frames = {name: pd.read_csv(site.with_name(f"{name}.csv")) for name in names}
    column = frames["displacement"]["displacement_mm"]
    frames["displacement"]["displacement_mm"] = [x if "O" in x else float(x) for x in column]
    with pytest.warns(UserWarning) as caught:
        table = forecast(**frames, models=["arima"])
    messages = " ".join(str(warning.message) for warning in caught)
    assert "2.5O" in messages
    assert "goes on without this driver" in messages
    expected = published(site)["forecast"].query("model == 'issued'").reset_index(drop=True)
    assert len(table) == 18
    pd.testing.assert_frame_equal(table, expected)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "displacement.parquet"),
        ({"models": ["prophet"]}, "no model `prophet`"),
        ({"snow": pd.DataFrame()}, "snow is no driver"),
    ],
)
def test_a_mistake_says_what_to_do(arguments, message):
    with pytest.raises(InputError, match=message):
        forecast(pd.DataFrame({"colour": ["blue"]}), **arguments)


def test_nothing_global_changes_but_telemetry(site):
    ours = ("PREFECT_", "GX_")
    environment = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
    environment |= {"PREFECT_HOME": str(site.parent / "prefect"), "DO_NOT_TRACK": "1"}
    command = [sys.executable, "-c", GLOBALS]
    output = subprocess.check_output(command, cwd=site.parent, env=environment)
    by_the_api, by_the_flows = json.loads(output)
    assert by_the_api == [
        "GX_ANALYTICS_ENABLED",
        "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY",
        "PREFECT_SERVER_ANALYTICS_ENABLED",
    ]
    assert by_the_flows == []
