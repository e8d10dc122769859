"""Chooses how a population of modules runs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import torch
from torch import nn

from rlexp.arrays import LINE, Streams
from rlexp.core import Approximator, UsageError
from rlexp.networks.dense import DenseNetwork
from rlexp.networks.eager import EagerNetwork
from rlexp.networks.modes import use_eval_mode
from rlexp.networks.recognize import dense_layers
from rlexp.networks.stack import Stack
from rlexp.networks.stacked import EVERYONE, ROW_MULTIPLE, StackedNetwork
from rlexp.optimizer import OptimizerName

Device = Literal["auto", "cpu", "cuda"]

# Both are in multiply-adds for one observation.
WORTH_A_GPU = 300_000
"""For a process's members together: where a core's update takes as long as a GPU's round trips."""
WORTH_STACKING = 40_000
"""For one member: beyond it, arithmetic outweighs PyTorch's cost for each call."""


@dataclass(frozen=True)
class Placement:
    device: Device = "cpu"
    processes: int = 1
    """How many would take turns on the GPU."""


def execute(
    modules: Sequence[nn.Module],
    shape: tuple[int, ...],
    outputs: int,
    streams: Streams,
    optimizer: OptimizerName,
    max_grad_norm: float | None,
    placement: Placement,
) -> Approximator:
    module, stepping = modules[0], (optimizer, max_grad_norm)
    work = _multiply_adds(module, shape)
    heavy = len(modules) * work >= WORTH_A_GPU * placement.processes
    if placement.device == "cuda" or (
        placement.device == "auto" and heavy and torch.cuda.is_available()
    ):
        if not (obstacle := _obstacle(module, shape, "cuda")):
            torch.cuda.manual_seed(int(streams[0]))  # For dropout.
            return StackedNetwork(modules, shape, outputs, *stepping, "cuda")
        if placement.device == "cuda":
            raise UsageError(f"network cannot run stacked on CUDA: {obstacle} Use device=cpu.")

    if layers := dense_layers(module, shape):
        if not layers[0].places:
            return DenseNetwork(modules, layers, *stepping)
        from rlexp.networks.convolutional import ConvolutionalNetwork  # Importing compiles it.

        return ConvolutionalNetwork(modules, layers, *stepping)
    if work <= WORTH_STACKING and not _obstacle(module, shape, "cpu"):
        return StackedNetwork(modules, shape, outputs, *stepping, "cpu")
    return EagerNetwork(modules, shape, outputs, streams, *stepping)


def _multiply_adds(module: nn.Module, shape: tuple[int, ...]) -> int:
    """Each weight counts once, and a convolution's once for each place."""
    counts = [tensor.numel() for tensor in module.parameters()]

    def count(layer: Any, _: Any, output: torch.Tensor) -> None:
        counts.append(layer.weight.numel() * (output[0, 0].numel() - 1))

    layers = [layer for layer in module.modules() if isinstance(layer, nn.Conv2d)]
    hooks = [layer.register_forward_hook(count) for layer in layers]
    if hooks:
        with torch.no_grad(), use_eval_mode(module):
            module(torch.zeros(2, *shape))
    for hook in hooks:
        hook.remove()
    return sum(counts)


def _obstacle(module: nn.Module, shape: tuple[int, ...], device: str) -> str | None:
    """Why the module cannot be stacked, if it cannot.

    The CPU promises a seed the same bits in any company, so there its rows must not affect each
    other, it must draw no random numbers, and its products must not depend on its place in a stack.
    BLAS breaks the last for a few shapes, by their alignment in memory.
    """
    batch = torch.randn(ROW_MULTIPLE, *shape, generator=torch.Generator().manual_seed(0)).to(device)

    def run(members: int, rows: int = ROW_MULTIPLE) -> tuple[torch.Tensor, torch.Tensor]:
        stack = Stack([module] * members, device)
        noise = torch.ones(members, sum(stack.noise_sizes.values()), device=device)
        weights = stack.weights(EVERYONE, training=True)
        outputs = stack.run(EVERYONE, weights, torch.stack([batch[:rows]] * members), noise)
        return outputs, torch.autograd.grad(outputs, weights, outputs.detach())[0]

    try:
        alone = run(1)
    except (RuntimeError, TypeError, ValueError) as error:
        return f"{str(error).partition('.')[0]}."
    if device == "cpu":
        if not torch.allclose(alone[0][:, :2], run(1, rows=2)[0], atol=1e-5):
            return "Its rows affect each other."
        if not all((one == many).all() for one, many in zip(alone, run(LINE + 1), strict=True)):
            return "Its place changes its bits."
    return None
