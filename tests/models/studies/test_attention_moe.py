from dataclasses import replace
from functools import cache
from itertools import count

import numpy as np
import pandas as pd
import pytest
from network_helpers import brief_training

from slopecast.models.networks.inputs import FLUCTUATION
from slopecast.models.record.alignment import align
from slopecast.models.record.drivers import LATEST_NDVI, NDVI, RAINFALL
from slopecast.models.record.screening import screen
from slopecast.models.simulation.synthetic import simulate
from slopecast.models.studies.attention_moe import STUDY
from slopecast.models.studies.attention_moe.fits import FitLabel, rule_forecasts
from slopecast.models.studies.attention_moe.interpretation import interpretation
from slopecast.models.studies.attention_moe.protocols import splits, without_look_ahead
from slopecast.models.studies.attention_moe.repeats import coverage_table, ensemble_band
from slopecast.models.studies.attention_moe.responses import (
    best_correlation,
    lagged_response,
    strongest_response,
)
from slopecast.models.studies.attention_moe.stresses import degraded
from slopecast.models.studies.papers import evaluated, planned
from slopecast.models.studies.plan import (
    OPERATIONAL,
    PROTOCOLS,
    RETROSPECTIVE,
    SEEDS,
    Subject,
    TrainedFit,
)
from slopecast.models.studies.result import Result
from slopecast.models.studies.scoring import score_table

EXPERIMENTS = {experiment.name: experiment for experiment in STUDY.experiments}
SLOPE = simulate(years=2)


def subject_of(record, station="SYN-2", months=None):
    record = replace(
        record, readings=record.readings.groupby("station").head(months or len(record))
    )
    return Subject(record, station, quick=True, clock=count().__next__)


def record_of(readings, drivers=None):
    return align(screen(readings)[0], drivers or {}, "month", readings["date"].max())


def run(name, subject):
    fits = planned(EXPERIMENTS[name], subject)
    if isinstance(fits, Result):
        return fits
    trained = {label: TrainedFit(fit, 1.0, cache(fit.run)) for label, fit in fits.items()}
    return evaluated(EXPERIMENTS[name], subject, trained)


@cache
def brief_result(name):
    with brief_training(steps=1):
        return run(name, subject_of(simulate(years=3).record(), months=27))


def table(result, name):
    return next(table.rows for table in result.tables if table.name == name)


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_every_experiment_runs_under_both_protocols_beside_the_naive_rules(name):
    result = brief_result(name)
    assert not result.not_run and result.tables
    if name == "complexity":
        cost = table(result, "cost")
        assert len(cost) == 14 and (cost.select_dtypes("number") > 0).all(axis=None)
        return
    assert result.figures and np.isfinite(result.scores["rmse_mm"]).all()
    for protocol in PROTOCOLS:
        models = set(result.scores["model"][result.scores["protocol"] == protocol])
        assert {"no_change", "last_increment"} < models
        assert models & {"attention_moe", "seed_ensemble"}


def test_the_experiments_cover_the_papers_settings():
    proposed = "model == 'attention_moe' and protocol == 'retrospective'"
    assert tuple(brief_result("seeds").scores.query(proposed)["seed"]) == SEEDS
    assert brief_result("origins").scores.query(proposed)["cases"].diff().max() < 0
    assert brief_result("robustness").scores.query(proposed)["rmse_mm"].nunique() == 5
    variants = table(brief_result("ablation"), "change").query("protocol == 'retrospective'")
    assert len(variants) == variants["rmse_mm"].nunique() == 8


def test_significance_is_tested_on_real_readings_only():
    result = brief_result("comparison")
    real = result.scores.query("protocol == 'operational'")["cases"]
    assert set(table(result, "diebold_mariano")["cases"]) == set(real) == {6}


