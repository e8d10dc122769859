"""Reads a module as dense layers after any plain convolutions, if that is all it is."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from torch import nn

from rlexp.compiled.activations import IDENTITY, RELU, TANH
from rlexp.compiled.emitting import NARROW
from rlexp.networks.modules import TwoStreams
from rlexp.networks.noisy import NoisyLinear

ACTIVATIONS: dict[type[nn.Module], int] = {nn.ReLU: RELU, nn.Tanh: TANH}


@dataclass
class DenseLayer:
    name: str
    """The prefix of its tensors in the module's state dict."""
    inputs: int
    outputs: int
    source: int
    """The index of the layer that feeds it, or −1 for the network's input."""
    activation: int = IDENTITY
    noisy: bool = False
    geometry: tuple[int, ...] = ()
    """For a convolution, as its kernel takes it."""
    places: int = 0
    """For a convolution, and for the image, which comes before them as a layer with no inputs."""


def dense_layers(module: nn.Module, shape: tuple[int, ...] = ()) -> list[DenseLayer] | None:
    """The layers in order of execution. Those that feed no other are the output, side by side.

    Types must match exactly and nothing may be hooked, shared or frozen: whatever could make the
    module compute something else than these layers do leaves it to PyTorch.
    """
    tensors = [tensor for _, tensor in module.named_parameters(remove_duplicate=False)]
    if len(set(tensors)) < len(tensors) or not all(tensor.requires_grad for tensor in tensors):
        return None
    if any(_is_altered(part) for part in module.modules()):
        return None

    layers: list[DenseLayer] = []
    if type(module) is not TwoStreams:
        whole = _append(layers, module, "", -1, shape)
        return layers if whole and layers and not layers[-1].geometry else None
    if not _append(layers, module.torso, "torso.", -1, shape):
        return None
    fork = len(layers) - 1
    whole = _append(layers, module.value, "value.", fork)
    return layers if whole and _append(layers, module.advantage, "advantage.", fork) else None


def _is_altered(part: nn.Module) -> bool:
    hooks = ("_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks")
    return "forward" in vars(part) or any(getattr(part, name) for name in hooks)


def _leaves(module: nn.Module, prefix: str) -> Iterator[tuple[str, nn.Module]]:
    if type(module) is not nn.Sequential:
        yield prefix, module
        return
    # `named_children` would skip the second use of one activation object.
    for name, child in zip(module._modules, module, strict=True):
        yield from _leaves(child, f"{prefix}{name}.")


def _append(
    layers: list[DenseLayer],
    stack: nn.Module,
    prefix: str,
    source: int,
    shape: tuple[int, ...] = (),
) -> bool:
    """Add a stack that is fed by layer `source`, and say whether all of it was understood."""
    first, flat = len(layers), len(shape) < 2
    for name, leaf in _leaves(stack, prefix):
        if type(leaf) in (nn.Linear, NoisyLinear) and flat and leaf.bias is not None:
            sizes: Any = (leaf.in_features, leaf.out_features, source)
            layers.append(DenseLayer(name, *sizes))
            layers[-1].noisy = type(leaf) is NoisyLinear
            source = len(layers) - 1
        elif type(leaf) is nn.Conv2d and not flat and _is_plain(leaf):
            if not layers:
                layers.append(DenseLayer("", 0, math.prod(shape), -1, places=1))
            layers.append(_convolution(name, leaf, len(layers) - 1, shape))
            source, shape = len(layers) - 1, layers[-1].geometry[-3:]
        elif type(leaf) is nn.Flatten and (leaf.start_dim, leaf.end_dim) == (1, -1):
            flat = True
        elif type(leaf) in ACTIVATIONS and source >= first and layers[-1].activation == IDENTITY:
            layers[-1].activation = ACTIVATIONS[type(leaf)]
        elif type(leaf) is not nn.Identity:
            return False
    return flat and all(layer.activation == RELU for layer in layers if layer.geometry)


def _convolution(name: str, leaf: Any, source: int, shape: tuple[int, ...]) -> DenseLayer:
    side, stride, filters = leaf.kernel_size[0], leaf.stride[0], leaf.out_channels
    lines, across = ((size - side) // stride + 1 for size in shape[1:])
    geometry, places = (*shape, side, stride, filters, lines, across), lines * across
    sizes = (shape[0] * side**2, filters * places, source)
    return DenseLayer(name, *sizes, geometry=geometry, places=places)


def _is_plain(layer: nn.Conv2d) -> bool:
    plain = (layer.dilation, layer.padding, layer.groups) == ((1, 1), (0, 0), 1)
    square = len(set(layer.kernel_size)) == len(set(layer.stride)) == 1
    fits = square and layer.out_channels % NARROW == 0 and layer.bias is not None
    # The kernel knows where a pixel counted by a feature's change, which equal weights can hide.
    varied = bool(layer.weight.all()) and bool(layer.weight.min() < layer.weight.max())
    return plain and fits and varied
