"""Train many like jobs as one batched network. A GPU runs them in little more than one's time."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor, nn
from torch.func import functional_call, vmap
from torch.nn.utils import parameters_to_vector

from slopecast.models.arrays import Weights

from .trainer import (
    MAX_GRADIENT_NORM,
    Job,
    Learner,
    count_parameters,
    new_network,
    train_members,
)

# With their gradients, Adam's moments and the best epoch, these take about 2.4 GB.
_MOST_PARAMETERS = 100_000_000
_MOST_MEMBERS = 64


def train_stacked(
    jobs: Sequence[Job], device: torch.device, clock: Callable[[], float]
) -> dict[Job, tuple[Weights, float]]:
    """Each job's weights, as `train` gives them up to rounding, and its seconds on `clock`.

    Unlike jobs go into separate stacks. A stack's members do equal work, so they share its time.
    """
    kinds: dict[Hashable, list[Job]] = defaultdict(list)
    for job in jobs:
        kinds[_kind(job)].append(job)
    trained: dict[Job, tuple[Weights, float]] = {}
    for alike in kinds.values():
        size = _stack_size(alike[0])
        for first in range(0, len(alike), size):
            members, start = alike[first : first + size], clock()
            learner = Stack if len(members) > 1 else Learner
            # The weights come back to the CPU, so a GPU has finished when the clock is read.
            weights = train_members(learner(members, device))
            seconds = (clock() - start) / len(members)
            trained |= {job: (weights[row], seconds) for row, job in enumerate(members)}
    return trained


def _kind(job: Job) -> Hashable:
    """What stacked jobs must share. Their seeds, samples and sample counts may differ."""
    recipe: Hashable = job.build
    if isinstance(recipe, partial):
        recipe = recipe.func, recipe.args, *recipe.keywords.items()
    shapes = job.inputs.shape[1:], job.targets.shape[1:]
    settings = replace(job.hyperparameters, validation_fraction=0.0)
    return recipe, shapes, settings, job.steps, min(settings.batch_size, job.training_samples)


def _stack_size(job: Job) -> int:
    network = new_network(job.build, job.seed)
    # torch cannot batch its fused recurrent kernels.
    if any(isinstance(module, nn.RNNBase) for module in network.modules()):
        return 1
    return max(1, min(_MOST_MEMBERS, _MOST_PARAMETERS // count_parameters(network)))


class Stack(Learner):
    """One network's code with many members' weights, which are the rows of one matrix."""

    def __init__(self, jobs: Sequence[Job], device: torch.device) -> None:
        super().__init__(jobs, device)
        rows = [parameters_to_vector(new_network(job.build, job.seed).parameters()) for job in jobs]
        self._matrix = nn.Parameter(torch.stack(rows).detach().to(device))
        self._shapes = {name: value.shape for name, value in self.network.named_parameters()}
        self.parameters = [self._matrix]

    def losses(self, inputs: Tensor, targets: Tensor) -> Tensor:
        def loss(row: Tensor, inputs: Tensor, targets: Tensor) -> Tensor:
            outputs = functional_call(self.network, self._named(row), inputs)
            return self.settings.loss(outputs, targets)

        losses: Tensor = vmap(loss, randomness="same")(self._matrix, inputs, targets)
        return losses

    def clip_gradients(self) -> None:
        gradients = self._matrix.grad
        assert gradients is not None
        norms = torch.linalg.vector_norm(gradients, dim=1, keepdim=True)
        gradients *= (MAX_GRADIENT_NORM / (norms + 1e-6)).clamp(max=1.0)

    def state(self, member: int) -> dict[str, Tensor]:
        return self._named(self._matrix[member])

    def _named(self, row: Tensor) -> dict[str, Tensor]:
        parts = row.split([shape.numel() for shape in self._shapes.values()])
        shapes = self._shapes.items()
        return {name: part.view(shape) for (name, shape), part in zip(shapes, parts, strict=True)}
