from dataclasses import replace
from functools import partial
from time import process_time

import numpy as np
import pytest
import torch
from network_helpers import brief_training
from torch import nn
from torch.nn import functional

from slopecast.models.networks.layers import mlp
from slopecast.models.networks.stacking import train_stacked
from slopecast.models.networks.trainer import (
    CPU,
    EPOCHS,
    Hyperparameters,
    Job,
    infer,
    load,
    mixed_precision,
    train,
)

SLOPES = np.array([[2.0, 0.5], [-1.0, 0.0], [0.0, 1.0]])


def line_job(training, samples=80, seed=0):
    inputs = np.random.default_rng(seed).normal(size=(samples, 3))
    return Job(partial(nn.Linear, 3, 2), inputs, inputs @ SLOPES, training, seed)


def test_blank_targets_are_not_learnt_from():
    job = line_job(Hyperparameters(epochs=60, learning_rate=0.1, weight_decay=0.0))
    job.targets[::2, 0] = job.targets[5] = np.nan
    np.testing.assert_allclose(train(job)["weight"].T, SLOPES, atol=0.01)


@pytest.mark.parametrize("delta", [0.3, np.inf])
def test_the_loss_and_its_gradient_are_those_of_torch(delta):
    outputs, targets = torch.linspace(-2, 2, 9, requires_grad=True), torch.zeros(9)
    loss = Hyperparameters(1, huber_delta=delta).loss(outputs, targets)
    expected = 2 * functional.huber_loss(outputs, targets, delta=min(delta, 1e9))
    torch.testing.assert_close(loss, expected)
    torch.testing.assert_close(*(torch.autograd.grad(each, outputs) for each in (loss, expected)))


def test_batches_visit_every_training_sample_evenly_and_never_the_tail():
    job = line_job(
        Hyperparameters(epochs=100, batch_size=16, max_steps=15, validation_fraction=0.25)
    )
    assert job.batches().shape == (15, 16)
    assert np.bincount(job.batches().ravel()).tolist() == [4] * 60


def test_training_stops_early_and_keeps_the_best_epoch():
    training = Hyperparameters(
        50, learning_rate=0.05, anneal=False, validation_fraction=0.25, patience=4
    )
    job = line_job(training)
    # The more is learnt, the worse the tail.
    job.targets[60:] *= -1
    weights = train(job)
    assert weights[EPOCHS] == 5
    first_epoch = train(replace(job, hyperparameters=replace(training, epochs=1)))
    np.testing.assert_array_equal(weights["weight"], first_epoch["weight"])


def test_only_a_large_network_trains_in_bfloat16_and_only_where_that_is_native(monkeypatch):
    def precision(width, native, batch=32):
        monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": native})
        network = nn.Linear(width, width)
        with mixed_precision(network, Hyperparameters(1, batch), torch.device("cpu")):
            return network(torch.ones(width)).dtype

    assert precision(512, native=True) == torch.bfloat16
    assert precision(512, native=False) == precision(16, native=True) == torch.float32
    assert precision(512, native=True, batch=1) == torch.float32


def test_a_large_network_is_stored_in_float32_and_stacks():
    training = Hyperparameters(10, learning_rate=3e-3)
    jobs = [
        replace(line_job(training, seed=seed), build=partial(mlp, 3, 40_000, 2)) for seed in (0, 1)
    ]
    with brief_training():
        results = [train(jobs[1]), train_stacked(jobs, CPU, process_time)[jobs[1]][0]]
    assert all(weights["0.weight"].dtype == np.float32 for weights in results)
    alone, stacked = (infer(load(jobs[1].build, each), jobs[1].inputs) for each in results)
    assert np.abs(alone - stacked).mean() < 0.05 * np.abs(alone).mean()


def test_stacked_jobs_stop_early_each_at_its_own_epoch():
    training = Hyperparameters(99, 8, 0.05, max_steps=120, validation_fraction=0.25, patience=2)
    jobs = [line_job(training, samples, seed) for seed, samples in enumerate([40, 80, 60])]
    jobs[1].targets[60:] *= -1
    separate = [train(job) for job in jobs]
    assert len({weights[EPOCHS].item() for weights in separate}) == 3
    trained = train_stacked(jobs, CPU, process_time)
    for job, alone in zip(jobs, separate, strict=True):
        stacked, _ = trained[job]
        assert stacked.keys() == alone.keys()
        for name in alone:
            np.testing.assert_allclose(stacked[name], alone[name], atol=1e-5)
