import shutil
from datetime import date

import pandas as pd
import pytest
from servers import Api, eventually
from sites import (
    append_month,
    fingerprint,
    make_site,
    published,
    replace_in,
    same_tables,
    slopecast,
    task_states,
)

from slopecast.deployments.cli.summary import refresh_summary
from slopecast.flows.backtest import backtest
from slopecast.flows.fleet import fleet
from slopecast.flows.prepare import prepare
from slopecast.flows.refresh import refresh
from slopecast.models.simulation.synthetic import simulate
from slopecast.storage.errors import InputError, RunError
from slopecast.storage.site import open_site
from slopecast.storage.store.tables import SCHEMAS
from slopecast.tasks import pipeline

pytestmark = pytest.mark.usefixtures("prefect_server")

ALWAYS_RUN = ("fetch", "look-at", "publish", "report")


@pytest.fixture(scope="module")
def refreshed(tmp_path_factory, prefect_server):
    """Three years with a typo, which later readings overturn."""
    slope = simulate(years=3)
    slope.readings.loc[25, "displacement_mm"] += 1000
    file = make_site(tmp_path_factory.mktemp("site"), slope, ["arima", "attention_moe"], ndvi=True)
    refresh(str(file))
    return file


@pytest.fixture
def site(refreshed, tmp_path):
    return shutil.copytree(refreshed.parent, tmp_path / "site") / "site.toml"


@pytest.fixture
def api(prefect_server):
    return Api(prefect_server)


def recomputed(site):
    with task_states() as states:
        refresh(str(site))
    return {
        name
        for name, state in states.items()
        if state != "Cached" and not name.startswith(ALWAYS_RUN)
    }


def headline(bulletin):
    return bulletin.read_text().partition('<section id="headline"')[2].partition("</section>")[0]


def test_every_station_gets_an_issued_forecast_with_intervals(refreshed):
    forecast = published(refreshed)["forecast"].query("model == 'issued'")
    assert len(forecast) == 3 * 6
    assert forecast["date"].max() == pd.Timestamp("2026-06-30")
    nested = ["lower_95_mm", "lower_80_mm", "displacement_mm", "upper_80_mm", "upper_95_mm"]
    assert (forecast[nested].diff(axis=1).iloc[:, 1:] >= 0).all(axis=None)


def test_every_published_table_has_a_schema(refreshed):
    published = open_site(refreshed)[1].manifest().published
    tables = {name for name, ref in published.items() if ref.endswith(".parquet")}
    assert tables == SCHEMAS.keys() - {"study", "acknowledgements"}
    assert published.keys() - tables == {"bulletin", "inputs", "ndvi_map"}


def test_the_artifacts_reach_the_server(refreshed, api):
    kinds = {each["key"]: each["type"] for each in api.post("/artifacts/latest/filter")}
    expected = {"validation": "markdown", "metrics": "table", "forecast": "table"}
    for subject, kind in (expected | {"forecast-plot": "markdown", "bulletin": "markdown"}).items():
        assert kinds[f"synthetic-demo-{subject}"] == kind


# The typo is the origin's own reading; then the reading after it is held; then all is settled.
@pytest.mark.parametrize("origin", [date(2025, 2, 28), date(2025, 3, 31), date(2025, 8, 31)])
def test_a_backtest_row_equals_the_replay_at_its_origin(site, origin):
    rows = published(site)["backtest"]
    before = open_site(site)[1].manifest()
    # Nothing stored may be what makes the two agree.
    shutil.rmtree(site.parent / "store" / "synthetic-demo" / "stages")
    refresh(str(site), origin)
    replay = published(site, origin)["forecast"]
    expected = rows[rows["origin"] == pd.Timestamp(origin)][replay.columns]
    assert set(replay["model"]) >= {"issued", "arima", "attention_moe"}
    pd.testing.assert_frame_equal(replay, expected.reset_index(drop=True), rtol=1e-9)
    assert open_site(site)[1].manifest() == before


