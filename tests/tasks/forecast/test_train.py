"""Training where a GPU is found. The CPU stands in for one that works."""

import os
from functools import partial

import numpy as np
import pytest
import torch

from slopecast.models.forecasters.fit import Fit
from slopecast.models.forecasters.gpu import run_together
from slopecast.models.forecasters.registry import Model
from slopecast.storage.store.store import Store
from slopecast.tasks.forecast import train as training


@pytest.fixture
def fits(record, monkeypatch):
    monkeypatch.setattr(training, "has_gpu", partial(bool, 1))
    return [Fit(Model("tcn"), record.at(18), 2, seed) for seed in (1, 2)]


def assert_trained(store, fits, record):
    predictor, history = fits[0].model.build().predictor, record.at(40)
    for fit, stored in zip(fits, training.train(store, fits), strict=True):
        expected = predictor(fit.run())(history, 2)
        np.testing.assert_allclose(
            predictor(store.get(stored.weights))(history, 2), expected, atol=0.5
        )
        assert store.get(stored.seconds) > 0


def test_a_gpu_stores_what_separate_fits_give_and_leaves_the_cpu_nothing(
    fits, record, tmp_path, monkeypatch
):
    monkeypatch.setattr(training, "run_on_gpu", partial(run_together, device="cpu"))
    monkeypatch.delattr(training, "_train_one")
    assert_trained(Store(str(tmp_path)), fits, record)


@pytest.mark.skipif(torch.cuda.is_available(), reason="This GPU may work")
def test_a_gpu_that_torch_cannot_use_falls_back_to_the_cpu_and_says_so(
    fits, record, tmp_path, caplog
):
    assert_trained(Store(str(tmp_path)), fits, record)
    assert "training continues on the CPU" in caplog.text and "Error: " in caplog.text


def test_so_does_a_gpu_that_kills_its_process(fits, record, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(training, "run_on_gpu", lambda *_: os._exit(1))
    assert_trained(Store(str(tmp_path)), fits, record)
    assert "training continues on the CPU" in caplog.text
