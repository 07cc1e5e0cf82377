from dataclasses import replace
from functools import cache
from time import process_time

import numpy as np
import pandas as pd
import pytest
from network_helpers import brief_training

from slopecast.models.decomposition.factors import CANDIDATES
from slopecast.models.forecasters.registry import NAIVE_RULES
from slopecast.models.simulation.synthetic import simulate
from slopecast.models.studies.papers import evaluated, planned, study_of
from slopecast.models.studies.plan import PROTOCOLS, Subject, TrainedFit
from slopecast.models.studies.result import Result
from slopecast.models.studies.tsd_tet.split import FitLabel, ThreeWaySplit

EXPERIMENTS = {each.name: each for each in study_of("tsd-tet").experiments}


def subject_of(record):
    return Subject(record, "SYN-1", True, process_time)


def run(name, record):
    experiment, subject = EXPERIMENTS[name], subject_of(record)
    plan = planned(experiment, subject)
    if not isinstance(plan, Result):
        plan = {label: TrainedFit(fit, 0.0, cache(fit.run)) for label, fit in plan.items()}
    with brief_training(2):
        return evaluated(experiment, subject, plan)


def table(result, name):
    return next(each.rows for each in result.tables if each.name == name)


@pytest.fixture(scope="module")
def short():
    return simulate(years=3).record()


@pytest.fixture(scope="module")
def components(short):
    return run("components", short)


def test_every_model_meets_the_naive_rules_on_the_same_cases(components):
    models = {"tsd_tet", "tsd_transformer", "tsd_lstm", *NAIVE_RULES}
    scores = components.scores
    assert scores.groupby("protocol")["model"].agg(set).to_dict() == dict.fromkeys(
        PROTOCOLS, models
    )
    assert set(scores["cases"]) == {6}
    parts = table(components, "parts").set_index(["subset", "part", "protocol"])["rmse_mm"]
    assert len(parts) == 3 * 4 * 2
    whole = scores[scores["model"] == "tsd_tet"].groupby("protocol", sort=False)["rmse_mm"].mean()
    np.testing.assert_allclose(parts.sort_index()["test", "cumulative"][list(PROTOCOLS)], whole)


def test_every_network_is_trained_with_five_seeds_and_judged_by_all(short, components):
    fits = EXPERIMENTS["components"].fits(replace(subject_of(short), quick=False))
    assert len(fits) == 2 * 3 * 5 and len({fit.seed for fit in fits.values()}) == 5
    tet = components.scores.query("model == 'tsd_tet' and protocol == 'operational'")
    assert tet["seed"].nunique() == tet["rmse_mm"].nunique() == 2
    verdicts = table(components, "verdicts")
    assert len(verdicts) == 2 * 3 and set(verdicts["seeds"]) == {2}


def test_later_readings_move_retrospective_forecasts_only(short, components):
    readings = short.readings
    later = readings["date"] >= short.dates[-3]
    faster = readings.assign(displacement_mm=readings["displacement_mm"] + 200 * later)
    changed = run("components", replace(short, readings=faster))
    before, after = (
        table(each, "forecasts")
        .query("origin < @short.dates[-3] and seed.notna()", local_dict={"short": short})
        .set_index("protocol")["forecast_mm"]
        for each in (components, changed)
    )
    np.testing.assert_array_equal(before["operational"], after["operational"])
    assert not np.allclose(before["retrospective"], after["retrospective"])


def test_the_horizon_reports_both_kinds_of_forecast_and_says_that_it_was_shortened(short):
    result = run("horizon", short)
    rmse = result.scores.groupby(["protocol", "model", "months", "forecast"])["rmse_mm"].mean()
    levels = short.at(-1).displacement_mm[-7:, 0]
    expected = {"one-step run": np.diff(levels), "true multi-step": levels[1:] - levels[0]}
    for kind, errors in expected.items():
        assert rmse["operational", "no_change", 6, kind] == pytest.approx(np.mean(errors**2) ** 0.5)
    assert result.scores["cases"].equals(result.scores["months"])
    assert any(note.startswith("Shortened") for note in result.notes)


def test_a_long_record_gets_the_papers_split_horizon_and_sample_size():
    subject = subject_of(simulate(years=15).record())
    split = ThreeWaySplit(subject)
    assert (split.validation_start, split.test_start, split.longest_horizon) == (126, 153, 24)
    fits = EXPERIMENTS["small-sample"].fits(subject)
    assert {label.samples for label in fits} == {50, 87, 0}
    shared = EXPERIMENTS["components"].fits(subject)
    assert all(fits[label].model == fit.model for label, fit in shared.items())


def test_the_factors_reported_as_selected_are_those_that_the_networks_get(record):
    reported = table(run("factors", record), "spearman").query("selected")
    fits = ThreeWaySplit(subject_of(record)).fits()
    assert len(reported)
    for protocol in PROTOCOLS:
        fit = fits[FitLabel(protocol, "tet")]
        statistics = fit.model.build().prepare(fit.history, 1, 0).statistics
        for part in ("periodic", "random"):
            used = np.array(CANDIDATES)[np.isfinite(statistics[f"{part}_inputs/spread"][2:])]
            own = reported[(reported["protocol"] == protocol) & (reported["part"] == part)]
            assert own["factor"].tolist() == used.tolist()


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_a_short_record_is_reported_as_not_run(name):
    assert run(name, simulate(years=2).record()).not_run == "It needs 30 months, and SYN-1 has 24."


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_a_still_station_with_gaps_and_no_drivers_is_studied(name, short):
    readings = short.readings.drop(index=[10, 29, 32]).assign(displacement_mm=5.0)
    result = run(name, replace(short, readings=readings, drivers=short.drivers[["date"]]))
    assert not result.not_run
    assert result.figures
    assert (result.scores.get("rmse_mm", pd.Series()) < 1e-6).all()
    if name == "factors":
        assert "Not run for R1, R2: the site has no rainfall." in result.notes
