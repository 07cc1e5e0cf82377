import runpy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from slopecast.models.decomposition import tsd as tsd_module
from slopecast.models.decomposition.components import Components
from slopecast.models.decomposition.ewma import ewma, ewma_trend
from slopecast.models.decomposition.factors import decomposed_signals, factor, spearman
from slopecast.models.decomposition.modes import emd, vmd
from slopecast.models.decomposition.quality import quality_indices
from slopecast.models.decomposition.stl import stl
from slopecast.models.decomposition.table import PART_COLUMNS, components_table
from slopecast.models.decomposition.tsd import moving_average, one_sided_tsd, tsd


def planted(cycle, years=8):
    time = np.arange(years * cycle) / cycle
    wave = 20 * (1 + time / 16) * np.sin(2 * np.pi * time) + 6 * np.cos(4 * np.pi * time)
    noise = np.random.default_rng(0).normal(0, 2, len(time))
    return Components(1000 + 100 * time + 4 * time**2, wave, noise)


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


def walk(periods, seed=0):
    return np.random.default_rng(seed).gamma(1, 10, periods).cumsum()


@pytest.mark.parametrize("cycle", [12, 52, 365])
def test_tsd_recovers_planted_parts_at_every_step(cycle):
    truth = planted(cycle)
    found = tsd(sum(truth), cycle)
    assert rms(found.trend - truth.trend) < 0.8
    assert rms(found.periodic - truth.periodic) < 1.3
    assert np.corrcoef(found.random, truth.random)[0, 1] > 0.85


@pytest.mark.parametrize(("method", "tolerance_mm"), [(stl, 2), (emd, 7), (vmd, 7)])
def test_other_methods_find_the_planted_wave(method, tolerance_mm):
    truth = planted(12)
    assert rms(method(sum(truth), 12).periodic - truth.periodic) < tolerance_mm


def test_tsd_agrees_with_a_general_constrained_optimiser():
    optimised = runpy.run_path(Path(__file__).parents[3] / "benchmarks" / "tsd.py")["optimised"]
    series = walk(30)
    np.testing.assert_allclose(tsd(series, 12), optimised(series, 12), atol=0.01)


@given(st.integers(1, 60), st.integers(0, 99), st.sampled_from([ewma, tsd, one_sided_tsd]))
def test_parts_add_up_and_an_offset_goes_to_the_trend(periods, seed, method):
    series = walk(periods, seed)
    parts, shifted = method(series, 12), method(series + 1e6, 12)
    np.testing.assert_allclose(sum(parts), series, atol=1e-8)
    np.testing.assert_allclose(shifted[1:], parts[1:], atol=1e-5)


@pytest.mark.parametrize("method", [tsd, one_sided_tsd, moving_average, emd, vmd])
@pytest.mark.parametrize("rate", [0.0, 7.0])
def test_steady_creep_is_all_trend(method, rate):
    series = 50 + rate * np.arange(41)
    np.testing.assert_allclose(method(series, 12).trend, series, atol=1e-6)


def test_vmd_keeps_the_newest_value_of_a_series_of_odd_length():
    truth = planted(12)
    assert rms(vmd(sum(truth)[1:], 12).periodic - truth.periodic[1:]) < 7


def test_a_one_sided_value_is_the_newest_of_a_decomposition_made_then():
    series = walk(70)
    one_sided = np.array(one_sided_tsd(series, 12))
    for end in (1, 12, 13, 30, 48, 49, 70):
        then = np.array(tsd(series[:end][-48:], 12))
        np.testing.assert_allclose(one_sided[:, end - 1], then[:, -1], atol=1e-7)
    np.testing.assert_array_equal(one_sided_tsd(series, 12, last=5), one_sided[:, -5:])


@pytest.mark.parametrize(("method", "looks"), [(ewma, False), (one_sided_tsd, False), (tsd, True)])
def test_only_the_whole_record_methods_look_ahead(method, looks):
    series = walk(60)
    early = np.array(method(series, 12))[:, :40]
    assert np.allclose(early, method(series[:40], 12)) != looks


def test_tsd_falls_back_on_the_moving_average_if_the_solve_fails(monkeypatch):
    def fail(*arguments, **options):
        raise np.linalg.LinAlgError

    monkeypatch.setattr(tsd_module, "solveh_banded", fail)
    np.testing.assert_array_equal(tsd(walk(40), 12), moving_average(walk(40), 12))


def test_ewma_and_quality_indices_by_hand():
    assert ewma_trend(np.array([0.0, 4, 4]), span=3).tolist() == [0, 2, 3]
    parts = Components(np.array([0.0, 1, 4]), np.array([1.0, -1, 1]), np.array([2.0, 0, -2]))
    expected = {
        "re": 1 / 5,
        "tce_mm": 1,
        "tsi_mm": 2,
        "pfi_mm": 2,
        "periodic_bias_mm": 1 / 3,
        "random_spread_mm": np.sqrt(8 / 3),
    }
    assert quality_indices(np.array([3.0, 0, 4]), parts) == pytest.approx(expected)


def test_stl_refuses_less_than_two_cycles():
    with pytest.raises(ValueError, match="two cycles"):
        stl(walk(23), 12)


def test_a_factors_bands_add_up_to_the_factor(record):
    history = record.at(-1)
    found = decomposed_signals(history, tsd)
    rain, level = history.drivers["rainfall_mm"], history.drivers["reservoir_level_m"]
    moved = history.continuous_mm[:, 1]
    expected = {
        "D2": moved[2:] - moved[:-2],
        "R2": (rain[1:] + rain[:-1])[1:],
        "W0": level[2:],
        "W1": np.diff(level)[1:],
    }
    for name, values in expected.items():
        both = factor(found, name, "low") + factor(found, name, "high")
        np.testing.assert_allclose(both[2:, 1], values, atol=1e-6)


def test_an_unknown_driver_has_no_bands_and_no_correlation(record):
    history = record.at(-1)
    rain = history.drivers["rainfall_mm"].copy()
    rain[[0, 30]] = np.nan
    found = decomposed_signals(replace(history, drivers={"rainfall_mm": rain}), tsd)
    assert np.flatnonzero(np.isnan(factor(found, "R1", "low")[:, 0])).tolist() == [0, 30]
    assert np.isnan(spearman(found["random"][:, 0], factor(found, "G0", "high")[:, 0])).all()


def test_the_components_table_adds_up_to_the_readings_and_keeps_an_offset_in_the_trend(record):
    readings = record.readings.drop(index=20)
    later = (readings["station"] == "SYN-1") & (readings.index >= 40)
    shifted = readings.assign(
        displacement_mm=readings["displacement_mm"] - 5000 * later,
        after_offset=readings.index == 40,
    )
    table = components_table(replace(record, readings=shifted))
    assert table.groupby(["station", "method"]).size().tolist() == [len(record)] * 6
    read = pd.merge(table, shifted, on=["date", "station"])
    np.testing.assert_allclose(read[PART_COLUMNS].sum(axis=1), read["displacement_mm"])
    assert table[["periodic_mm", "random_mm"]].abs().max(axis=None) < 500
