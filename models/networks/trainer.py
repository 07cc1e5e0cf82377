"""The one trainer. It picks its precision from the hardware and the network's size."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from slopecast.models.arrays import Floats, Integers, Weights

Network = TypeVar("Network", bound=nn.Module)

CPU = torch.device("cpu")
# The key under which a fit's weights record how long it trained.
EPOCHS = "epochs"
MAX_GRADIENT_NORM = 1.0
# A job's seed sets its first weights and its batches. Dropout draws the same numbers in every job,
# so that stacked jobs can share them and still match separate ones.
_DROPOUT_SEED = 0
# Below either, casting the weights to bfloat16 costs more than the faster products save.
_LEAST_PARAMETERS_FOR_BF16 = 200_000
_LEAST_BATCH_FOR_BF16 = 8
_WARM_UP_FRACTION = 0.05


@dataclass(frozen=True)
class Hyperparameters:
    """How a network learns: AdamW on shuffled batches."""

    epochs: int
    batch_size: int = 32
    learning_rate: float = 1e-3
    weight_decay: float = 0.01
    # Bounds the cost on a long record.
    max_steps: int = 1_000_000
    # Warm the learning rate up, then lower it along a cosine. Otherwise it is constant.
    anneal: bool = True
    clip_gradients: bool = True
    # Errors beyond this count linearly. By default the loss is the mean squared error.
    huber_delta: float = math.inf
    # The share of samples, from the end, that is held out to choose the best epoch.
    validation_fraction: float = 0.0
    # Epochs without a better validation loss after which training stops.
    patience: int = 20

    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """Twice the Huber loss, averaged over the targets that are not NaN."""
        known = ~targets.isnan()
        errors = (outputs.float() - targets.nan_to_num()) * known
        bounded = errors.detach().clamp(-self.huber_delta, self.huber_delta)
        # Within the bound this is exactly the square, and has its gradient.
        return (bounded * (2 * errors - bounded)).sum() / known.sum().clamp(min=1)

    def learning_rate_at(self, step: int, steps: int) -> float:
        """The rate for a step, counted from 0, of so many."""
        if not self.anneal:
            return self.learning_rate
        warm = min(1.0, (step + 1) / (_WARM_UP_FRACTION * steps))
        return self.learning_rate * warm * (1 + math.cos(math.pi * step / steps)) / 2


@dataclass(frozen=True, eq=False)
class Job:
    """One network to train, and its samples, oldest first."""

    build: Callable[[], nn.Module]
    # (samples, ...). The network maps them to the shape of the targets, in which NaN is unknown.
    inputs: Floats
    targets: Floats
    hyperparameters: Hyperparameters
    seed: int

    @cached_property
    def training_samples(self) -> int:
        """How many are learnt from. The rest are the validation tail."""
        return len(self.targets) - round(
            self.hyperparameters.validation_fraction * len(self.targets)
        )

    @cached_property
    def steps_per_epoch(self) -> int:
        """The batches that it takes to see every training sample."""
        return math.ceil(self.training_samples / self.hyperparameters.batch_size)

    @cached_property
    def steps(self) -> int:
        """The batches that it trains on, unless it stops early."""
        return min(
            self.hyperparameters.epochs * self.steps_per_epoch, self.hyperparameters.max_steps
        )

    def batches(self) -> Integers:
        """The samples of each step, (steps, batch): one shuffle after another, cut evenly."""
        size = min(self.hyperparameters.batch_size, self.training_samples)
        random = np.random.default_rng(self.seed)
        passes = math.ceil(self.steps * size / self.training_samples)
        order = np.concatenate([random.permutation(self.training_samples) for _ in range(passes)])
        return order[: self.steps * size].reshape(self.steps, size)


class EarlyStopping:
    """Follows a job's validation loss, keeps the best weights, and says when to stop."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._least_loss = math.inf
        self._best_step = self._step = 0
        self._state: dict[str, Tensor] = {}

    def is_due(self, step: int) -> bool:
        """Whether to `offer` the weights after this step, counted from 1."""
        job = self._job
        validates = job.training_samples < len(job.targets) and step % job.steps_per_epoch == 0
        return not self.is_done and (validates or step == job.steps)

    def offer(self, step: int, loss: float, state: Mapping[str, Tensor]) -> None:
        """Keep a copy of these weights if their validation loss is the least so far."""
        self._step = step
        if loss < self._least_loss or not self._state:
            self._least_loss, self._best_step = loss, step
            self._state = {name: value.detach().clone() for name, value in state.items()}

    @property
    def is_done(self) -> bool:
        """The last step was offered, or the loss has not improved for `patience` epochs."""
        job = self._job
        waited = self._step - self._best_step
        return (
            self._step == job.steps or waited >= job.hyperparameters.patience * job.steps_per_epoch
        )

    def weights(self) -> Weights:
        """The best weights, and under `EPOCHS` how long training went on."""
        weights = {name: value.cpu().numpy() for name, value in self._state.items()}
        return weights | {EPOCHS: np.array([self._step / self._job.steps_per_epoch])}


