"""The GPU path. All of it runs on the CPU too, and `pytest -m cuda` runs it on a GPU."""

import runpy
import warnings
from itertools import count
from pathlib import Path
from time import process_time

import numpy as np
import pytest
import torch
from network_helpers import brief_training

from slopecast.models.forecasters import gpu
from slopecast.models.forecasters.fit import Fit
from slopecast.models.forecasters.gpu import GpuError, has_gpu, run_on_gpu, run_together
from slopecast.models.forecasters.registry import REGISTRY, Model
from slopecast.models.networks import stacking, trainer

NETWORKS = [name for name, entry in REGISTRY.items() if entry.network]
RECURRENT = ("lstm", "gru")
needs_gpu = [pytest.mark.cuda, pytest.mark.skipif(not torch.cuda.is_available(), reason="No GPU")]
every_device = pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])


@pytest.fixture
def stacks(monkeypatch):
    """The number of members in each stack that is trained."""
    sizes, train_members = [], stacking.train_members
    monkeypatch.setattr(
        stacking,
        "train_members",
        lambda stack: sizes.append(len(stack.jobs)) or train_members(stack),
    )
    return sizes


def stacked_and_separate_mm(fits, device, history):
    """The forecasts of the fits when they are trained together, and one by one."""
    together = run_together(fits, process_time, device)
    separate = [run_together([fit], process_time, device)[0] for fit in fits]
    forecaster = fits[0].model.build()
    return np.array(
        [[forecaster.predictor(w)(history, 3) for w, _ in run] for run in (together, separate)]
    )


@every_device
@pytest.mark.parametrize("name", NETWORKS)
def test_stacked_fits_match_separate_ones(name, device, record, stacks):
    origins_and_seeds = [(35, 1), (35, 2), (47, 1)]
    fits = [Fit(Model(name), record.at(origin), 3, seed) for origin, seed in origins_and_seeds]
    with brief_training(steps=6):
        together, separate = stacked_and_separate_mm(fits, device, record.at(-1))
    assert name in RECURRENT or stacks[0] >= len(fits)
    differences_mm = np.abs(together - separate).max(axis=(1, 2))
    # Now and then, rounding decides a top-k choice the other way.
    assert differences_mm.min() < 0.01 and differences_mm.max() < 1


@every_device
@pytest.mark.parametrize(
    "model",
    [Model.of(name, size="paper") for name in NETWORKS if name not in RECURRENT]
    + [Model.of("tsd_tet", size="paper", network="transformer")],
    ids=lambda model: dict(model.options).get("network", model.name),
)
def test_every_network_stacks_at_the_papers_size_in_bfloat16(
    model, device, record, stacks, monkeypatch
):
    monkeypatch.setattr(
        trainer, "mixed_precision", lambda *_: torch.autocast(device, torch.bfloat16)
    )
    history = record.at(23)
    fits = [Fit(model, history, 3, seed) for seed in (1, 2)]
    with brief_training(steps=2):
        trained = run_together(fits, process_time, device)
    assert stacks[0] >= 2
    assert all(np.isfinite(model.build().predictor(w)(history, 3)).all() for w, _ in trained)

    # Adam magnifies rounding, so the members are compared with single networks before any step.
    jobs = [next(iter(model.build().prepare(history, 3, seed).jobs.values())) for seed in (1, 2)]
    inputs, targets = (
        trainer.tensor(array[None], device) for array in (jobs[0].inputs, jobs[0].targets)
    )
    with torch.no_grad(), trainer.mixed_precision():
        stack, alone = stacking.Stack(jobs, device), trainer.Learner(jobs[1:], device)
        stack.network.eval()
        alone.network.eval()
        stacked = stack.losses(torch.cat([inputs] * 2), torch.cat([targets] * 2))
        torch.testing.assert_close(stacked[1:], alone.losses(inputs, targets), rtol=0.02, atol=0)


def test_a_lone_fit_is_the_one_that_a_worker_would_make(record):
    fit = Fit(Model("tcn"), record.at(30), 1)
    with brief_training():
        np.testing.assert_equal(run_together([fit], process_time, "cpu")[0][0], fit.run())


def test_each_fit_reports_the_time_of_its_own_stack(record, monkeypatch):
    elapsed, train_members = [0.0], stacking.train_members

    def slow_for_recurrent(stack):
        elapsed[0] += 100 if hasattr(stack.network, "cell") else 6
        return train_members(stack)

    monkeypatch.setattr(stacking, "train_members", slow_for_recurrent)
    names = ["tcn", "lstm", "tcn", "tcn"]
    fits = [Fit(Model(name), record.at(30), 1, seed) for seed, name in enumerate(names)]
    with brief_training(steps=1):
        assert [s for _, s in run_together(fits, lambda: elapsed[0], "cpu")] == [2, 100, 2, 2]


def test_a_batch_may_hold_fits_with_nothing_to_learn(record):
    fits = [Fit(Model("tcn"), record.at(origin), 1) for origin in (2, 30)]
    with brief_training():
        (too_short, _), (trained, _) = run_together(fits, count().__next__, "cpu")
    assert too_short == {} and "network/head.weight" in trained


@pytest.mark.parametrize(
    "fault",
    [
        torch.OutOfMemoryError("CUDA out of memory."),
        RuntimeError("CUDA error: no kernel image is available\nFor debugging consider"),
    ],
)
def test_a_full_or_unusable_card_is_reported_in_one_line(fault, monkeypatch):
    def fail(*arguments):
        raise fault

    monkeypatch.setattr(gpu, "run_together", fail)
    with pytest.raises(GpuError, match=r"^\w+Error: CUDA[^\n]*$"):
        run_on_gpu([], process_time)


def test_a_driver_that_torch_cannot_start_is_not_taken_for_no_gpu(monkeypatch):
    def old_driver():
        warnings.warn("The NVIDIA driver on your system is too old", stacklevel=1)
        return False

    monkeypatch.setattr(torch.cuda, "is_available", old_driver)
    with pytest.raises(GpuError, match="too old"):
        has_gpu()
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert not has_gpu()


def test_the_check_of_the_whole_path_passes_and_fails_when_stacking_is_wrong(capsys, monkeypatch):
    main = runpy.run_path(Path(__file__).parents[3] / "benchmarks" / "gpu.py")["main"]
    arguments = ["--models", "tcn", "--sizes", "compact"]
    with brief_training(steps=1):
        assert main(arguments) == 0
        state = stacking.Stack.state
        monkeypatch.setattr(
            stacking.Stack, "state", lambda *args: {k: 3 * v for k, v in state(*args).items()}
        )
        assert main(arguments) == 1
    assert "tcn, compact: stacked fits differ from separate ones" in capsys.readouterr().out
