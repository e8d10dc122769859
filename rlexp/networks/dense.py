"""Runs a population of dense PyTorch modules on the compiled kernels."""

import copy
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from torch import nn

from rlexp.arrays import (
    LINE,
    Floats1,
    Floats2,
    Floats3,
    Inputs,
    Ints1,
    Ints2,
    State,
    Streams,
    aligned_zeros,
    whole_lines,
)
from rlexp.compiled import dense, leaf_kernel
from rlexp.compiled.activations import RELU
from rlexp.compiled.gates import NARROWEST
from rlexp.compiled.geometry import FILTERS, SIDE
from rlexp.compiled.layers import COLUMN, RANK, WEIGHTS
from rlexp.compiled.optimizers import move_towards
from rlexp.compiled.products import DEPTH, MARKS, ROOM, padded
from rlexp.core import nest
from rlexp.networks.noisy import draw_noise
from rlexp.networks.recognize import DenseLayer
from rlexp.optimizer import Optimizer, OptimizerName

NO_CONVOLUTION = -2
"""As the last convolution, this is no layer's source."""


class Scratch:
    """Room for the activations of a batch, which grows to the largest batch seen."""

    def __init__(self, members: int, units: int, places: int = 0) -> None:
        self.units, self.places = units, places
        self.rows = 0
        self.memory = aligned_zeros(members, 0)

    def fit(self, rows: int) -> Floats2:
        if rows > self.rows:
            self.rows = rows
            self.memory = aligned_zeros(len(self.memory), (rows + 1) * self.units)
            self.constants = aligned_zeros(2, max(rows, self.units))
            self.constants[1] = 1
            exceptions = 2 * (rows + DEPTH) * (self.units + DEPTH) // DEPTH
            self.marks = np.zeros(MARKS + max(exceptions, 2 * (rows + 2) * self.places), np.int64)
        return self.memory


class DenseNetwork:
    """An `Approximator` that takes over the modules' initial weights."""

    compiled = True
    device = "cpu"

    def __init__(
        self,
        modules: Sequence[nn.Module],
        layers: list[DenseLayer],
        optimizer: OptimizerName,
        max_grad_norm: float | None,
    ) -> None:
        self.layers = layers
        self.table, self.size, units, factors = _lay_out(layers)
        size = self.size * (2 if factors else 1)
        self.outputs = int(self.table[-1, COLUMN]) + layers[-1].outputs
        self._allocate(len(modules), size, factors)
        for member, module in enumerate(modules):
            for name, view in self.tensors(member).items():
                view[...] = module.get_parameter(name).detach().numpy()

        # Gates and heads rearrange some weights there. What they do not touch takes no memory.
        self.room = aligned_zeros(1, ROOM + 2 * self.size)[0]
        self.kept, self.shared = Scratch(len(modules), units), Scratch(1, units)
        self.gradient = aligned_zeros(1, size)[0]
        self.optimizer = Optimizer(self.parameters, optimizer, max_grad_norm)

    def _allocate(self, members: int, size: int, factors: int) -> None:
        self.weights = self.parameters = aligned_zeros(members, size)
        self.noise = np.zeros((members, factors), np.float32)
        self.perturbed = aligned_zeros(members, self.size if factors else 0)

    def set_noise(self, streams: Streams | None) -> None:
        draw_noise(self.noise, streams)
        self.weights = self.parameters
        if streams is not None and self.noise.size:
            dense.perturb(self.table, self.parameters, self.noise, self.perturbed)
            self.weights = self.perturbed

    def predict(self, inputs: Inputs, rows: Ints1) -> Floats3:
        return self._run(inputs, rows, self.shared)

    def forward(self, inputs: Inputs, rows: Ints1) -> Floats3:
        self.inputs = inputs
        return self._run(inputs, rows, self.kept)

    def _run(self, inputs: Inputs, rows: Ints1, scratch: Scratch) -> Floats3:
        outputs = np.zeros((*inputs.shape[:2], self.outputs), np.float32)
        memory = scratch.fit(inputs.shape[1])
        _forward(self.table, self.weights, inputs, rows, memory, self.room, scratch.marks, outputs)
        return outputs

    def update(self, errors: Floats3, rows: Ints1, lr: float) -> None:
        _update(self.inputs, *self._learning(errors, rows, lr))

    def _learning(self, errors: Floats3, rows: Ints1, lr: float) -> tuple[Any, ...]:
        optimizer, kept = self.optimizer, self.kept
        return (
            self.table,
            self.parameters,
            self.weights,
            self.noise,
            rows,
            kept.memory,
            errors,
            self.shared.fit(kept.rows),
            kept.constants,
            self.room,
            kept.marks,
            self.gradient,
            optimizer.moments,
            optimizer.counts,
            optimizer.method,
            lr,
            optimizer.max_norm,
        )

    def copy(self) -> Self:
        twin = copy.copy(self)
        twin._allocate(len(self.parameters), self.parameters.shape[1], self.noise.shape[1])
        twin.track(self, 1.0)
        return twin

    def track(self, source: Self, rate: float) -> None:
        move_towards(self.parameters, source.parameters, rate)

    def tensors(self, member: int) -> dict[str, NDArray[Any]]:
        views = {}
        for layer, row in zip(self.layers, self.table, strict=True):
            outputs, width = _columns(layer)
            for suffix, half in (("", 0), ("_sigma", self.size))[: bool(outputs) + layer.noisy]:
                rest = self.parameters[member, half + row[WEIGHTS] :]
                block = rest[: (1 + layer.inputs) * width].reshape(-1, width)[:, :outputs]
                weight = block[1:].T
                if layer.geometry:
                    side = layer.geometry[SIDE]
                    weight = np.moveaxis(weight.reshape(outputs, side, side, -1), 3, 1)
                views[f"{layer.name}weight{suffix}"] = weight
                views[f"{layer.name}bias{suffix}"] = block[0]
        return views

    def state(self) -> State:
        return {"parameters": self.parameters} | nest(optimizer=self.optimizer)


