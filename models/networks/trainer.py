"""The one trainer. It picks its device and precision from the hardware and the network's size."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from slopecast.models.arrays import Floats, Integers, Weights

Network = TypeVar("Network", bound=nn.Module)

# The key under which a fit's weights record how long it trained.
EPOCHS = "epochs"
MAX_GRADIENT_NORM = 1.0
# A job's seed sets its first weights and its batches. Dropout draws the same numbers in every job,
# so that stacked jobs can share them and still match separate ones.
DROPOUT_SEED = 0
# Below either, casting the weights to bfloat16 costs more than the faster products save.
_LEAST_PARAMETERS_FOR_BF16 = 200_000
_LEAST_BATCH_FOR_BF16 = 8
_WARM_UP_FRACTION = 0.05


@dataclass(frozen=True)
class Training:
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
        """The mean over the targets that are not NaN."""
        known = ~targets.isnan()
        errors = (outputs.float() - targets.nan_to_num()) * known
        bounded = errors.detach().clamp(-self.huber_delta, self.huber_delta)
        # Twice the Huber loss: exactly the square, and its gradient, within the bound.
        return (bounded * (2 * errors - bounded)).sum() / known.sum().clamp(min=1)

    def rate(self, step: int, steps: int) -> float:
        if not self.anneal:
            return self.learning_rate
        warm = min(1.0, (step + 1) / (_WARM_UP_FRACTION * steps))
        return self.learning_rate * warm * (1 + math.cos(math.pi * step / steps)) / 2


@dataclass(frozen=True, eq=False)
class Job:
    """A network and its samples, oldest first. `build()(*inputs)` has the targets' shape."""

    build: Callable[[], nn.Module]
    inputs: Sequence[Floats]
    targets: Floats
    training: Training
    seed: int

    @cached_property
    def samples(self) -> int:
        """How many are learnt from. The rest are the validation tail."""
        return len(self.targets) - round(self.training.validation_fraction * len(self.targets))

    @cached_property
    def steps_per_epoch(self) -> int:
        return math.ceil(self.samples / self.training.batch_size)

    @cached_property
    def steps(self) -> int:
        return min(self.training.epochs * self.steps_per_epoch, self.training.max_steps)

    def batches(self) -> Integers:
        """The samples of each step, (steps, batch): one shuffle after another, cut evenly."""
        size = min(self.training.batch_size, self.samples)
        random = np.random.default_rng(self.seed)
        passes = math.ceil(self.steps * size / self.samples)
        order = np.concatenate([random.permutation(self.samples) for _ in range(passes)])
        return order[: self.steps * size].reshape(self.steps, size)


class BestEpoch:
    """Follows a job's validation loss, keeps the best weights, and says when to stop."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._least_loss = math.inf
        self._best_step = self._step = 0
        self._state: dict[str, Tensor] = {}

    def is_due(self, step: int) -> bool:
        job = self._job
        validates = job.samples < len(job.targets) and step % job.steps_per_epoch == 0
        return not self.is_done and (validates or step == job.steps)

    def offer(self, step: int, loss: float, state: Mapping[str, Tensor]) -> None:
        self._step = step
        if loss < self._least_loss or not self._state:
            self._least_loss, self._best_step = loss, step
            self._state = {name: value.detach().clone() for name, value in state.items()}

    @property
    def is_done(self) -> bool:
        job = self._job
        waited = self._step - self._best_step
        return self._step == job.steps or waited >= job.training.patience * job.steps_per_epoch

    def weights(self) -> Weights:
        weights = {name: value.cpu().numpy() for name, value in self._state.items()}
        return weights | {EPOCHS: np.array([self._step / self._job.steps_per_epoch])}


def train(job: Job) -> Weights:
    """Plain float32 arrays, which `load` reads on any machine."""
    device = best_device()
    *inputs, targets = tensors([*job.inputs, job.targets], device)
    tail = slice(job.samples, None)
    best = BestEpoch(job)
    network = initial(job.build, job.seed).to(device)
    parameters = list(network.parameters())
    optimiser = adam(parameters, job.training)
    precision = mixed_precision(network, job.training, device)
    with seeded(DROPOUT_SEED, device):
        for step, batch in enumerate(torch.as_tensor(job.batches(), device=device), start=1):
            with precision:
                outputs = network(*(each[batch] for each in inputs))
            job.training.loss(outputs, targets[batch]).backward()
            if job.training.clip_gradients:
                nn.utils.clip_grad_norm_(parameters, MAX_GRADIENT_NORM, foreach=True)
            descend(optimiser, job.training.rate(step - 1, job.steps))
            if best.is_due(step):
                loss = 0.0
                if len(targets[tail]):
                    with torch.no_grad(), precision:
                        outputs = network.eval()(*(each[tail] for each in inputs))
                    loss = job.training.loss(outputs, targets[tail]).item()
                best.offer(step, loss, network.train().state_dict())
                if best.is_done:
                    break
    return best.weights()


def initial(build: Callable[[], Network], seed: int) -> Network:
    with seeded(seed, torch.device("cpu")):
        return build()


def load(build: Callable[[], Network], weights: Weights) -> Network:
    """A trained network on the CPU, ready for `infer`. Other entries of `weights` are ignored."""
    network = initial(build, seed=0)
    network.load_state_dict({name: torch.tensor(weights[name]) for name in network.state_dict()})
    return network.eval()


def infer(network: Callable[..., Tensor], inputs: Sequence[Floats]) -> Floats:
    """Always in float32 on the CPU, so that a forecast does not depend on the worker."""
    with torch.no_grad():
        return network(*tensors(inputs, torch.device("cpu"))).numpy().astype(np.float64)


def count_parameters(network: nn.Module) -> int:
    return sum(each.numel() for each in network.parameters())


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def tensors(arrays: Iterable[Floats], device: torch.device) -> list[Tensor]:
    return [torch.from_numpy(np.array(each, np.float32, order="C")).to(device) for each in arrays]


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seed torch inside the block, and leave the caller's random state as it was."""
    on_gpu = device.type == "cuda"
    with torch.random.fork_rng(devices=[device] if on_gpu else []):
        torch.default_generator.manual_seed(seed)
        if on_gpu:
            torch.cuda.manual_seed(seed)
        yield


def mixed_precision(network: nn.Module, training: Training, device: torch.device) -> torch.autocast:
    """bfloat16 products for a large network and batch, where the hardware has them natively."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu._is_avx512_bf16_supported()
    large = count_parameters(network) >= _LEAST_PARAMETERS_FOR_BF16
    pays = large and training.batch_size >= _LEAST_BATCH_FOR_BF16
    return torch.autocast(device.type, torch.bfloat16, enabled=native and pays)


def adam(parameters: Iterable[Tensor], training: Training) -> torch.optim.Optimizer:
    return torch.optim.AdamW(parameters, weight_decay=training.weight_decay, fused=True)


def descend(optimiser: torch.optim.Optimizer, learning_rate: float) -> None:
    optimiser.param_groups[0]["lr"] = learning_rate
    optimiser.step()
    optimiser.zero_grad()
