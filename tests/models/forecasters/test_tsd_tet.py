from dataclasses import replace

import numpy as np
import pytest
import torch
from network_helpers import brief_training

from slopecast.models.decomposition.factors import CANDIDATES
from slopecast.models.forecasters.naive import Drift
from slopecast.models.forecasters.tsd_tet import TsdTet
from slopecast.models.networks.tet import ChannelAttention
from slopecast.models.record.history import History


def rain_driven(months=120, seed=0):
    """Each month's rain moves the slope in the next. The reservoir has no effect."""
    random = np.random.default_rng(seed)
    season = np.sin(2 * np.pi * np.arange(months) / 12)
    rain = 100 + 60 * season + random.normal(0, 15, months)
    moved = np.cumsum(0.2 * np.roll(rain, 1))
    dates = (np.datetime64("2000-02") + np.arange(months)).astype("datetime64[D]") - 1
    drivers = {"rainfall_mm": rain, "reservoir_level_m": np.full(months, 150.0)}
    return History.regular("month", dates, {"A": moved}, drivers)


@pytest.mark.parametrize("fitted_horizon", [1, 6])
def test_it_learns_a_seasonal_slope_directly_and_by_feeding_on_itself(fitted_horizon):
    history, model = rain_driven(), TsdTet()

    def rmse(predict):
        errors = [
            predict(history[:end], 6)[0] - history.displacement_mm[end : end + 6, 0]
            for end in range(96, 114, 2)
        ]
        return np.sqrt(np.mean(np.square(errors)))

    weights = model.fit(history[:96], fitted_horizon, 0)
    assert rmse(model.predictor(weights)) < 0.6 * rmse(Drift().predictor({}))


def test_only_factors_that_rank_with_a_part_reach_its_network():
    spread = TsdTet().prepare(rain_driven(), 1, 0).statistics["periodic_inputs/spread"]
    used = {name for name, each in zip(CANDIDATES, spread[2:], strict=True) if np.isfinite(each)}
    # Displacement sums the rain, which leaves it exactly a quarter of a year behind R2.
    assert used == {"D1", "D2", "R1"}


def test_validation_months_shape_nothing_that_is_learnt():
    history = rain_driven()
    wild = history.displacement_mm + 300 * np.maximum(np.arange(120) - 99, 0)[:, None]
    model = TsdTet(validation_periods=20, samples=50)
    first, second = (
        model.prepare(each, 3, 0) for each in (history, replace(history, displacement_mm=wild))
    )
    for name, values in first.statistics.items():
        np.testing.assert_allclose(values, second.statistics[name], atol=1e-8)
    for job, other in zip(first.jobs.values(), second.jobs.values(), strict=True):
        assert (job.training_samples, len(job.targets)) == (50, 70)
        np.testing.assert_allclose(job.inputs[:50], other.inputs[:50], atol=1e-7)
        np.testing.assert_allclose(job.targets[:50], other.targets[:50], atol=1e-7)
        assert not np.allclose(job.targets[50:60], other.targets[50:60])


@pytest.mark.parametrize(
    ("network", "window", "rate", "batch"),
    [("tet", 6, 1e-4, 1), ("transformer", 6, 1e-4, 2), ("lstm", 4, 5e-3, 1)],
)
def test_the_paper_size_has_the_papers_settings(network, window, rate, batch):
    job = TsdTet(size="paper", network=network).prepare(rain_driven(), 1, 0).jobs["random"]
    settings = (
        job.inputs.shape[1],
        job.hyperparameters.learning_rate,
        job.hyperparameters.batch_size,
    )
    assert (*settings, job.hyperparameters.epochs) == (window, rate, batch, 10)
    assert job.build()(torch.zeros(2, *job.inputs.shape[1:])).shape == (2, 1)


def test_the_forecast_is_the_sum_of_its_parts():
    history, model = rain_driven(), TsdTet()
    with brief_training():
        weights = model.fit(history, 3, 0)
    parts = model.parts_predictor(weights)(history, 7)
    expected = history.last_reading_mm[:, None] + sum(parts)
    np.testing.assert_allclose(model.predictor(weights)(history, 7), expected)
    np.testing.assert_allclose(model.predictor(weights)(history, 2), expected[:, :2])


def test_channel_attention_is_a_convolution_across_channel_means():
    layer, sequence = ChannelAttention(64), torch.linspace(-2, 2, 768).sin().reshape(2, 6, 64)
    mixed = torch.conv1d(sequence.mean(dim=1, keepdim=True), layer.mix.weight[None], padding=1)
    torch.testing.assert_close(layer(sequence), sequence * mixed.sigmoid())
