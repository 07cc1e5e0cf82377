"""Each layer against its definition, and each model against its paper."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from network_helpers import brief_training
from torch.nn import functional

from slopecast.models.forecasters.registry import Model
from slopecast.models.networks.autoformer import AutoCorrelation, decompose
from slopecast.models.networks.informer import Distilling, ProbSparseAttention, sparse_count
from slopecast.models.networks.inputs import ALL_CHANNELS, CHANNELS
from slopecast.models.networks.layers import Attention, CausalConvolution
from slopecast.models.networks.mse_tcn import FrequencyModulation, MultiScaleBlock
from slopecast.models.networks.samples import Scaler, futures, windows
from slopecast.models.networks.trainer import count_parameters, new_network, seeded
from slopecast.models.record.drivers import RAINFALL
from slopecast.models.record.history import History
from slopecast.models.record.periods import shifted

PUBLISHED_PARAMETERS = {
    "lstm": 0.027e6,
    "transformer": 0.424e6,
    "autoformer": 1.473e6,
    "informer": 0.873e6,
    "attention_moe": 2.518e6,
}


@pytest.fixture(autouse=True)
def _seed():
    with seeded(0, torch.device("cpu")):
        yield


def network(name="attention_moe", **options):
    return new_network(Model.of(name, **options).build().network(26, 1), 0).eval()


@pytest.mark.parametrize(("name", "published"), PUBLISHED_PARAMETERS.items())
def test_paper_sizes_are_within_15_percent_of_the_published(name, published):
    assert count_parameters(network(name, size="paper")) == pytest.approx(published, rel=0.15)


def test_an_unknown_size_is_refused():
    with pytest.raises(ValueError, match="compact"):
        Model.of("lstm", size="large").build()


def test_the_causal_convolution_is_a_left_padded_conv1d():
    layer, sequence = CausalConvolution(4, 5, kernel=3, dilation=2), torch.randn(2, 9, 4)
    kernel = layer.linear.weight.view(5, 3, 4).flip(1).mT
    padded = functional.pad(sequence.mT, (4, 0))
    expected = functional.conv1d(padded, kernel, layer.linear.bias, dilation=2).mT
    torch.testing.assert_close(layer(sequence), expected)


def test_attention_is_scaled_dot_product_attention():
    heads = torch.randn(3, 2, 4, 7, 8)
    expected = functional.scaled_dot_product_attention(*heads)
    torch.testing.assert_close(Attention(32, 4).mix(*heads), expected)


@pytest.mark.parametrize("squeeze_excite", [False, True])
def test_only_recalibration_lets_a_step_see_the_rest_of_its_window(squeeze_excite):
    block, sequence = MultiScaleBlock(16, 0.0, squeeze_excite), torch.randn(4, 12, 16)
    changed = torch.cat([sequence[:, :8], 9 + sequence[:, 8:]], dim=1)
    assert torch.allclose(block(sequence)[:, :8], block(changed)[:, :8]) != squeeze_excite


def test_the_spectrum_is_the_mean_power_of_a_short_time_fourier_transform():
    sequence, hann = torch.randn(1, 26, 8), torch.hann_window(17)
    transform = torch.stft(sequence[0].T, 17, 4, window=hann, center=False, return_complex=True)
    expected = (transform / hann.sum()).abs().square().mean(dim=(0, 2))
    torch.testing.assert_close(FrequencyModulation(8, 26).power(sequence)[0], expected)


@pytest.mark.parametrize(("options", "chosen"), [({}, 2), ({"top_k": 3}, 3), ({"moe": False}, 3)])
def test_the_gate_weighs_its_top_branches(options, chosen):
    weights = network(**options).branch_weights(torch.randn(20, 26, ALL_CHANNELS))
    assert ((weights > 0).sum(dim=1) == chosen).all()
    torch.testing.assert_close(weights.sum(dim=1), torch.ones(20))


@pytest.mark.parametrize("part", ["cross_attention", "moe", "squeeze_excite"])
def test_an_ablation_takes_its_part_out(part):
    ablated = network(**{part: False})
    assert count_parameters(ablated) < count_parameters(network())
    assert ablated(torch.randn(2, 26, ALL_CHANNELS)).isfinite().all()


@pytest.mark.parametrize("name", [*PUBLISHED_PARAMETERS, "gru", "tcn"])
def test_every_parameter_and_every_input_reaches_the_forecast(name):
    module, inputs = network(name), torch.randn(64, 26, ALL_CHANNELS, requires_grad=True)
    module(inputs).square().sum().backward()
    assert (inputs.grad.abs().sum(dim=0) > 0).all()
    assert all(each.grad is not None for each in module.parameters())


def test_probsparse_attention_serves_the_sharpest_queries_and_averages_for_the_rest():
    queries, keys, values = torch.randn(3, 1, 1, 26, 8)
    sharp = torch.arange(26) >= 26 - sparse_count(26)
    queries = queries * torch.where(sharp, 5.0, 0.01)[:, None]
    sparse = ProbSparseAttention(8, 1).mix(queries, keys, values)[0, 0]
    full = Attention(8, 1).mix(queries, keys, values)[0, 0]
    torch.testing.assert_close(sparse[sharp], full[sharp])
    torch.testing.assert_close(sparse[~sharp], values[0, 0].mean(dim=0).expand(16, -1))


def test_distilling_halves_the_sequence():
    assert Distilling(4)(torch.randn(2, 26, 4)).shape == (2, 13, 4)


def test_auto_correlation_finds_a_planted_delay():
    keys, values = torch.randn(2, 1, 2, 26, 8)
    mixed = AutoCorrelation(16, 2).mix(3 * keys.roll(5, dims=2), keys, values)
    torch.testing.assert_close(mixed, values.roll(5, dims=2), atol=1e-3, rtol=0)


def test_series_decomposition_separates_a_line_from_a_cycle():
    times = torch.arange(26.0)[None, :, None]
    cycle = torch.sin(2 * torch.pi * times / 7)
    seasonal, trend = decompose(times + cycle)
    torch.testing.assert_close(trend[:, 3:-3], times[:, 3:-3])
    torch.testing.assert_close(seasonal[:, 3:-3], cycle[:, 3:-3])


def test_windows_and_futures_are_blank_beyond_the_series():
    series, origins = np.arange(4.0), np.array([0, 2])
    np.testing.assert_array_equal(windows(series, origins, 2), [[np.nan, 0], [1, 2]])
    np.testing.assert_array_equal(futures(series, origins, 2), [[1, 2], [3, np.nan]])


def test_a_scaler_silences_what_it_never_saw_vary():
    scaler = Scaler.fit(np.array([[1.0, 7.0, np.nan], [5.0, 7.0, np.nan]]))
    np.testing.assert_array_equal(
        scaler(np.array([[7.0, 9, 9], [np.nan] * 3])), [[2, 0, 0], [0] * 3]
    )


def test_the_periodic_inputs_are_principal_components(record):
    inputs = Model("attention_moe").build().prepare(record.at(-1), 1, 0).jobs["network"].inputs
    periodic = inputs[..., CHANNELS["trend"] :][..., : CHANNELS["periodic"]]
    covariance = np.cov(periodic.reshape(-1, 3).T)
    np.testing.assert_allclose(covariance, np.diag(np.diag(covariance)), atol=0.01)
    assert (np.diff(np.diag(covariance)) < 0).all() and covariance[2, 2] > 0.05


def test_a_station_that_moves_the_other_way_gets_the_mirrored_forecast(record):
    history, forecaster = record.at(-1), Model("attention_moe").build()
    mirrored = replace(history, displacement_mm=history.displacement_mm * [1, -1, 1])
    with brief_training():
        paths = [forecaster.predictor(forecaster.fit(h, 2, 0))(h, 4) for h in (history, mirrored)]
    np.testing.assert_allclose(paths[0] * np.array([[1], [-1], [1]]), paths[1])


def test_the_model_learns_from_rain_that_displacement_alone_cannot_foretell():
    rain = np.random.default_rng(0).uniform(0, 200, 300)
    levels = np.cumsum(0.1 * np.roll(rain, 1))
    dates = shifted(np.datetime64("2000-01-31"), np.arange(300), "month")
    history = History.regular("month", dates, {"A": levels}, {RAINFALL: rain})
    forecaster = Model("attention_moe").build()
    predict = forecaster.predictor(forecaster.fit(history[:260], 1, 0))
    errors = [predict(history[:end], 1).item() - levels[end] for end in range(260, 300)]
    assert np.std(errors) < 0.5 * np.diff(levels).std()


def test_branch_weights_are_explained_for_each_reading_and_do_not_change_later(record):
    forecaster = Model("attention_moe").build()
    with brief_training():
        weights = forecaster.fit(record.at(30), 1, 0)
    earlier, explained = (forecaster.explain(weights, record.at(origin)) for origin in (40, -1))
    totals = explained.groupby(["date", "station"])["value"].sum()
    assert len(totals) == 3 * len(record) and set(explained["unit"]) == {"weight"}
    np.testing.assert_allclose(totals, 1, rtol=1e-6)
    np.testing.assert_allclose(explained["value"][: len(earlier)], earlier["value"], atol=1e-5)
