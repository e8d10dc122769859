"""Dense layers with factorised Gaussian noise on their weights (Fortunato et al., 2018)."""

import math

import numpy as np
import torch
from scipy.special import ndtri
from torch import nn

from rlexp.arrays import Floats1, Floats2, Streams
from rlexp.compiled import kernel
from rlexp.compiled.random import below

# A factor is sign(ε)·√|ε|. Drawing it from its quantiles takes a twentieth of the time.
_NORMAL = ndtri((np.arange(4096) + 0.5) / 4096)
QUANTILES = (np.sign(_NORMAL) * np.sqrt(np.abs(_NORMAL))).astype(np.float32)


class NoisyLinear(nn.Module):
    """`noise` is a factor for each input and then each output. At zero the layer is its mean."""

    noise: torch.Tensor

    def __init__(self, mean: nn.Linear, scale: float) -> None:
        super().__init__()
        self.in_features, self.out_features = mean.in_features, mean.out_features
        self.weight, self.bias = mean.weight, mean.bias
        first = scale / math.sqrt(mean.in_features)
        self.weight_sigma = nn.Parameter(torch.full_like(mean.weight, first))
        self.bias_sigma = nn.Parameter(torch.full_like(mean.bias, first))
        factors = torch.zeros(mean.in_features + mean.out_features)
        self.register_buffer("noise", factors, persistent=False)

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        before, after = torch.split(self.noise, [self.in_features, self.out_features])
        spread = nn.functional.linear(inputs * before, self.weight_sigma, self.bias_sigma)
        return torch.addcmul(nn.functional.linear(inputs, self.weight, self.bias), spread, after)


def with_noise(module: nn.Module, scale: float) -> nn.Module:
    """The module with each plain dense layer made noisy, except for frozen ones."""
    if type(module) is nn.Linear and module.bias is not None:
        return NoisyLinear(module, scale) if module.weight.requires_grad else module
    for name, child in module.named_children():
        setattr(module, name, with_noise(child, scale))
    return module


def noise_sizes(module: nn.Module) -> dict[str, int]:
    """The name and length of each noise buffer, in the order in which a member's noise has them."""
    return {
        f"{name}.noise".lstrip("."): len(layer.noise)
        for name, layer in module.named_modules()
        if isinstance(layer, NoisyLinear)
    }


def draw_noise(noise: Floats2, streams: Streams | None) -> None:
    if streams is None:
        noise[:] = 0
    else:
        _draw(noise, QUANTILES, streams)


@kernel
def _draw(noise: Floats2, quantiles: Floats1, streams: Streams) -> None:
    for member in range(len(noise)):
        for index in range(noise.shape[1]):
            noise[member, index] = quantiles[below(streams, member, len(quantiles))]