class Learner:
    """The network that the loop trains. `stacking.Stack` stands in for it, with many members."""

    def __init__(self, jobs: Sequence[Job], device: torch.device) -> None:
        self.jobs, self.device, self.settings = jobs, device, jobs[0].hyperparameters
        self.network = new_network(jobs[0].build, jobs[0].seed).to(device)
        self.parameters = list(self.network.parameters())

    def losses(self, inputs: Tensor, targets: Tensor) -> Tensor:
        """(members,), from inputs and targets that are (members, batch, ...)."""
        return self.settings.loss(self.network(inputs[0]), targets[0])[None]

    def clip_gradients(self) -> None:
        """Scale each member's gradients down to a norm of `MAX_GRADIENT_NORM`."""
        nn.utils.clip_grad_norm_(self.parameters, MAX_GRADIENT_NORM, foreach=True)

    def state(self, member: int) -> Mapping[str, Tensor]:
        """One member's present weights by name."""
        return self.network.state_dict()


def train(job: Job) -> Weights:
    """Train on the CPU. The weights are float32 arrays, which `load` reads on any machine."""
    return train_members(Learner([job], CPU))[0]


def train_members(learner: Learner) -> list[Weights]:
    """The training loop, which ends when the last member has stopped. It gives their weights."""
    jobs, device, settings = learner.jobs, learner.device, learner.settings
    inputs, targets = _padded(jobs, [0] * len(jobs), device)
    tails = _padded(jobs, [job.training_samples for job in jobs], device)
    batches = torch.as_tensor(np.stack([job.batches() for job in jobs], axis=1), device=device)
    members = torch.arange(len(jobs), device=device)[:, None]
    stoppings = [EarlyStopping(job) for job in jobs]
    optimiser = torch.optim.AdamW(
        learner.parameters, weight_decay=settings.weight_decay, fused=True
    )
    precision = mixed_precision(learner.network, settings, device)
    with seeded(_DROPOUT_SEED, device):
        for step, batch in enumerate(batches, start=1):
            with precision:
                losses = learner.losses(inputs[members, batch], targets[members, batch])
            losses.sum().backward()
            if settings.clip_gradients:
                learner.clip_gradients()
            optimiser.param_groups[0]["lr"] = settings.learning_rate_at(step - 1, len(batches))
            optimiser.step()
            optimiser.zero_grad()
            if due := [member for member in range(len(jobs)) if stoppings[member].is_due(step)]:
                validation = [0.0] * len(jobs)
                if tails[1].numel():
                    learner.network.eval()
                    with torch.no_grad(), precision:
                        validation = learner.losses(*tails).tolist()
                    learner.network.train()
                for member in due:
                    stoppings[member].offer(step, validation[member], learner.state(member))
                if all(stopping.is_done for stopping in stoppings):
                    break
    return [stopping.weights() for stopping in stoppings]


def _padded(
    jobs: Sequence[Job], starts: Sequence[int], device: torch.device
) -> tuple[Tensor, Tensor]:
    """Each job's inputs and targets from its start on, as (members, samples, ...).

    Padding has no target, so it adds no loss.
    """
    inputs = [tensor(job.inputs[start:], device) for job, start in zip(jobs, starts, strict=True)]
    targets = [tensor(job.targets[start:], device) for job, start in zip(jobs, starts, strict=True)]
    return (
        pad_sequence(inputs, batch_first=True),
        pad_sequence(targets, batch_first=True, padding_value=torch.nan),
    )


def new_network(build: Callable[[], Network], seed: int) -> Network:
    """An untrained network on the CPU, whose weights depend on the seed alone."""
    with seeded(seed, CPU):
        return build()


def load(build: Callable[[], Network], weights: Weights) -> Network:
    """A trained network on the CPU, ready for `infer`. Other entries of `weights` are ignored."""
    network = new_network(build, seed=0)
    network.load_state_dict({name: torch.tensor(weights[name]) for name in network.state_dict()})
    return network.eval()


def infer(network: Callable[[Tensor], Tensor], inputs: Floats) -> Floats:
    """The outputs for a batch, in float32 on the CPU so that they do not depend on the worker."""
    with torch.no_grad():
        return network(tensor(inputs, CPU)).numpy().astype(np.float64)


def count_parameters(network: nn.Module) -> int:
    """How many numbers it learns."""
    return sum(parameter.numel() for parameter in network.parameters())


def tensor(array: Floats, device: torch.device) -> Tensor:
    """A float32 copy on the device."""
    return torch.from_numpy(np.array(array, np.float32, order="C")).to(device)


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seed torch inside the block, and leave the caller's random state as it was."""
    on_gpu = device.type == "cuda"
    with torch.random.fork_rng(devices=[device] if on_gpu else []):
        torch.default_generator.manual_seed(seed)
        if on_gpu:
            torch.cuda.manual_seed(seed)
        yield


def mixed_precision(
    network: nn.Module, settings: Hyperparameters, device: torch.device
) -> torch.autocast:
    """bfloat16 products for a large network and batch, where the hardware has them natively."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu.get_capabilities().get("avx512_bf16", False)
    large = count_parameters(network) >= _LEAST_PARAMETERS_FOR_BF16
    pays = large and settings.batch_size >= _LEAST_BATCH_FOR_BF16
    return torch.autocast(device.type, torch.bfloat16, enabled=native and pays)
