"""The trainer, in the product's worker processes, against a plain training loop on every core.

    python benchmarks/training.py [--epochs 3]

The plain loop is eager float32 with torch's default Adam, on the same networks, batches and steps.
Each side is warmed up first, so imports and the workers' start are left out. The data is synthetic,
and as long as the papers'. FitLabel it on a quiet machine, and with OMP_NUM_THREADS unset.
"""

import argparse
import time
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import torch

from slopecast.models.arrays import Weights
from slopecast.models.forecasters.network import NetworkForecaster
from slopecast.models.forecasters.registry import Model
from slopecast.models.networks.trainer import Job, infer, load, new_network, tensor, train
from slopecast.models.record.history import History
from slopecast.models.record.periods import Step
from slopecast.models.simulation.synthetic import simulate
from slopecast.tasks.runtime.workers import WORKERS, in_worker

SEEDS = (42, 2024, 2025, 3407, 1234)
# Each model's step and seeds. TET has three networks for each seed.
CASES: dict[str, tuple[Step, Sequence[int]]] = {
    "attention_moe": ("week", SEEDS),
    "tsd_tet": ("month", SEEDS[:2]),
}


def jobs_of(name: str, epochs: int | None) -> list[Job]:
    step, seeds = CASES[name]
    whole = simulate(years=5, step=step).record().at(-1)
    station = {whole.stations[0]: whole.displacement_mm[:, 0]}
    history = History.regular(step, whole.dates, station, whole.drivers)
    forecaster = Model.of(name, size="paper").build()
    assert isinstance(forecaster, NetworkForecaster)
    jobs = [job for seed in seeds for job in forecaster.prepare(history, 1, seed).jobs.values()]
    return [changed(job, epochs=epochs) for job in jobs] if epochs else jobs


def changed(job: Job, **training: int) -> Job:
    return replace(job, hyperparameters=replace(job.hyperparameters, **training))


def plain_loop(job: Job) -> Weights:
    network = new_network(job.build, job.seed)
    optimiser = torch.optim.Adam(network.parameters())
    inputs, targets = (tensor(array, torch.device("cpu")) for array in (job.inputs, job.targets))
    for step, batch in enumerate(torch.as_tensor(job.batches())):
        optimiser.param_groups[0]["lr"] = job.hyperparameters.learning_rate_at(step, job.steps)
        optimiser.zero_grad()
        job.hyperparameters.loss(network(inputs[batch]), targets[batch]).backward()
        optimiser.step()
    return {name: value.numpy() for name, value in network.state_dict().items()}


def plainly(jobs: Sequence[Job]) -> list[Weights]:
    return [plain_loop(job) for job in jobs]


def in_workers(jobs: Sequence[Job]) -> list[Weights]:
    return [future.result() for future in [in_worker(train, job) for job in jobs]]


def measure(
    run: Callable[[Sequence[Job]], list[Weights]], jobs: Sequence[Job]
) -> tuple[float, str]:
    """The seconds taken, and the networks' error on their training samples, in scaled units."""
    run([changed(jobs[0], max_steps=5)] * 2 * WORKERS)
    start = time.perf_counter()
    trained = run(jobs)
    seconds = time.perf_counter() - start
    errors = [
        np.sqrt(np.nanmean((infer(load(job.build, weights), job.inputs) - job.targets) ** 2))
        for job, weights in zip(jobs, trained, strict=True)
    ]
    return seconds, f"{np.mean(errors):.3f} ± {np.std(errors):.3f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, help="Fewer than the paper size's, to save time.")
    epochs = parser.parse_args().epochs
    torch.set_num_threads(WORKERS)
    print("| Model | Networks | Steps each | Plain loop | Trainer | Ratio | Their training RMSE |")
    print("|---|---|---|---|---|---|---|")
    for name in CASES:
        jobs = jobs_of(name, epochs)
        plain_s, plain_error = measure(plainly, jobs)
        trainer_s, trainer_error = measure(in_workers, jobs)
        print(
            f"| {name} | {len(jobs)} | {jobs[0].steps} | {plain_s:.1f} s | {trainer_s:.1f} s | "
            f"{plain_s / trainer_s:.1f}x | {plain_error}, {trainer_error} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
