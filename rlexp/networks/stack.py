"""A population of equal modules as one computation, with a member axis on every tensor."""

import copy
from collections.abc import Sequence
from typing import Any, Self

import torch
from numpy.typing import NDArray
from torch import nn

from rlexp.arrays import whole_lines
from rlexp.networks.modes import find_eval_submodules, set_mode
from rlexp.networks.noisy import noise_sizes


class TensorSlot:
    """A `Slot` over a tensor `[member, ...]`. On a GPU, its NumPy form would be only a copy."""

    def __init__(self, tensor: torch.Tensor) -> None:
        self.tensor = tensor
        self.nbytes, self.shape = tensor.nbytes, tuple(tensor.shape)
        self.dtype = tensor[:0].cpu().numpy().dtype

    def __getitem__(self, member: int) -> NDArray[Any]:
        return self.tensor[member].to("cpu", copy=True).numpy()

    def __setitem__(self, member: int, value: NDArray[Any]) -> None:
        self.tensor[member] = torch.tensor(value)


class Stack:
    """`flat` holds each member's learned weights in a row, and `fixed` its other tensors."""

    def __init__(self, modules: Sequence[nn.Module], device: str) -> None:
        first = modules[0]
        self.noise_sizes = noise_sizes(first)
        self.shapes = {name: p.shape for name, p in first.named_parameters() if p.requires_grad}
        self.sizes = [shape.numel() for shape in self.shapes.values()]
        self.sizes.append(whole_lines(sum(self.sizes)) - sum(self.sizes))
        held = [
            dict(module.named_parameters()) | dict(module.named_buffers()) for module in modules
        ]
        self.flat = torch.zeros(len(modules), sum(self.sizes), device=device)
        self.fixed: dict[str, torch.Tensor] = {}
        learned = self._learned(self.flat)
        for name in [name for name in held[0] if name not in self.noise_sizes]:
            stacked = torch.stack([own[name].detach() for own in held]).to(device)
            if name in learned:
                learned[name].copy_(stacked)
            else:
                self.fixed[name] = stacked

        names = {id(tensor): name for name, tensor in held[0].items()}
        saved = first.state_dict(keep_vars=True)
        self.sources = {name: names[id(tensor)] for name, tensor in saved.items()}
        """What each entry of the state dict is called here, since a shared weight has two names."""
        self.tied = len(set(self.sources.values())) < len(self.sources)
        self.module = copy.deepcopy(first).to(device)
        self.eval_submodules = find_eval_submodules(self.module)

    def weights(self, members: slice, training: bool) -> torch.Tensor:
        """What to run on, and in training to differentiate by.

        With `detach` in place of `data`, autograd would take one member's step for a change to all.
        """
        return self.flat[members].data.requires_grad_(training)

    def run(
        self, members: slice, weights: torch.Tensor, batch: torch.Tensor, noise: torch.Tensor
    ) -> torch.Tensor:
        """The outputs for a batch `[member, row, ...]`."""
        tensors = self._learned(weights) | {name: x[members] for name, x in self.fixed.items()}
        if self.noise_sizes:
            parts = torch.split(noise[members], list(self.noise_sizes.values()), dim=1)
            tensors |= dict(zip(self.noise_sizes, parts, strict=True))
        set_mode(self.module, weights.requires_grad, self.eval_submodules)
        randomness = "different" if self.flat.is_cuda else "error"
        outputs: torch.Tensor = torch.vmap(self._call, randomness=randomness)(tensors, batch)
        return outputs

    def _call(self, tensors: dict[str, torch.Tensor], batch: torch.Tensor) -> torch.Tensor:
        outputs: torch.Tensor = torch.func.functional_call(
            self.module, tensors, batch, tie_weights=self.tied
        )
        return outputs

    def _learned(self, flat: torch.Tensor) -> dict[str, torch.Tensor]:
        parts = zip(self.shapes.items(), torch.split(flat, self.sizes, dim=1), strict=False)
        return {name: part.view(-1, *shape) for (name, shape), part in parts}

    def copy(self) -> Self:
        twin = copy.copy(self)
        twin.flat, twin.fixed = self.flat.clone(), copy.deepcopy(self.fixed)
        return twin

    def track(self, source: Self, rate: float) -> None:
        """Statistics are running averages already, so they are copied whatever the rate."""
        if rate == 1:
            self.flat.copy_(source.flat)
        else:
            self.flat.mul_(1 - rate).add_(source.flat * rate)
        for name, tensor in self.fixed.items():
            tensor.copy_(source.fixed[name])

    def tensors(self, member: int) -> dict[str, torch.Tensor]:
        held = self._learned(self.flat) | self.fixed
        return {name: held[source][member] for name, source in self.sources.items()}