def test_a_rerun_recomputes_exactly_what_changed(site):
    refresh(str(site))  # The copy's files have new times and paths.
    site.with_name("rainfall.csv").touch()
    assert recomputed(site) == set()

    store = open_site(site)[1]
    store.files.rm(store.path(f"objects/{store.manifest().published['components']}"))
    assert recomputed(site) == {"decompose"}

    replace_in(site, "seeds = [1]", "seeds = [1, 2]")
    again = recomputed(site)
    assert {name for name in again if name.startswith("forecast ")} == {"forecast attention_moe"}
    assert "align-record" not in again
    fits = [name for name in again if name.startswith("train")]
    assert len(fits) == 3
    assert all(name.endswith("seed 2") for name in fits)


def test_a_new_month_reuses_the_fits_and_a_correction_adds_a_revision(site):
    origin = append_month(site)
    assert not [name for name in recomputed(site) if name.startswith("train")]
    newest = site.with_name("displacement.csv").read_text().splitlines()[-1]
    replace_in(site.with_name("displacement.csv"), newest, f"{newest.rpartition('.')[0]}.75")
    refresh(str(site))
    refresh(str(site))
    store = open_site(site)[1]
    issues = [(issue.origin, issue.revision) for issue in store.manifest().issues]
    assert issues == [(date(2025, 12, 31), 1), (origin.date(), 1), (origin.date(), 2)]
    checked = store.table("verification").dropna(subset="observed_mm")
    assert set(checked["origin"]) == {pd.Timestamp("2025-12-31")}


def test_an_unusable_table_stops_the_run_and_leaves_the_results_as_they_were(site, api):
    replace_in(site.with_name("displacement.csv"), "displacement_mm", "displacement")
    store = open_site(site)[1]
    before = store.manifest()
    with (
        pytest.raises(InputError, match=r"displacement\.csv.*gives no unit"),
        task_states() as states,
    ):
        refresh(str(site))
    assert store.failure().reason.startswith("displacement.csv")
    assert store.manifest().model_copy(update={"failure": None}) == before
    assert states["validate-displacement"] == "Failed"
    (event, *_) = eventually(lambda: api.events("slopecast.refresh.failed", "synthetic-demo"))
    assert "displacement.csv" in event["payload"]["reason"]


def test_a_missing_driver_degrades_the_forecast_and_is_reported(tmp_path):
    site = make_site(tmp_path, simulate(years=2))
    site.with_name("rainfall.csv").unlink()
    refresh(str(site))
    first = open_site(site)[1].table("findings").iloc[0]
    assert (first["severity"], first["source"]) == ("error", "rainfall")
    assert len(published(site)["forecast"])
    assert "Missing input: There is no file at" in refresh_summary(site, None)


def test_an_alarm_is_published_and_announced_although_training_fails(tmp_path, api, monkeypatch):
    site = make_site(tmp_path, simulate(years=3), name="failing")
    refresh(str(site))
    forecast, bulletin = published(site)["forecast"], tmp_path / "store/failing/bulletin.html"
    # The record is old, so the headline gives the level at its end as a reason.
    assert "alarm" not in headline(bulletin).lower()
    for moved_mm in 150, 600, 3000:
        append_month(site, moved_mm)

    def fail(*_):
        raise MemoryError("CUDA out of memory")

    monkeypatch.setattr(pipeline, "train_members", fail)
    with pytest.raises(MemoryError):
        refresh(str(site))
    tables = published(site)
    assert tables["alerts"]["level"].iloc[-1] == "alarm"
    assert tables["forecast"].equals(forecast)
    assert "alarm" in headline(bulletin).lower()

    def alarms():
        events = api.events("slopecast.alert.changed", "failing")
        return [event for event in events if event["resource"]["slopecast.level"] == "alarm"]

    eventually(lambda: len(alarms()) == 3)
    monkeypatch.undo()
    refresh(str(site))
    eventually(lambda: len(api.events("slopecast.forecast.issued", "failing")) == 2)
    # Once for each newest reading: the third run repeats nothing of the second.
    assert len(api.events("slopecast.data.stale", "failing")) == 2
    assert len(alarms()) == 3
    assert open_site(site)[1].failure() is None