def test_only_the_retrospective_protocol_sees_the_next_reading():
    surged = SLOPE.readings.copy()
    surged.loc[surged["date"] >= "2025-11-30", "displacement_mm"] += 300

    def seen(readings):
        record = subject_of(record_of(readings)).record
        both = splits(record)
        views = *both.values(), without_look_ahead(both[RETROSPECTIVE], record)
        origins = [np.sum(view.truth.dates < np.datetime64("2025-11-30")) - 1 for view in views]
        return [
            view.history_at(origin).displacement_mm
            for view, origin in zip(views, origins, strict=True)
        ]

    pairs = zip(seen(SLOPE.readings), seen(surged), strict=True)
    assert [np.allclose(*pair, equal_nan=True) for pair in pairs] == [False, True, True]


def test_the_protocols_share_a_test_period_and_differ_in_what_they_know_of_ndvi():
    weekly, monthly = splits(subject_of(SLOPE.record()).record).values()
    assert monthly.training.dates[-1] <= weekly.training.dates[-1]
    assert weekly.training.dates[-1] < monthly.truth.dates[monthly.training_periods]
    assert {NDVI, LATEST_NDVI} & set(weekly.training.drivers) == {NDVI}
    assert {NDVI, LATEST_NDVI} & set(monthly.training.drivers) == {LATEST_NDVI}
    # The trend starts afresh with the test subset.
    assert weekly.truth.precomputed[FLUCTUATION][weekly.training_periods] == 0


def test_what_a_site_lacks_is_reported_as_not_run():
    bare = subject_of(record_of(SLOPE.readings))
    with brief_training(steps=1):
        notes = " ".join([*run("ablation", bare).notes, *run("interpretation", bare).notes])
    for part in ("without_ndvi", "stl_trend", "NDVI analyses", "response to rainfall_mm"):
        assert f"{part} was not run" in notes or f"{part} were not run" in notes
    assert "no rainfall or water level" in run("robustness", bare).not_run


@pytest.mark.parametrize("months", [1, 2, 12])
def test_a_short_record_is_reported_as_not_run(months):
    subject = subject_of(SLOPE.record(), months=months)
    assert all("14 months with a reading" in run(name, subject).not_run for name in EXPERIMENTS)


def test_faults_blank_and_delay_hydrology_alone():
    drivers = {RAINFALL: np.arange(50.0), NDVI: np.ones(50)}
    assert np.isnan(degraded(drivers, 0.2, 0, mask=0)[RAINFALL]).sum() == 10
    late = degraded(drivers, 0.0, 1, mask=0)
    assert list(late) == [RAINFALL] and late[RAINFALL][7] == 6


def test_robustness_is_the_mean_over_masks_that_differ():
    result = brief_result("robustness")
    chosen = "protocol == 'retrospective' and fault == '20% missing'"
    masks, summary = (table(result, name).query(chosen) for name in ("masks", "change"))
    changes = masks["rmse_change_percent"]
    assert changes.nunique() == summary["masks"].item() == 3
    assert summary["rmse_change_percent"].item() == pytest.approx(changes.mean())
    assert summary["most_rmse_change_percent"].item() == changes.max()
    assert result.scores.query(chosen)["rmse_mm"].item() == pytest.approx(masks["rmse_mm"].mean())


def test_a_perfect_ensemble_covers_what_the_table_says_that_it_would():
    draws = np.random.default_rng(0).normal(size=(6, 5000))
    forecasts = pd.concat(
        pd.DataFrame({"date": range(5000), "observed_mm": draws[0], "forecast_mm": seed})
        for seed in draws[1:]
    )
    rows = coverage_table(ensemble_band(forecasts.assign(protocol=OPERATIONAL)))
    np.testing.assert_allclose(rows["coverage"], rows["perfect_coverage"], atol=0.02)


def test_lags_planted_in_daily_rain_come_back_from_monthly_readings_without_bias():
    days = pd.date_range("2000-01-01", "2019-12-31", unit="us")
    rain = pd.Series(np.random.default_rng(0).gamma(0.5, 6, len(days)), days)
    drivers = {RAINFALL: pd.DataFrame({"date": days, RAINFALL: rain.to_numpy()})}

    def error_weeks(lag):
        moved_mm = rain.shift(7 * lag, fill_value=3.0).cumsum()[days.is_month_end]
        readings = moved_mm.rename_axis("date").reset_index(name="displacement_mm")
        subject = subject_of(record_of(readings.assign(station="A"), drivers), "A")
        with brief_training(steps=1):
            found = table(run("interpretation", subject), "rain_response")
        weekly = found[(found["protocol"] == RETROSPECTIVE) & (found["driver"] == RAINFALL)]
        return weekly["strongest_lag"].item() - lag

    # Monthly data draws a lag towards whole months, by up to a week either way.
    errors = [error_weeks(lag) for lag in (2, 3, 4, 6)]
    assert np.abs(errors).max() <= 1 and abs(np.mean(errors)) < 0.5


