from datetime import UTC, datetime

import numpy as np
import pandas as pd
from issued_helpers import issued_from, record_of

from slopecast.models.evaluation.scoring import FORECAST_COLUMNS, backtest_table
from slopecast.storage.site.scenarios import ScenarioSource
from slopecast.storage.store.store import Issue, Store
from slopecast.tasks.forecast.issue import verify
from slopecast.tasks.forecast.scenarios import run_scenarios

NOW = datetime(2026, 1, 2, tzinfo=UTC)


def stored_forecast(store, record, shift_mm=0.0):
    table = backtest_table(record, issued_from(record, ["no_change", "drift"]).forecasts)
    latest = table.loc[table["origin"] == table["origin"].max(), FORECAST_COLUMNS]
    latest.loc[latest["model"] == "issued", "displacement_mm"] += shift_mm
    return store.put(latest)


def issue_of(store, record, revision=1, shift_mm=0.0):
    forecast, origin = stored_forecast(store, record, shift_mm), record.dates[-1].item()
    return Issue(
        origin=origin, revision=revision, issued_at=NOW, version="0", forecast=forecast, inputs={}
    )


def test_verification_scores_what_was_issued_and_survives_a_lost_file(tmp_path):
    store, record = Store(str(tmp_path)), record_of(10.0 * np.arange(24))
    issues = [issue_of(store, record.until(21), *each) for each in [(1, 50.0), (2, 0.0)]]
    lost = issues[0].model_copy(update={"forecast": "gone.parquet"})
    outputs = verify(store, record, issues[1].forecast, [lost, *issues])

    table = store.get(outputs.verification)
    assert table["revision"].tolist() == [1] * 6 + [2] * 6 and (table["issued_at"] == NOW).all()
    np.testing.assert_allclose(table["observed_mm"][:3], [220, 230, np.nan])
    assert set(table["no_change_mm"]) == {210}
    metrics = store.get(outputs.verification_metrics)
    assert metrics["cases"].tolist() == [1, 1] and metrics["rmse_mm"].max() < 1
    assert "gone.parquet" in store.get(outputs.findings)["message"].item()

    nothing = store.get(verify(store, record, issues[1].forecast, []).verification)
    assert nothing.empty and nothing.dtypes.equals(table.dtypes)


def test_a_reset_is_not_scored_as_a_forecast_error(tmp_path):
    store, record = Store(str(tmp_path)), record_of([*range(500, 720, 10), 0, 10, 20])
    issue = issue_of(store, record.until(20))
    table = store.get(verify(store, record, issue.forecast, [issue]).verification)
    np.testing.assert_allclose(table["observed_mm"], [710, *[np.nan] * 5])


def test_bad_scenario_files_are_findings_and_the_good_one_runs(tmp_path, record):
    store = Store(str(tmp_path / "store"))
    rain = pd.DataFrame({"date": pd.date_range("2026-01-01", "2026-06-30"), "rainfall_mm": 2.0})
    rain.to_csv(tmp_path / "good.csv", index=False)
    (tmp_path / "bad.csv").write_text("date,rainfall_mm\n2026-01-31,12\n2026-02-28,lots\n")
    names = "good", "bad", "absent"
    sources = {name: ScenarioSource(path=str(tmp_path / f"{name}.csv")) for name in names}
    outputs = run_scenarios(store, record, stored_forecast(store, record), sources)

    ran = set(store.get(outputs.scenarios)["scenario"])
    assert ran == {"wet", "dry", "fast_drawdown", "good"}
    absent, bad = sorted(store.get(outputs.findings)["message"])
    assert "absent.csv" in absent and "bad.csv" in bad and "lots" in bad
