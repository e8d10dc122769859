"""The networks that ship with rlexp, as plain PyTorch modules."""

from collections.abc import Callable
from itertools import pairwise
from typing import Annotated, Literal

import torch
from annotated_types import Len
from torch import nn

from rlexp.core import Count, UsageError
from rlexp.effects import NoEffect
from rlexp.memory import BYTES_PER_WEIGHT, require_memory

ACTIVATIONS = {"relu": nn.ReLU, "tanh": nn.Tanh}


@NoEffect("activation", lambda hidden: not hidden, "with network.hidden=[]")
def mlp(
    inputs: int, outputs: int, hidden: list[Count], activation: Literal["relu", "tanh"]
) -> nn.Sequential:
    shapes = list(pairwise([inputs, *hidden, outputs]))
    size = BYTES_PER_WEIGHT * sum(below * above for below, above in shapes)
    require_memory(size, f"Training network.hidden={hidden}", "Choose narrower layers.")
    layers: list[nn.Module] = []
    for below, above in shapes:
        layers += [nn.Linear(below, above), ACTIVATIONS[activation]()]
    return nn.Sequential(*layers[:-1])


def cnn(
    shape: tuple[int, ...],
    outputs: int,
    convolutions: list[Annotated[list[Count], Len(3, 3)]],
    hidden: list[Count],
) -> nn.Module:
    """Each convolution is its filters, their side and their stride. All use ReLU and no padding."""
    if len(shape) != 3:
        raise UsageError("This network needs an image as the whole observation. Use network=mlp.")
    channels, height, width = shape
    layers: list[nn.Module] = []
    for filters, side, stride in convolutions:
        if min(height, width) < side:
            raise UsageError(
                f"Images of {shape[1]} × {shape[2]} are too small for network.convolutions="
                f"{convolutions}. Use network=minatar_cnn or mlp."
            )
        size = BYTES_PER_WEIGHT * channels * filters * side**2
        require_memory(size, f"Training {filters:,} filters", "Choose fewer.")
        layers += [nn.Conv2d(channels, filters, side, stride), nn.ReLU(inplace=True)]
        channels, height, width = filters, *((n - side) // stride + 1 for n in (height, width))
    return nn.Sequential(
        *layers, nn.Flatten(), *mlp(channels * height * width, outputs, hidden, "relu")
    )


class TwoStreams(nn.Module):
    """A shared torso under a value and an advantage stream. The value is the first output."""

    def __init__(self, torso: nn.Module, value: nn.Module, advantage: nn.Module) -> None:
        super().__init__()
        self.torso = torso
        self.value = value
        self.advantage = advantage

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        features = self.torso(inputs)
        return torch.cat([self.value(features), self.advantage(features)], dim=-1)


def two_streams(make: Callable[[int], nn.Module], actions: int, atoms: int = 1) -> nn.Module:
    """The dueling form of the network that `make(outputs)` gives (Wang et al., 2016).

    As in the paper, the last two dense layers are doubled. A module whose inside cannot be seen,
    or whose torso depends on `outputs`, gets one more output instead, so that its streams
    are the rows of its last layer.
    """
    advantage = make(actions * atoms)
    if type(advantage) is nn.Sequential:
        dense = [index for index, layer in enumerate(advantage) if isinstance(layer, nn.Linear)]
        value = make(atoms)
        fork = dense[-2:][0] if dense else 0
        if dense and type(value) is nn.Sequential and repr(value[:fork]) == repr(advantage[:fork]):
            return TwoStreams(advantage[:fork], value[fork:], advantage[fork:])
    return make((1 + actions) * atoms)