@leaf_kernel
def _forward(
    layers: Ints2,
    parameters: Floats2,
    inputs: Floats3,
    rows: Ints1,
    activations: Floats2,
    room: Floats1,
    marks: Ints1,
    outputs: Floats3,
) -> None:
    """Members share `activations` if it has one row, and else keep theirs for `_update`."""
    for member in range(len(rows)):
        if rows[member]:
            flat, batch = parameters[member], inputs[member][: rows[member]]
            own = activations[min(member, len(activations) - 1)]
            dense.forward(layers, NO_CONVOLUTION, flat, batch, own, room, marks, outputs[member])


@leaf_kernel
def _update(
    inputs: Floats3,
    layers: Ints2,
    parameters: Floats2,
    weights: Floats2,
    noise: Floats2,
    rows: Ints1,
    activations: Floats2,
    errors: Floats3,
    scratch: Floats2,
    constants: Floats2,
    room: Floats1,
    marks: Ints1,
    gradient: Floats1,
    moments: Floats3,
    counts: Ints1,
    method: int,
    lr: float,
    max_norm: float,
) -> None:
    """Members take turns with one gradient, which so stays in cache.

    `weights` are those that `_forward` ran on.
    """
    last, spare = NO_CONVOLUTION, scratch[0]
    for member in range(len(rows)):
        if rows[member]:
            flat, batch = weights[member], inputs[member][: rows[member]]
            kept, wanted = activations[member], errors[member]
            dense.backward(
                layers, last, flat, batch, kept, wanted, spare, constants, room, marks, gradient
            )
            dense.step(
                layers, parameters, noise, member, gradient, moments, counts, method, lr, max_norm
            )


def _columns(layer: DenseLayer) -> tuple[int, int]:
    """Of its matrix of weights: those in use, and all."""
    count = layer.geometry[FILTERS] if layer.geometry else layer.outputs * bool(layer.inputs)
    return count, padded(count)


def _rank(layers: list[DenseLayer], index: int) -> int:
    """How thin a layer is if gates may pay in it, and else zero.

    They serve the first layer going forward, and going back any with one dense layer on each side.
    """
    layer, above = layers[index], [other.outputs for other in layers if other.source == index]
    if layer.activation != RELU or not above:
        return 0
    if index == 0:
        rank, across = 1 + layer.inputs, max(above)
    elif len(above) == 1 and layer.source >= 0 and not layers[layer.source].places:
        rank, across = above[0], layer.inputs
    else:
        return 0
    return rank * (min(layer.outputs, across) >= NARROWEST and 2 * rank < layer.outputs)


def _lay_out(layers: list[DenseLayer]) -> tuple[Ints2, int, int, int]:
    """The kernels' table of layers, and the numbers of weights, a row's units and noise factors."""
    table = np.zeros((len(layers), RANK + 1), np.int64)
    sources = [layer.source for layer in layers]
    size = units = column = factors = 0
    for index, layer in enumerate(layers):
        width, is_head = padded(layer.outputs), index not in sources
        if layer.places:
            # The spare takes overruns, and an odd number of lines spreads rows over the cache.
            width = whole_lines(layer.outputs + layer.places + DEPTH) | LINE
        shape = (layer.source, layer.inputs, layer.outputs, layer.activation, width)
        shares, noise = layer.source in sources[index + 1 :], factors if layer.noisy else -1
        rank = _rank(layers, index)
        table[index] = (*shape, size, units, column if is_head else -1, shares, noise, rank)
        # Errors flow back to a hidden layer's padding too, so it needs its rows of zero weights.
        rows = layer.inputs if layer.source < 0 else padded(layer.inputs)
        size += whole_lines((1 + rows) * _columns(layer)[1])
        units += whole_lines(width)
        column += layer.outputs * is_head
        factors += (layer.inputs + layer.outputs) * layer.noisy
    return table, size, units, factors
