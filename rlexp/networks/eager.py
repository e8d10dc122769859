"""Runs a population of any PyTorch modules through PyTorch itself."""

import copy
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from rlexp.arrays import Floats2, Floats3, Inputs, Ints1, State, Streams, aligned_zeros
from rlexp.compiled import kernel
from rlexp.compiled.optimizers import move_towards
from rlexp.core import nest
from rlexp.networks.modes import find_eval_submodules, set_mode
from rlexp.networks.noisy import draw_noise, noise_sizes
from rlexp.optimizer import Optimizer, OptimizerName

STOCK = ("torch.nn.", "rlexp.")


class EagerNetwork:
    """An `Approximator` whose modules' tensors are views of arrays with a member axis.

    A module is in training mode during `forward` alone, so that dropout and batch statistics
    never touch acting or bootstrapping. Submodules that are passed in evaluation mode stay in it.
    """

    compiled = False
    device = "cpu"

    def __init__(
        self,
        modules: Sequence[nn.Module],
        shape: tuple[int, ...],
        outputs: int,
        streams: Streams,
        optimizer: OptimizerName,
        max_grad_norm: float | None,
    ) -> None:
        self.shape = shape
        self.scale = 1.0
        # Convolutions run a third faster with channels last, which a user's `view` may not take.
        stock = all(type(part).__module__.startswith(STOCK) for part in modules[0].modules())
        # In that form, PyTorch 2.13 corrupts memory going back through a strided 1 × 1 filter.
        risky = any(
            isinstance(part, nn.Conv2d) and max(part.kernel_size) == 1 < max(part.stride)
            for part in modules[0].modules()
        )
        self.channels_last = stock and len(shape) == 3 and not risky
        self.outputs = outputs
        self.streams = streams
        self._adopt(modules, [find_eval_submodules(module) for module in modules])
        self.gradients = aligned_zeros(*self.parameters.shape)
        self.optimizer = Optimizer(self.parameters, optimizer, max_grad_norm)

    def _adopt(self, modules: Sequence[nn.Module], eval_submodules: list[list[nn.Module]]) -> None:
        self.eval_submodules = eval_submodules
        self.modules = [module.eval() for module in modules]
        self.graphs: dict[int, torch.Tensor] = {}
        self.learned = [[p for p in module.parameters() if p.requires_grad] for module in modules]
        size = sum(tensor.numel() for tensor in self.learned[0])
        self.parameters = aligned_zeros(len(modules), size)
        for flat, tensors in zip(torch.from_numpy(self.parameters), self.learned, strict=True):
            flat[:size] = nn.utils.parameters_to_vector(tensors).detach()
            nn.utils.vector_to_parameters(flat, tensors)

        sizes = noise_sizes(modules[0])
        self.noise = np.zeros((len(modules), sum(sizes.values())), np.float32)
        for module, noise in zip(modules, torch.from_numpy(self.noise), strict=True):
            for name, view in zip(
                sizes, noise.split(list(sizes.values())) if sizes else (), strict=True
            ):
                module.get_buffer(name).data = view

        self.buffers: State = {}
        for name in [name for name, _ in modules[0].named_buffers() if name not in sizes]:
            tensors = [module.get_buffer(name) for module in modules]  # type: ignore[misc]
            stacked = torch.stack(list(tensors))
            self.buffers[name] = stacked.numpy()
            for tensor, view in zip(tensors, stacked, strict=True):
                tensor.data = view

    def _batch(self, inputs: Floats2) -> torch.Tensor:
        """A copy, because a module may work in place."""
        if not self.channels_last:
            return torch.from_numpy(inputs).view(-1, *self.shape) * self.scale
        channels, height, width = self.shape
        pixels = _interleave(inputs.reshape(len(inputs), channels, -1), self.scale)
        return torch.from_numpy(pixels).view(-1, height, width, channels).permute(0, 3, 1, 2)

    def set_noise(self, streams: Streams | None) -> None:
        draw_noise(self.noise, streams)

    def predict(self, inputs: Floats3, rows: Ints1) -> Floats3:
        outputs = np.zeros((*inputs.shape[:2], self.outputs), np.float32)
        with torch.no_grad():
            for member, count in _busy(rows):
                batch = self._batch(inputs[member, :count])
                outputs[member, :count] = self.modules[member](batch).numpy()
        return outputs

    def forward(self, inputs: Floats3, rows: Ints1) -> Floats3:
        outputs = np.zeros((*inputs.shape[:2], self.outputs), np.float32)
        for member, count in _busy(rows):
            # Dropout draws from PyTorch's one generator, which members must not share.
            draw = int(self.streams[member]) + int(self.optimizer.counts[member])
            torch.default_generator.manual_seed(draw % 2**63)
            module = self.modules[member]
            set_mode(module, True, self.eval_submodules[member])
            self.graphs[member] = module(self._batch(inputs[member, :count]))
            module.eval()
            outputs[member, :count] = self.graphs[member].detach().numpy()
        return outputs

    def update(self, errors: Floats3, rows: Ints1, lr: float) -> None:
        for member, count in _busy(rows):
            slopes = torch.autograd.grad(
                self.graphs.pop(member),
                self.learned[member],
                torch.from_numpy(errors[member, :count]),
                materialize_grads=True,
            )
            flat = [slope.reshape(-1) for slope in slopes]
            torch.cat(flat, out=torch.from_numpy(self.gradients[member, : sum(map(len, flat))]))
        self.optimizer.ascend(self.parameters, self.gradients, rows, lr)

    def copy(self) -> Self:
        twin = copy.copy(self)
        twin._adopt(*copy.deepcopy((self.modules, self.eval_submodules)))
        return twin

    def track(self, source: Self, rate: float) -> None:
        move_towards(self.parameters, source.parameters, rate)
        # Statistics are running averages already, so they are copied whatever the rate.
        for own, other in zip(self.modules, source.modules, strict=True):
            for name in self.buffers:
                own.get_buffer(name).copy_(other.get_buffer(name))

    def tensors(self, member: int) -> dict[str, NDArray[Any]]:
        return {name: tensor.numpy() for name, tensor in self.modules[member].state_dict().items()}

    def state(self) -> State:
        buffers = {f"buffers.{name}": array for name, array in self.buffers.items()}
        return {"parameters": self.parameters} | buffers | nest(optimizer=self.optimizer)


def _busy(rows: Ints1) -> list[tuple[int, int]]:
    return [(member, count) for member, count in enumerate(rows.tolist()) if count]


@kernel
def _interleave(planes: Inputs, scale: float) -> Floats3:
    """From `[row, channel, pixel]` to scaled `[row, pixel, channel]`, faster than PyTorch."""
    rows, channels, pixels = planes.shape
    out, factor = np.empty((rows, pixels, channels), np.float32), np.float32(scale)
    for row in range(rows):
        for channel in range(channels):
            for pixel in range(pixels):
                out[row, pixel, channel] = planes[row, channel, pixel] * factor
    return out
