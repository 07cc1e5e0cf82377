"""Train many like jobs as one batched network. A GPU runs them in little more than one's time."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.func import functional_call, vmap
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.utils import parameters_to_vector
from torch.nn.utils.rnn import pad_sequence

from slopecast.models.arrays import Weights

from .trainer import (
    DROPOUT_SEED,
    MAX_GRADIENT_NORM,
    BestEpoch,
    Job,
    adam,
    best_device,
    count_parameters,
    descend,
    initial,
    mixed_precision,
    seeded,
    tensors,
    train,
)

# With their gradients, Adam's moments and the best epoch, these take about 2.4 GB.
_MOST_PARAMETERS = 100_000_000
_MOST_MEMBERS = 64


def train_stacked(jobs: Sequence[Job]) -> list[Weights]:
    """What `train` gives for each job, up to rounding. Unlike jobs go into separate stacks."""
    kinds: dict[Hashable, list[Job]] = defaultdict(list)
    for job in jobs:
        kinds[_kind(job)].append(job)
    trained: dict[Job, Weights] = {}
    for alike in kinds.values():
        size = _stack_size(alike[0])
        for start in range(0, len(alike), size):
            stack = alike[start : start + size]
            weights = _train_stack(stack) if len(stack) > 1 else [train(stack[0])]
            trained |= zip(stack, weights, strict=True)
    return [trained[job] for job in jobs]


def _kind(job: Job) -> Hashable:
    """Jobs may differ in their seeds and in their samples, and in how many those are."""
    recipe: Hashable = job.build
    if isinstance(recipe, partial):
        recipe = recipe.func, recipe.args, *recipe.keywords.items()
    shapes = tuple(each.shape[1:] for each in (*job.inputs, job.targets))
    training = replace(job.training, validation_fraction=0.0)
    return recipe, shapes, training, job.steps, min(training.batch_size, job.samples)


def _stack_size(job: Job) -> int:
    network = initial(job.build, job.seed)
    # torch cannot batch its fused recurrent kernels.
    if any(isinstance(module, nn.RNNBase) for module in network.modules()):
        return 1
    return max(1, min(_MOST_MEMBERS, _MOST_PARAMETERS // count_parameters(network)))


class _Stack:
    """One network's code with many members' weights, which are the rows of one matrix."""

    def __init__(self, jobs: Sequence[Job], device: torch.device) -> None:
        self.network = initial(jobs[0].build, jobs[0].seed).to(device)
        self._shapes = {name: each.shape for name, each in self.network.named_parameters()}
        rows = [parameters_to_vector(initial(job.build, job.seed).parameters()) for job in jobs]
        self.weights = nn.Parameter(torch.stack(rows).detach().to(device))
        self._loss = jobs[0].training.loss

    def named(self, row: Tensor) -> dict[str, Tensor]:
        parts = row.split([shape.numel() for shape in self._shapes.values()])
        shapes = self._shapes.items()
        return {name: part.view(shape) for (name, shape), part in zip(shapes, parts, strict=True)}

    def losses(self, batch: Sequence[Tensor]) -> Tensor:
        """Each member's loss, from inputs and then targets that are (members, batch, ...)."""

        def loss(row: Tensor, *data: Tensor) -> Tensor:
            return self._loss(functional_call(self.network, self.named(row), data[:-1]), data[-1])

        # Nor can torch batch its fused attention.
        with sdpa_kernel(SDPBackend.MATH):
            losses: Tensor = vmap(loss, randomness="same")(self.weights, *batch)
        return losses

    def clip_gradients(self) -> None:
        """Each member by its own norm, as `clip_grad_norm_` would."""
        gradients = self.weights.grad
        assert gradients is not None
        norms = torch.linalg.vector_norm(gradients, dim=1, keepdim=True)
        gradients *= (MAX_GRADIENT_NORM / (norms + 1e-6)).clamp(max=1.0)


def _train_stack(jobs: Sequence[Job]) -> list[Weights]:
    device, training, steps = best_device(), jobs[0].training, jobs[0].steps
    stack = _Stack(jobs, device)
    data = _padded(jobs, device, tail=False)
    tails = _padded(jobs, device, tail=True)
    batches = torch.as_tensor(np.stack([job.batches() for job in jobs], axis=1), device=device)
    members = torch.arange(len(jobs), device=device)[:, None]
    best = [BestEpoch(job) for job in jobs]
    optimiser = adam([stack.weights], training)
    precision = mixed_precision(stack.network, training, device)
    with seeded(DROPOUT_SEED, device):
        for step, batch in enumerate(batches, start=1):
            with precision:
                losses = stack.losses([each[members, batch] for each in data])
            losses.sum().backward()
            if training.clip_gradients:
                stack.clip_gradients()
            descend(optimiser, training.rate(step - 1, steps))
            if due := [member for member, each in enumerate(best) if each.is_due(step)]:
                validation = [0.0] * len(jobs)
                if tails[-1].numel():
                    stack.network.eval()
                    with torch.no_grad(), precision:
                        validation = stack.losses(tails).tolist()
                    stack.network.train()
                for member in due:
                    best[member].offer(step, validation[member], stack.named(stack.weights[member]))
                if all(each.is_done for each in best):
                    break
    return [each.weights() for each in best]


def _padded(jobs: Sequence[Job], device: torch.device, *, tail: bool) -> list[Tensor]:
    """Inputs, then targets, as (members, samples, ...). Padding has no target, so no loss."""
    arrays = [
        tensors([each[job.samples * tail :] for each in (*job.inputs, job.targets)], device)
        for job in jobs
    ]
    *inputs, targets = (list(each) for each in zip(*arrays, strict=True))
    return [
        *(pad_sequence(each, batch_first=True) for each in inputs),
        pad_sequence(targets, batch_first=True, padding_value=torch.nan),
    ]