def test_coverage_counts_the_readings_inside_the_seeds_range():
    forecasts = pd.DataFrame(
        {"protocol": OPERATIONAL, "date": date, "observed_mm": observed, "forecast_mm": forecast}
        for date, observed in enumerate([2.0, 4.5, 9.0, 0.5, np.nan])
        for forecast in range(5)
    )
    rows = coverage_table(ensemble_band(forecasts)).set_index("interval")
    assert rows["coverage"].to_dict() == {"percentiles": 0.5, "normal": 0.75}
    assert rows["mean_width_mm"]["percentiles"] == pytest.approx(3.8)


@pytest.mark.parametrize("direction", [1, -1])
def test_a_planted_lag_is_found(direction):
    rain = np.random.default_rng(0).gamma(1, 10, 400)
    increments = np.convolve(rain, [0, 0, 0.7, 1, 0.8, 0.2])[:400]
    response = lagged_response(rain, direction * increments, 12)
    found = strongest_response(response)
    assert (found["window_from"], found["strongest_lag"], found["window_to"]) == (2, 3, 4)
    assert best_correlation(response)["best_lag"] == 3


def test_the_lag_analysis_finds_the_synthetic_slopes_effect_of_sparse_vegetation():
    slope = simulate(years=20)
    anomaly = slope.monthly_ndvi.groupby(slope.monthly_ndvi["date"].dt.month)[NDVI].transform(
        lambda month: month - month.mean()
    )
    planted_mm = slope.truth["vegetation_mm"].resample("ME").sum()
    found = best_correlation(lagged_response(anomaly.to_numpy(), planted_mm.to_numpy(), 3))
    assert found["best_lag"] <= 1 and found["correlation"] < -0.4


def test_perturbation_and_permutation_find_a_planted_effect_of_ndvi():
    """The slope moves faster in the month after a low NDVI is published, and NDVI is random."""
    months = simulate(years=12).monthly_ndvi
    months[NDVI] = np.random.default_rng(0).uniform(0.2, 0.9, len(months))
    moved_mm = (50 * (1 - months[NDVI].shift(2).fillna(0.5))).cumsum()
    readings = pd.DataFrame({"date": months["date"], "station": "A", "displacement_mm": moved_mm})
    subject, label = subject_of(record_of(readings, {NDVI: months}), "A"), FitLabel(OPERATIONAL)
    fit = label.fit(subject)
    result = interpretation(subject, {label: TrainedFit(fit, 1.0, cache(fit.run))})
    moved = table(result, "ndvi_perturbation").set_index("ndvi_shift")["mean_change_mm"]
    assert moved.is_monotonic_decreasing and moved[0.0] == 0 and moved[-1.0] > 2
    assert table(result, "ndvi_permutation")["mean_rise_percent"].item() > 25
    assert table(result, "ndvi_lag").query("protocol == 'operational'")["best_lag"].item() == 1


@pytest.mark.parametrize(
    ("site", "station", "rmse_mm"),
    [("baishuihe", "ZG118", [4.75, 1.70, 1.37]), ("bazimen", "ZG110", [8.04, 3.93, 3.64])],
)
def test_naive_rules_beat_the_paper_under_its_own_protocol(reference_data, site, station, rmse_mm):
    file = reference_data / "sites" / site / "displacement.csv"
    record = subject_of(record_of(pd.read_csv(file, parse_dates=["date"])), station).record
    scored = score_table(pd.concat(rule_forecasts(splits(record)[RETROSPECTIVE])))
    rules = ["no_change", "last_increment", "last_two_increments"]
    np.testing.assert_allclose(scored.set_index("model")["rmse_mm"][rules], rmse_mm, atol=0.005)