def test_choosing_rows_never_changes_what_issued_says(site):
    whole = published(site)
    backtest(str(site), date(2025, 6, 30), ["issued", "gru"])
    chosen = published(site)
    assert set(chosen["backtest"]["model"]) == {"issued", "gru"}
    expected = whole["backtest"].query("model == 'issued' and origin >= '2025-06-30'")
    issued = chosen["backtest"].query("model == 'issued'")
    assert issued.reset_index(drop=True).equals(expected.reset_index(drop=True))
    prepare(str(site))
    assert same_tables(whole, published(site), ["forecast", "alerts", "aligned"])


@pytest.mark.parametrize("rows", ["2020-01-15,A,1", "2020-01-05,A,1\n2020-01-06,A,2"])
def test_too_short_a_record_gives_alerts_but_no_forecast(tmp_path, rows):
    (tmp_path / "displacement.csv").write_text(f"date,station,displacement_mm\n{rows}\n")
    site = tmp_path / "site.toml"
    site.write_text('name = "short"\n[displacement]\npath = "displacement.csv"')
    refresh(str(site))
    tables = published(site)
    assert tables["forecast"].empty
    assert tables["alerts"]["level"].tolist() == ["unknown"]


def test_a_failing_site_does_not_stop_the_fleet(tmp_path):
    sites = [make_site(tmp_path / name, simulate(years=2), name=name) for name in ("bad", "good")]
    sites[0].with_name("displacement.csv").unlink()
    with pytest.raises(RunError, match="1 of 2 sites failed"):
        fleet([str(site) for site in sites])
    assert len(published(sites[1])["forecast"])


def test_a_fleet_never_runs_two_sites_under_one_name(tmp_path):
    sites = [make_site(tmp_path / name, simulate(years=2)) for name in ("first", "second")]
    with pytest.raises(RunError, match=r"second.*has the `name` of .*first"):
        fleet([str(site) for site in sites])
    assert [site.with_name("store").exists() for site in sites] == [True, False]


def test_a_namesake_is_refused_and_leaves_the_owners_store_as_it_was(tmp_path, monkeypatch):
    monkeypatch.setenv("SLOPECAST_STORE", str(tmp_path / "store"))
    north, south = (str(make_site(tmp_path / name, simulate(years=2))) for name in "ns")
    refresh(north)
    before = fingerprint(tmp_path / "store")
    for run in refresh, prepare, backtest, lambda site: refresh(site, date(2025, 6, 30)):
        with pytest.raises(InputError, match="belongs to the site"):
            run(south)
    assert fingerprint(tmp_path / "store") == before
    with pytest.raises(RunError, match=r"1 of 2 sites failed.\n.*s/site.toml: .* belongs to"):
        fleet([south, north])


def test_an_unchanged_refresh_loads_no_heavy_library(site, prefect_server, monkeypatch):
    refresh(str(site))
    site.with_name("displacement.csv").touch()
    monkeypatch.setenv("PREFECT_API_URL", prefect_server)
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    run = slopecast("refresh", site)
    assert run.returncode == 0
    assert "SYN-1" in run.stdout
    imported = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert "prefect" in imported
    assert not imported & {"torch", "great_expectations", "matplotlib", "statsmodels"}


def test_baishuihe_as_it_is(reference_data, tmp_path):
    site = shutil.copytree(
        reference_data / "sites" / "baishuihe", tmp_path / "site", copy_function=shutil.copyfile
    )
    site.chmod(0o755)
    with (site / "site.toml").open("a") as file:
        file.write("\n[training]\nmodels = []\n")
    refresh(str(site))
    tables = published(site)
    held = tables["readings"].query("status != 'accepted'")
    assert held["date"].tolist() == [pd.Timestamp("2011-03-31")] * 3
    zg118 = tables["aligned"].query("station == 'ZG118'").set_index("date")["displacement_mm"]
    assert zg118.diff()["2007-07-31"] == pytest.approx(311, abs=0.5)
    assert set(tables["forecast"]["station"]) == {"DX-01", "ZG118"}
    assert (
        open_site(site)[1].table("findings").query("check == 'stopped'")["station"].item() == "ZG93"
    )
